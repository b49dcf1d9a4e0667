"""Reaches a session through its tmux pane, or else tells how to resume it."""

import os
import shlex
import time
from pathlib import Path

from gatewatch.control.elsewhere import where
from gatewatch.control.input_box import typed_text
from gatewatch.control.next_turn import LONGEST_WORDS, NextTurn, checked_words, limit_warnings
from gatewatch.control.plan import Context, Plan
from gatewatch.control.requests import Outcome
from gatewatch.errors import GatewatchError
from gatewatch.events import Prompt
from gatewatch.model.session import Session
from gatewatch.system.file_view import is_foreign
from gatewatch.system.tmux import TmuxPane
from gatewatch.text import one_line

_PIECE = 200
"""A client folds more than that into `[Pasted text]`, which cannot be checked."""


def pane_of(session: Session) -> TmuxPane | None:
    process = session.process
    if process is None or not process.tmux or process.shared:
        return None
    name = process.tmux[process.tmux.rindex("%") :] if "%" in process.tmux else process.tmux
    pane = TmuxPane(process.tmux_socket, name, process.pid)
    return pane if pane.shows_client() else None


def _resume_line(session: Session) -> str:
    if not session.resume_command:
        raise GatewatchError(f"no command is known that resumes {session.title}")
    return session.resume_line


def _plan_telling(action: str, session: Session, message: str) -> Plan:
    """It changes nothing, and says so by having no `changes`."""
    title = f"{action.capitalize()} {session.title}"
    return Plan(action, title, [], [session.label], lambda _: Outcome(message, result="shown"), sessions=[session.id])


def _elsewhere(session: Session) -> str:
    if is_foreign(session):
        lead = "Use its own terminal, or end it and run this" if session.alive else "Resume it"
        return f"{session.title} {where(session)}. {lead} there, not on this machine:\n{_resume_line(session)}"
    if not session.alive:
        again = " `resume --background` starts it again as it was." * session.can("resume-background")
        return f"{session.title} has {session.state}.{again} Resume it with:\n{_resume_line(session)}"
    if session.process and session.process.shared:
        return f"{session.title} runs in a shared daemon. Join it with:\n{_resume_line(session)}"
    if session.process and session.process.stop_command:
        return f"{session.title} runs in the background. Join it with:\n{shlex.join(session.process.join_command)}"
    place = f" (pid {session.process.pid})" if session.process else ""
    return (
        f"{session.title}{place} is in no tmux pane that gatewatch can type in. Use its own terminal, "
        f"or end it and run:\n{_resume_line(session)}"
    )


def client_status(context: Context, session: Session) -> tuple[str | None, float]:
    """As it is this instant. None for a client that does not tell."""
    presences = context.driver(session).collector(Path(session.config_dir)).presences()
    return next(((each.status, each.status_since) for each in presences if each.session == session.id), (None, 0.0))


def plan_resume(context: Context, session: Session, prompt: str, why_typed: str = "") -> Plan:
    words = one_line(checked_words(prompt), LONGEST_WORDS)
    process = session.process
    pane = pane_of(session) if process and process.typeable and not process.headless else None
    if pane is None:
        return _plan_telling("resume", session, _elsewhere(session))
    _check_empty(session, pane)
    turn, warnings = NextTurn(context, session), [*filter(None, [why_typed]), *limit_warnings(context, session)]
    title, changes = f"Resume {session.title}", [f"Type into tmux pane {pane.id}, whose input box is empty: {words}"]
    apply = lambda _: type_words(turn, pane, words)  # noqa: E731
    return Plan("resume", title, changes, [session.label], apply, warnings, [session.id], reason=words)


def _box(pane: TmuxPane) -> str | None:
    return typed_text(pane.run("capture-pane", "-p", "-e", "-t", pane.id))


def _check_empty(session: Session, pane: TmuxPane) -> None:
    if (held := _box(pane)) != "":
        cause = "holds half-typed text" if held else "is not to be seen, so a dialog may be open"
        raise GatewatchError(f"the input box of {session.title} {cause}, and nothing was typed; `attach`")


def type_words(turn: NextTurn, pane: TmuxPane, words: str) -> Outcome:
    """Enter is pressed only while the box holds these words and nothing else."""
    turn.check_at_rest()
    _check_empty(turn.session, pane)
    idle, wanted = turn.status(), "".join(words.split())
    for start in range(0, len(words), _PIECE):
        # tmux would take a final semicolon for the end of its command.
        piece = words[start : start + _PIECE]
        pane.press("-l", "--", piece[:-1] + "\\;" if piece.endswith(";") else piece)
        time.sleep(0.1)
    pane.press("-l", " ")  # It closes a list of completions, which would take the Enter.
    # Where the client does not tell its status, a second Enter might answer a question of its own.
    enters = 3 if idle[0] else 1
    for _look in range(10):
        time.sleep(0.4)  # An Enter that follows at once counts as part of a paste.
        if turn.status() != idle or not enters or any(isinstance(each, Prompt) for each in turn.events()):
            break
        if _box(pane) == wanted:
            pane.press("Enter")
            enters -= 1
            time.sleep(1)
    if enters == (3 if idle[0] else 1):
        message = f"The words were typed but not sent, since the input box of {turn.session.title} shows other text"
        return Outcome(f"{message}, or only a part of them; `attach`.", result="no effect")
    return turn.outcome(words, "They were typed and sent; `attach`.")


def plan_attach(session: Session) -> Plan:
    pane = pane_of(session)
    if pane is None:
        return _plan_telling("attach", session, _elsewhere(session))
    inside = bool(pane.socket) and os.environ.get("TMUX", "").rsplit(",", 2)[0] == pane.socket

    def apply(_: Context) -> Outcome:
        pane.run("select-window", "-t", pane.id)
        pane.run("select-pane", "-t", pane.id)
        if inside:
            pane.run("switch-client", "-t", pane.id)
            return Outcome(f"Switched to {session.title}.")
        nested = ("env", "-u", "TMUX") if "TMUX" in os.environ else ()
        command = (*nested, *pane.tmux, "attach-session", "-t", pane.id)
        return Outcome(f"Attach to {session.title} with:\n{shlex.join(command)}", run_in_terminal=command)

    change = f"Jump to tmux pane {pane.id}"
    return Plan("attach", f"Attach {session.title}", [change], [session.label], apply, sessions=[session.id])
