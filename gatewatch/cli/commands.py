"""Every command, in the order of the help."""

import click

from gatewatch.cli import alerts, grants, install, processes, setting_up, trial, turns
from gatewatch.cli.answer import answer
from gatewatch.cli.audit import audit
from gatewatch.cli.compare import compare
from gatewatch.cli.completion import completion
from gatewatch.cli.demo import demo
from gatewatch.cli.doctor import doctor
from gatewatch.cli.hosts import hosts
from gatewatch.cli.lint import lint
from gatewatch.cli.purge import purge
from gatewatch.cli.recipes import recipes
from gatewatch.cli.refusals import refusals
from gatewatch.cli.report import report
from gatewatch.cli.serve import serve
from gatewatch.cli.status import status
from gatewatch.cli.supervisor import supervisor
from gatewatch.cli.watch import watch
from gatewatch.cli.wrap import wrap

_ALL: list[click.Command] = [
    status, completion, demo, refusals, lint, compare, purge, grants.bypass, grants.bypasses, grants.revoke,
    turns.end_turn, turns.note, turns.resume, answer,
    processes.interrupt, processes.kill, processes.attach,
    trial.try_gate, trial.edit_hook,
    install.install, install.uninstall, wrap, doctor, recipes, audit, supervisor, watch, alerts.snooze,
    alerts.test_alert, report, setting_up.expect, setting_up.rename, setting_up.dismiss, hosts, serve,
]  # fmt: skip
COMMANDS = {str(command.name): command for command in _ALL}
