"""`install` and `uninstall`."""

import click

from gatewatch.cli.confirm import act, yes_option
from gatewatch.cli.invocation import Invocation, pass_invocation
from gatewatch.control.requests import Install, Uninstall


@click.command()
@click.option("--answers", is_flag=True, help="Also add the hook that `answer` needs.")
@yes_option
@pass_invocation
def install(invocation: Invocation, answers: bool, yes: bool) -> None:
    """Install the shim, which logs hook calls and carries out interventions.

    That reaches Claude Code. For the other clients, see `wrap`.
    """
    invocation.one_host = True
    act(invocation, "install", lambda _: Install(answers=answers), yes)


@click.command()
@click.option("--answers", is_flag=True, help="Take out only the hook that `answer` needs.")
@yes_option
@pass_invocation
def uninstall(invocation: Invocation, answers: bool, yes: bool) -> None:
    """Revoke every grant, and take the shim out of the settings."""
    invocation.one_host = True
    everywhere = invocation.manage_without_config()  # The folders that the config names are then unknown.
    act(invocation, "uninstall", lambda _: Uninstall(everywhere, answers=answers), yes)
