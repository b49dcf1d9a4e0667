"""Gives each finding its next step, from what the session offers. It recommends nothing that would be refused."""

import re
import shlex

from gatewatch.detect.attribution import suspects
from gatewatch.masking import mask
from gatewatch.model.session import Finding, Gate, Session
from gatewatch.model.setup import GOAL, SHIM_CHECK

Advice = tuple[str, str]
"""An action in words, and its command line if it has one."""

MEND_THE_SHIM = (
    "Install the shim again. If the session runs in a container, mount the shim's folder there, at the same path.",
    "gatewatch install",
)
_UNTRACED = "This hook cannot be traced to a file of yours and may be an organisation's, so gatewatch does not open it."


def advise(session: Session) -> None:
    for finding in (*session.findings, *(each for subagent in session.subagents for each in subagent.findings)):
        gate = session.gate(finding.gates[0]) if finding.gates else None
        match finding.kind:
            case "stop-storm" | "lockout" if gate:
                finding.action, finding.command = _release(session, finding, gate)
            case "stalled":
                finding.action, finding.command = _unstall(session, gate)
            case "api-error":
                finding.command = session.command("resume")
            case "waiting":
                finding.command = session.command("attach")


def _release(session: Session, finding: Finding, gate: Gate) -> Advice:
    storm = finding.kind == "stop-storm"
    if gate.hook == SHIM_CHECK:
        finding.explanation = "gatewatch's shim cannot run here, so no shell hook can, and its check refuses."
        return MEND_THE_SHIM
    if gate.definition and session.setup.is_managed(gate.definition):
        return "This hook is managed policy, which is never bypassed. Ask whoever sets that policy.", ""
    if not session.alive:
        if storm and session.state == "died":
            finding.explanation = "The client died while its stop was still refused, so its work is unchecked."
        return "Fix the gate, then resume the session.", session.command("resume")
    if session.has_outlived(gate):
        return "The subagent has ended. Check its work, and fix the gate before the next one meets it.", ""
    if gate.hook == GOAL:
        return "This is the session's own goal. Type `/goal clear` in the client to drop it.", ""
    if gate.can("bypass"):
        command = f"gatewatch bypass {shlex.quote(session.short_id)} --gate {_selector(session, gate)}"
        if not storm:
            return "Fix the hook or what it depends on, from outside the session, or bypass it.", command
        rest = ", bypass it, or end the turn." if session.can("end-turn") else ", or bypass it."
        return f"Fix what the hook asks for{rest}", command
    if gate.definition is None and session.can("install"):
        return _identify(session, gate)
    if storm and session.can("end-turn"):
        return "Fix what the hook asks for, or end the turn.", session.command("end-turn")
    untraced = f"{_UNTRACED} " if gate.hook and not gate.definition else ""
    is_script = gate.definition and gate.definition.form in ("shell", "exec")
    mend = "Fix the hook's script, which takes effect at its next run" if is_script else "Mend the hook"
    return f"{untraced}{mend}{or_stop(session)}.", session.command("interrupt")


def or_stop(session: Session) -> str:
    """Ends a sentence with the way to stop this session's turn, if there is one."""
    if session.can("interrupt"):
        return ", or interrupt the session"
    at_a_terminal = session.process and not session.process.headless and session.state != "idle"
    return ", or press Esc in the client" if at_a_terminal else ""


def _identify(session: Session, gate: Gate) -> Advice:
    """For a gate with no definition."""
    possible = suspects(session.setup.hooks, gate)
    logged = {other.definition.identity for other in session.gates if other.definition and other.passes is not None}
    unlogged = [hook for hook in possible if hook.identity not in logged]
    if any(hook.form == "shell" for hook in unlogged) and (gate.hook is None or len(possible) > 1):
        lack = "Several hooks have this name." if gate.hook else "Nothing names this hook."
        return f"{lack} With the shim installed, its next call shows which it is.", "gatewatch install"
    if gate.hook is None and unlogged:
        return "No log can name this hook. If you know which it is, give it to `bypass` with --gate.", ""
    unseen = f" gatewatch cannot see {mask(session.setup.unseen[0])}." if session.setup.unseen else ""
    return f"{_UNTRACED}{unseen} Mend it where it is defined{or_stop(session)}.", ""


def _selector(session: Session, gate: Gate) -> str:
    """Its label, if that is plain and no other gate of the session answers to it."""
    unique = sum(other.label.casefold() == gate.label.casefold() for other in session.gates) == 1
    return gate.label if unique and re.fullmatch(r"\w[\w.-]*", gate.label, re.ASCII) else gate.key


def _unstall(session: Session, hung: Gate | None) -> Advice:
    pids = {run.pid for run in hung.running} if hung else set()
    killable = [hook for hook in session.hook_processes if hook.pid in pids and not hook.why_not_kill]
    if killable and session.can("kill-hook"):
        which = "--hook" if len(session.hook_processes) == 1 else f"--pid {killable[0].pid}"
        return "Kill the hung hook.", f"gatewatch kill {which} {shlex.quote(session.short_id)}"
    if session.can("interrupt"):
        return "Interrupt the session" + ("." if hung else ", or end the process that it waits for."), session.command(
            "interrupt"
        )
    return ("Mend the hung hook" if hung else "End the process that it waits for") + f"{or_stop(session)}.", ""
