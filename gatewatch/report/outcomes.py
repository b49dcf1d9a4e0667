"""How each session's night ended, in a word and a line."""

from gatewatch.alerts.message import ENDINGS
from gatewatch.model.session import Session
from gatewatch.report.model import Outcome


def outcome_of(session: Session) -> tuple[Outcome, str]:
    worst = next((finding.summary for finding in session.findings if finding.severity != "hint"), "")
    ending = session.turn.ending
    if session.state == "died":
        return "died", f"its process vanished mid-turn{worst and ': '}{worst}"
    if ending in ("cap", "operator"):
        return "unchecked", ENDINGS[ending]
    if session.gave_up:
        return "gave up", worst
    if session.blocked and ending and not session.awaits_subagent:
        return "stopped", f"{ENDINGS.get(ending, 'the turn has ended')}: {worst}"
    if session.blocked:
        return "stuck" if session.alive else "stopped", worst
    if (mark := session.silent_pass) and not (worst and mark.cause == "crash"):
        return "unchecked", f"{mark.words}, so the work was never checked"
    if worst:
        return "attention", worst
    if ending and ending != "done":
        return "stopped", ENDINGS[ending]
    if session.state in ("working", "waiting") or session.awaits_subagent:
        return "working", ""
    return "finished", ""
