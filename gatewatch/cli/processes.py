"""`interrupt`, `kill` and `attach`."""

import click

from gatewatch.cli.confirm import act, yes_option
from gatewatch.cli.invocation import Invocation, pass_invocation, session_argument
from gatewatch.control.lookup import find_session
from gatewatch.control.requests import Attach, Interrupt, Kill, KillHook
from gatewatch.model.snapshot import Snapshot


@click.command()
@session_argument
@yes_option
@pass_invocation
def interrupt(invocation: Invocation, session: str, yes: bool) -> None:
    """Interrupt a session's turn, as Esc or Ctrl-C would.

    It presses Esc in the session's tmux pane, sends SIGINT to a headless client, or asks the Codex daemon. Any other
    interactive client is refused, since SIGINT would end it.
    """
    act(invocation, "interrupt", lambda now: Interrupt(find_session(now, session).id), yes)


@click.command()
@session_argument
@click.option("--hook", is_flag=True, help="End the hook that is running, not the client.")
@click.option("--pid", type=click.IntRange(2), help="End this child of the client, where --hook cannot tell which.")
@yes_option
@pass_invocation
def kill(invocation: Invocation, session: str, hook: bool, pid: int | None, yes: bool) -> None:
    """End a session's client, or just a hung hook.

    It sends SIGTERM, and SIGKILL after 3 seconds. A --bg session is ended by `claude stop`. The call behind a killed
    hook goes on unchecked, so give that hook a `timeout`.
    """

    def request(snapshot: Snapshot) -> Kill | KillHook:
        found = find_session(snapshot, session).id
        return KillHook(found, pid) if hook or pid else Kill(found)

    act(invocation, "kill", request, yes)


@click.command()
@session_argument
@click.option("--yes", "-y", is_flag=True, expose_value=False, hidden=True)
@pass_invocation
def attach(invocation: Invocation, session: str) -> None:
    """Jump to a session's tmux pane, or print the command that resumes it."""
    act(invocation, "attach", lambda now: Attach(find_session(now, session).id), True, everything=True)
