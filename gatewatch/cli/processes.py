"""`interrupt`, `kill` and `attach`."""

import click

from gatewatch.cli.confirm import act, yes_option
from gatewatch.cli.invocation import Invocation, pass_invocation
from gatewatch.control.lookup import find_session, live_session
from gatewatch.control.plan import Context, Plan
from gatewatch.control.processes import find_hung_hook, plan_interrupt, plan_kill
from gatewatch.control.terminal import plan_attach


@click.command()
@click.argument("session")
@yes_option
@pass_invocation
def interrupt(invocation: Invocation, session: str, yes: bool) -> None:
    """Interrupt a session's turn, as Esc or Ctrl-C would."""
    act(invocation, "interrupt", lambda now: plan_interrupt(now, find_session(now.snapshot, session).id), yes)


@click.command()
@click.argument("session")
@click.option("--hook", is_flag=True, help="End the hook that is running, not the client.")
@click.option("--pid", type=click.IntRange(2), help="End this child of the client, where --hook cannot tell which.")
@yes_option
@pass_invocation
def kill(invocation: Invocation, session: str, hook: bool, pid: int | None, yes: bool) -> None:
    """End a session's client, or just a hung hook."""

    def plan(context: Context) -> Plan:
        found = live_session(context.snapshot, find_session(context.snapshot, session).id)
        return plan_kill(context, found.id, pid or (find_hung_hook(found) if hook else None))

    act(invocation, "kill", plan, yes)


@click.command()
@click.argument("session")
@click.option("--yes", "-y", is_flag=True, expose_value=False, hidden=True)
@pass_invocation
def attach(invocation: Invocation, session: str) -> None:
    """Jump to a session's tmux pane, or print the command that resumes it."""
    act(
        invocation,
        "attach",
        lambda now: plan_attach(now, find_session(now.snapshot, session).id),
        True,
        everything=True,
    )
