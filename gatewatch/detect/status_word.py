"""How a session is headed and ranked in a list."""

from gatewatch.model.finding import KIND_RANK
from gatewatch.model.session import Session

_WORDS = {
    "stop-storm": "STORM",
    "lockout": "LOCKOUT",
    "refusal-ladder": "LADDER",
    "dead-end": "DEAD END",
    "gate-evaded": "EVADED",
    "refusal-loop": "LOOP",
    "halted": "HALTED",
    "hook-recursion": "RECURSION",
    "cap-hit": "CAP HIT",
    "broken-hook": "BROKEN",
    "api-error": "API ERROR",
    "waiting": "WAITING",
    "stalled": "STALLED",
}
_STATES = {"waiting": 0, "working": 1, "idle": 2, "died": 3, "ended": 4}


def status_word(session: Session) -> str:
    """Capitals ask for the operator."""
    if session.state == "died":
        return "DIED"
    troubled = any(finding.severity != "hint" for finding in session.findings)
    if session.turn.ending == "operator" or (session.silent_pass and not troubled):
        return "UNCHECKED"
    if session.gave_up:
        return "GAVE UP"
    if _storm_was_cut_short(session):
        return "UNCHECKED"
    return _WORDS.get(session.findings[0].kind, session.state) if session.findings else session.state


def _storm_was_cut_short(session: Session) -> bool:
    own_storm = any(worst.kind == "stop-storm" and not worst.subagent for worst in session.findings[:1])
    return own_storm and session.turn.ending in ("interrupted", "api-error")


def worst_first(session: Session) -> str:
    """A sort key: live trouble, finished trouble, live work, then the rest. It is text, so that it can be stored."""
    kind = KIND_RANK[session.findings[0].kind] if session.findings else len(KIND_RANK)
    kind = min(kind, KIND_RANK["stalled"]) if session.state == "waiting" else kind  # Ahead of any hint.
    trouble = session.state == "died" or (bool(session.findings) and session.findings[0].severity != "hint")
    if session.alive:  # By start, so that rows keep their place from tick to tick.
        return f"{0 if trouble else 2} {kind:02} {_STATES[session.state]} {session.started:015.3f} {session.id}"
    return f"{f'1 {kind:02}' if trouble else '3'} {1e11 - session.last_activity:016.3f} {session.id}"
