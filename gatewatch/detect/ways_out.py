"""What all advice shares."""

import shlex

from gatewatch.model.session import Session, short_id

Advice = tuple[str, str]
"""An action in words, and its command line if it has one."""


def episodes_command(session_id: str) -> str:
    return f"gatewatch refusals --session {shlex.quote(short_id(session_id))} --by episode"


def kill_hook_command(session: Session, pid: int) -> str:
    which = "--hook" if len(session.hook_processes) == 1 else f"--pid {pid}"
    return f"gatewatch kill {which} {shlex.quote(session.short_id)}"


def or_stop(session: Session) -> str:
    """Ends a sentence with the way to stop this session's turn, if there is one."""
    if session.can("interrupt"):
        return ", or interrupt the session"
    at_a_terminal = session.process and not session.process.headless and session.state != "idle"
    return ", or press Esc in the client" if at_a_terminal else ""
