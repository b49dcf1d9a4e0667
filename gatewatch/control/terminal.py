"""Reaches a session through its tmux pane, or else tells how to resume it."""

import os
import shlex
import time
from pathlib import Path

from gatewatch.control.plan import Context, Plan
from gatewatch.control.requests import Outcome
from gatewatch.errors import GatewatchError, UsageError
from gatewatch.model.session import Session
from gatewatch.system.tmux import TmuxPane
from gatewatch.text import one_line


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
    return (f"cd {shlex.quote(session.project)} && " if session.project else "") + shlex.join(session.resume_command)


def _plan_telling(action: str, session: Session, message: str) -> Plan:
    """It changes nothing, and says so by having no `changes`."""
    title = f"{action.capitalize()} {session.title}"
    return Plan(action, title, [], [session.label], lambda _: Outcome(message), sessions=[session.id])


def _elsewhere(session: Session) -> str:
    if not session.alive:
        return f"{session.title} has {session.state}. Resume it with:\n{_resume_line(session)}"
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


def plan_resume(context: Context, session: Session, prompt: str) -> Plan:
    if not (prompt := one_line(prompt, 2000)):
        raise UsageError("the prompt is empty")
    pane = pane_of(session) if session.process and not session.process.headless else None
    if pane is None:
        return _plan_telling("resume", session, _elsewhere(session))

    def apply(_: Context) -> Outcome:
        idle = client_status(context, session)
        if idle[0] in ("busy", "waiting"):
            raise GatewatchError(f"{session.title} is no longer idle, so nothing was typed")
        pane.press("-l", "--", prompt + " ")  # tmux would take a final semicolon for the end of its command.
        # Where the client does not tell its status, a second Enter might answer a question of its own.
        for _attempt in range(3 if idle[0] else 1):
            time.sleep(0.4)  # An Enter that follows at once counts as part of a paste.
            if client_status(context, session) == idle:
                pane.press("Enter")
            for _poll in range(15):
                time.sleep(0.1)
                if client_status(context, session) != idle:
                    return Outcome(f"{session.title} took the prompt.")
        return Outcome(f"The prompt was typed, but {session.title} has not started on it; `attach`.", result="pending")

    warnings = ["Any text that is already in its input box is sent along."]
    title, change = f"Resume {session.title}", f"Type into tmux pane {pane.id}: {prompt}"
    return Plan("resume", title, [change], [session.label], apply, warnings, [session.id], reason=prompt)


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
