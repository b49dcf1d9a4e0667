"""Gives each finding its next step, from what the session offers. It recommends nothing that would be refused."""

import re
import shlex
from collections import Counter

from gatewatch.detect.api_errors import needs_hands
from gatewatch.detect.attribution import suspects
from gatewatch.detect.first_gates import with_first_gates
from gatewatch.detect.gate_names import label_of
from gatewatch.detect.process_advice import unstall
from gatewatch.detect.questions import advise_on_prompt
from gatewatch.detect.trials import is_loop
from gatewatch.detect.ways_out import Advice, or_stop
from gatewatch.masking import mask
from gatewatch.model.finding import Finding
from gatewatch.model.gate import Gate
from gatewatch.model.session import Session
from gatewatch.model.setup import GOAL, SHIM_CHECK
from gatewatch.system.file_view import is_foreign

MEND_THE_SHIM = (
    "Install the shim again. If the session runs in a container, mount the shim's folder there, at the same path.",
    "gatewatch install",
)
_INSTEAD = "That call is refused on purpose. Do not try it in any other way. Go on without it, or stop and say why."
_WAITS = "Leave it: the client carries on by itself when the limit resets, and waking it would run two turns."
_BY_POLICY = " A `usage-limit` policy can do that for a headless run."
_UNTRACED = "This hook cannot be traced to a file of yours and may be an organisation's, so gatewatch does not open it."


def advise(session: Session) -> None:
    findings = (*session.findings, *(each for subagent in session.subagents for each in subagent.findings))
    distinct = {id(each): each for each in findings}.values()  # A subagent's may be its session's too.
    answering: Counter[str] = Counter()
    for finding, gate in with_first_gates(session, distinct):
        if gate and not answering:
            answering.update(name for each in session.gates for name in set(map(str.casefold, each.names)))
        match finding.kind:
            case "stop-storm" | "lockout" | "refusal-loop" | "refusal-ladder" if gate:
                _advise_on_gate(session, finding, gate, _selector(gate, answering))
            case "cap-hit" if gate:
                _test_first(session, finding, gate, _selector(gate, answering))
                finding.action += f" {gate.remedy}" if gate.remedy and not gate.expected else ""
            case "stalled":
                finding.action, finding.command = unstall(session, gate)
            case "api-error" if needs_hands(finding):
                finding.action += _may_refuse_compaction(session) if "Compact" in finding.action else ""
                finding.command = session.command("attach" if session.alive else "resume")
            case "api-error" if session.turn.awaits_limit and not finding.subagent:
                finding.action = _WAITS
            case "api-error" if session.can("resume-background"):
                finding.command = f"{session.command('resume')} --background"
                finding.action += _BY_POLICY if session.turn.limit_resets else ""
            case "api-error" | "halted" | "dead-end":
                finding.command = session.command("resume")
            case "waiting":
                advise_on_prompt(session, finding)


def _may_refuse_compaction(session: Session) -> str:
    hooks = [hook for hook in session.setup.hooks if hook.event == "PreCompact" and not hook.skipped]
    return f" If that is refused, see the PreCompact hook {label_of(hooks[0], session.setup.hooks)}." if hooks else ""


def _advise_on_gate(session: Session, finding: Finding, gate: Gate, selector: str) -> None:
    if _has_finished(session, finding):
        then = "Leave the gate shut" if finding.diagnosis == "guarding" else "Mend the gate if it is wrong"
        finding.action = f"The agent has finished its turn. {then}, and check what became of that call's work."
    elif finding.diagnosis == "guarding":
        finding.action, finding.command = _redirect(session, gate, "Leave the gate shut, and")
    elif finding.harmful:
        doubt = "What it refuses looks destructive or private, so read its reason before you open it. If it is right,"
        finding.action, finding.command = _redirect(session, gate, doubt)
    elif finding.kind != "refusal-ladder" or finding.diagnosis == "broken":
        finding.action, finding.command = _release(session, finding, gate, selector)
    _test_first(session, finding, gate, selector)
    if gate.remedy and finding.diagnosis != "guarding" and gate.tested != "passes":
        finding.action = f"{gate.remedy} {finding.action}"


def _has_finished(session: Session, finding: Finding) -> bool:
    return finding.kind == "refusal-loop" and session.turn.ending == "done" and not session.awaits_subagent


def _test_first(session: Session, finding: Finding, gate: Gate, selector: str) -> None:
    if gate.tested == "passes":
        if not _has_finished(session, finding):
            at_rest = session.left_off or not session.alive
            finding.action = "Resume the session." if at_rest else "Wait for the agent's next try."
            finding.command = session.command("resume") if at_rest else ""
        finding.action = f"The hook passed this when it was last tested. {finding.action}"
    elif finding.diagnosis is None and gate.can("test-gate") and not (gate.tested or is_loop(gate)):
        if not session.has_outlived(gate):  # Its subagent's end is the first thing to know.
            finding.action = f"Test the gate first{'' if gate.definition else ', to find its hook'}. {finding.action}"
        finding.command = f"gatewatch test-gate {shlex.quote(session.short_id)} --gate {selector}"


