"""`install` and `uninstall`."""

from dataclasses import replace

import click

from gatewatch.agents.claude.nudges.install import nudge_hooks, write_nudge_files
from gatewatch.agents.claude.shim.install import plan_install, plan_uninstall
from gatewatch.cli.confirm import act, yes_option
from gatewatch.cli.invocation import Invocation, pass_invocation
from gatewatch.control.plan import Context, Outcome, Plan


def _plan_with_nudges(context: Context) -> Plan:
    plan = plan_install(context, nudge_hooks(context.paths, context.config))

    def apply(context: Context) -> Outcome:
        write_nudge_files(context.paths, context.config)
        return plan.apply(context)

    return replace(plan, apply=apply)


@click.command()
@yes_option
@pass_invocation
def install(invocation: Invocation, yes: bool) -> None:
    """Install the shim, which logs hook calls and carries out interventions."""
    act(invocation, "install", _plan_with_nudges, yes)


@click.command()
@yes_option
@pass_invocation
def uninstall(invocation: Invocation, yes: bool) -> None:
    """Revoke every grant, and take the shim out of the settings."""
    everywhere = invocation.manage_without_config()  # The folders that the config names are then unknown.
    act(invocation, "uninstall", lambda context: plan_uninstall(context, everywhere), yes)
