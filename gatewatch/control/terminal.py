"""Reaches a session through its tmux pane, or else tells how to resume it."""

import os
import shlex
import time

from gatewatch.collectors.claude.registry import Registry
from gatewatch.control.lookup import session_by_id
from gatewatch.control.plan import Context, Outcome, Plan
from gatewatch.errors import GatewatchError, UsageError
from gatewatch.model.process import Process
from gatewatch.model.session import Session
from gatewatch.system.tmux import Pane
from gatewatch.text import one_line

RESUME_PROMPT = "The operator has dealt with what blocked you. Please continue with the task."


def pane_of(session: Session) -> Pane | None:
    process = session.process
    if process is None or not process.tmux or process.shared:
        return None
    name = process.tmux[process.tmux.rindex("%") :] if "%" in process.tmux else process.tmux
    pane = Pane(process.tmux_socket, name, process.pid)
    return pane if pane.shows_client() else None


def _resume_line(session: Session) -> str:
    if not session.resume_command:
        raise GatewatchError(f"no command is known that resumes {session.title}")
    return (f"cd {shlex.quote(session.project)} && " if session.project else "") + shlex.join(session.resume_command)


def join_line(process: Process) -> str:
    """For a background job, which `attach` names as `stop` does."""
    return shlex.join("attach" if word == "stop" else word for word in process.stop_command)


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
        return f"{session.title} runs in the background. Join it with:\n{join_line(session.process)}"
    place = f" (pid {session.process.pid})" if session.process else ""
    return (
        f"{session.title}{place} is in no tmux pane that gatewatch can type in. Use its own terminal, "
        f"or end it and run:\n{_resume_line(session)}"
    )


def client_status(session: Session) -> tuple[str | None, float]:
    found = next((each for each in Registry(session.config_dir, ()).presences() if each.session == session.id), None)
    return (found.status, found.status_since) if found else (None, 0.0)


def plan_resume(context: Context, session_id: str, prompt: str = RESUME_PROMPT) -> Plan:
    session, prompt = session_by_id(context.snapshot, session_id), one_line(prompt, 2000)
    if not prompt:
        raise UsageError("the prompt is empty")
    if session.state == "waiting":
        raise GatewatchError(f"{session.title} waits for an answer, and typed text could give the wrong one; `attach`")
    if session.state == "working":
        raise GatewatchError(f"{session.title} is working, so it needs no prompt")
    pane = pane_of(session) if session.process and not session.process.headless else None
    if pane is None:
        return _plan_telling("resume", session, _elsewhere(session))

    def apply(_: Context) -> Outcome:
        idle = client_status(session)
        if idle[0] in ("busy", "waiting"):
            raise GatewatchError(f"{session.title} is no longer idle, so nothing was typed")
        pane.press("-l", "--", prompt + " ")  # tmux would take a final semicolon for the end of its command.
        for _attempt in range(3):
            time.sleep(0.4)  # An Enter that follows at once counts as part of a paste.
            if client_status(session) == idle:
                pane.press("Enter")
            for _poll in range(15):
                time.sleep(0.1)
                if client_status(session) != idle:
                    return Outcome(f"{session.title} took the prompt.")
        return Outcome(f"The prompt was typed, but {session.title} has not started on it; `attach`.", result="pending")

    warnings = ["Any text that is already in its input box is sent along."]
    title, change = f"Resume {session.title}", f"Type into tmux pane {pane.id}: {prompt}"
    return Plan("resume", title, [change], [session.label], apply, warnings, [session.id], reason=prompt)


def plan_attach(context: Context, session_id: str) -> Plan:
    session = session_by_id(context.snapshot, session_id)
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
