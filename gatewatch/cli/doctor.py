"""`doctor`."""

import os

import click
from msgspec.structs import asdict

from gatewatch.cli.invocation import Invocation, pass_invocation
from gatewatch.cli.output import json_option, print_json, say
from gatewatch.hosts.queries import Checks
from gatewatch.text import plural


@click.command()
@json_option
@pass_invocation
def doctor(invocation: Invocation, as_json: bool) -> None:
    """Check hooks, settings and the shim. Exits 1 on an error or a warning."""
    snapshot = invocation.look()
    checks = invocation.host.ask(Checks(os.getcwd()))
    problems = sum(check.level in ("error", "warning") for check in checks)
    if as_json:
        print_json({"checks": [asdict(check) for check in checks], "problems": problems})
    else:
        for check in checks:
            say(f"{check.level:8} {check.text}")
        sessions = plural(len(snapshot.sessions), "live or recent session")
        say(f"{plural(problems, 'problem')} found in the user's settings, this folder and {sessions}.")
    if problems:
        raise click.exceptions.Exit(1)