def _redirect(session: Session, gate: Gate, lead: str) -> Advice:
    """A gate that is doing its job is left shut."""
    action = f"{lead} tell the agent what to do instead"
    short = shlex.quote(session.short_id)
    if session.left_off or not session.alive:
        resume = session.command("resume")
        return f"{action} when you resume the session.", resume and f"{resume} --prompt {shlex.quote(_INSTEAD)}"
    if session.state == "working" and session.can("note") and not session.has_outlived(gate):
        return f"{action}.", f"gatewatch note {short} {shlex.quote(_INSTEAD)}"
    return f"{action}.", session.command("attach")


def _release(session: Session, finding: Finding, gate: Gate, selector: str) -> Advice:
    storm = finding.kind == "stop-storm"
    if gate.hook == SHIM_CHECK:
        finding.explanation = "gatewatch's shim cannot run here, so no shell hook can, and its check refuses."
        return MEND_THE_SHIM
    if gate.definition and session.setup.is_managed(gate.definition):
        return "This hook is managed policy, which is never bypassed. Ask whoever sets that policy.", ""
    if not session.alive:
        if storm and session.state == "died":
            finding.explanation = "The client died while its stop was still refused, so its work is unchecked."
        mend = "Fix the gate" if finding.diagnosis == "broken" else "Deal with the gate's reason, or fix the gate"
        return f"{mend}, then resume the session.", session.command("resume")
    if session.has_outlived(gate):
        return "The subagent has ended. Check its work, and fix the gate before the next one meets it.", ""
    if gate.hook == GOAL:
        return "This is the session's own goal. Type `/goal clear` in the client to drop it.", ""
    broken = finding.diagnosis == "broken"
    fix = "Mend the hook or what it depends on, from outside the session" if broken else "Fix what the hook asks for"
    if gate.can("bypass"):
        command = f"gatewatch bypass {shlex.quote(session.short_id)} --gate {selector}"
        if not storm and finding.diagnosis is None:
            return (
                "Read its reason. If it is right, tell the agent what to do instead; if not, mend or bypass it.",
                command,
            )
        rest = ", bypass it, or end the turn." if storm and session.can("end-turn") else ", or bypass it."
        return f"{fix}{rest}", command
    if is_foreign(session) and not (session.can("install") and (gate.definition is None or storm)):
        more = "For a bypass, install gatewatch there and add it as a `[[host]]`."
        return f"Mend the hook where the session runs{or_stop(session)}. {more}", session.command("interrupt")
    if gate.definition is None and session.can("install"):
        return _identify(session, gate)
    if storm and session.can("end-turn"):
        return f"{fix}, or end the turn.", session.command("end-turn")
    untraced = f"{_UNTRACED} " if gate.hook and not gate.definition else ""
    is_script = gate.definition and gate.definition.form in ("shell", "exec")
    mend = "Fix the hook's script, which takes effect at its next run" if is_script else "Mend the hook"
    later = f" After `gatewatch wrap {session.agent}`, a later run can be released." * session.can("wrap")
    return f"{untraced}{mend}{or_stop(session)}.{later}", session.command("interrupt")


def _identify(session: Session, gate: Gate) -> Advice:
    """For a gate with no definition."""
    possible = suspects(session.setup.hooks, gate)
    others = session.gates if possible else ()
    logged = {other.definition.identity for other in others if other.definition and other.passes is not None}
    unlogged = [hook for hook in possible if hook.identity not in logged]
    if any(hook.form == "shell" for hook in unlogged) and (gate.hook is None or len(possible) > 1):
        lack = "Several hooks have this name." if gate.hook else "Nothing names this hook."
        return f"{lack} With the shim installed, its next call shows which it is.", "gatewatch install"
    if gate.hook is None and unlogged:
        return "No log can name this hook. If you know which it is, give it to `bypass` with --gate.", ""
    unseen = f" gatewatch cannot see {mask(session.setup.unseen[0])}." if session.setup.unseen else ""
    return f"{_UNTRACED}{unseen} Mend it where it is defined{or_stop(session)}.", ""


def _selector(gate: Gate, answering: Counter[str]) -> str:
    """Its label, if that is plain and no other gate of the session answers to it."""
    label = gate.hook_label
    unique = answering[label.casefold()] == 1
    return label if unique and re.fullmatch(r"\w[\w./:-]*", label, re.ASCII) else gate.key
