"""Decides whether a grant has had its effect. It stays `pending` until something shows it."""

from msgspec.structs import replace

from gatewatch.control.grants.effect import Effect, effect_on, refused_again
from gatewatch.control.grants.journal import Entry, Watched
from gatewatch.control.grants.means import Call, Means
from gatewatch.detect.ways_out import or_stop
from gatewatch.hook_events import holds
from gatewatch.model.gate import Gate
from gatewatch.model.grants import RELOAD, Result
from gatewatch.model.session import Session
from gatewatch.model.snapshot import Snapshot

_RELOAD_UNDER_LOAD = 8.0


def turn_is_over(entry: Entry, snapshot: Snapshot) -> bool:
    session = snapshot.session(entry.grant.session or "")
    if entry.turn is None or session is None:
        return False
    return not session.alive or session.turn.number > entry.turn or session.state == "idle"


def _has_ended(entry: Entry, snapshot: Snapshot) -> bool:
    session = snapshot.session(entry.grant.session or "")
    if turn_is_over(entry, snapshot):
        return True
    if session is None or not entry.only_subagents:
        return False
    return {each.id for each in session.subagents if each.state != "working"}.issuperset(entry.only_subagents)


def judge_effect(means: Means, entry: Entry, calls: list[Call], snapshot: Snapshot | None) -> tuple[Result, str]:
    """From the shim's record and the transcripts. A gate that is open proves nothing yet."""
    ended = {call.subagent for call in calls if call.outcome == "ended"}
    meant = entry.only_subagents or [""]  # A call of the session itself names no subagent.
    if ended.issuperset(meant) or any(call.outcome == "noted" for call in calls):
        return "applied", ""
    passed = [call for call in calls if call.outcome == "passed"]
    if passed and not any(watched.refused or watched.blocks for watched in entry.watched):
        return "applied", ""  # Nothing had been refused, so an open gate is all that was asked for.
    effects = [_effect(means, entry, watched, passed, snapshot) for watched in entry.watched]
    if any(effect.through for effect in effects):
        return "applied", ""
    if passed and (refusal := next((effect.refusal for effect in effects if effect.refusal), "")):
        return "no effect", f"the gate let it go, but {refusal}"
    if entry.grant.once and any(effect.other_calls for effect in effects):
        return "no effect", "the one pass went to a call that had not been refused"
    if not passed and any(call.outcome == "refused" for call in calls):
        given = f"its bypass file {entry.token}" if entry.token else "its off switch"
        return "no effect", f"the gate was given {given} and still refused; check the config against the gate"
    return "pending", ""


def _effect(means: Means, entry: Entry, watched: Watched, passed: list[Call], snapshot: Snapshot | None) -> Effect:
    callers = (watched.subagent or "", *[""] * entry.wrapped)  # Not every client tells a hook of its subagents.
    own = [call for call in passed if (call.session, call.event) == (watched.session, watched.event)]
    own = [call for call in own if call.subagent in callers]
    if means.sees_calls and not own:
        return Effect()
    session = snapshot.session(watched.session) if snapshot else None
    subagents = [each for each in session.subagents if each.id == watched.subagent] if session else []
    actor = next(iter(subagents), None) if watched.subagent else session
    # Some clients write nothing when a stop passes. Without the shim's word, only later activity shows that one came.
    done = bool(actor and actor.turn.ending == "done" and (own or actor.last_activity > entry.grant.created))
    if session and own and holds(watched.event) == "other":
        # Such a block may be in the shim's log alone.
        rivals = (gate for gate in session.gates if gate.event == watched.event and gate.key != watched.key)
        if rival := next((gate for gate in rivals if gate.streak and gate.last_block > own[0].time - 1), None):
            return Effect(refusal=f"{rival.label} refused it")
    if session and not watched.transcript:
        watched = replace(watched, transcript=session.files.get(watched.subagent or "", ""), format=session.format)
    return effect_on(watched, entry.grant.created, own if means.sees_calls else None, done)


def judge(means: Means, entry: Entry, calls: list[Call], snapshot: Snapshot) -> tuple[Result, str]:
    result, cause = judge_effect(means, entry, calls, snapshot)
    if entry.grant.kind == "end-turn" and result == "applied" and not _has_ended(entry, snapshot):
        if snapshot.time < calls[-1].time + _RELOAD_UNDER_LOAD:
            return "pending", ""
        session = snapshot.session(entry.grant.session or "")
        way_out = f"; let it finish{or_stop(session)}" if session else ""
        return "no effect", f"the client was told to end the turn and went on{way_out}"
    if calls or result == "applied":
        return result, cause
    for watched in entry.watched:
        if session := snapshot.session(watched.session):
            cause = cause or _why_still_blocked(means, entry, session, watched, _same_gates(session, watched))
    return ("no effect", cause) if cause else ("pending", "")


def _same_gates(session: Session, watched: Watched) -> list[Gate]:
    """A gate's key can change when it is named, or when its entry leaves the settings."""
    kin = [gate for gate in session.gates if (gate.event, gate.subagent) == (watched.event, watched.subagent)]
    same = [gate for gate in kin if gate.key == watched.key or (gate.hook and gate.hook == watched.hook)]
    if not watched.blocks and any(gate.streak for gate in kin):
        return kin  # The operator picked a hook that no block names, so only the end of all blocks bears it out.
    return same or [gate for gate in kin if gate.hook is None]


def _why_still_blocked(means: Means, entry: Entry, session: Session, watched: Watched, gates: list[Gate]) -> str:
    """Empty until the gate has blocked too late for it to be chance."""
    delay = max((gate.last_block for gate in gates), default=0.0) - entry.grant.created
    if delay < RELOAD:
        return ""
    if obstacle := means.obstacle(entry, session):
        return obstacle
    if entry.grant.call:  # Blocks of other calls are what was asked for.
        again = refused_again(watched, entry.grant.created + RELOAD)
        return "a call like it was refused; its folder or another part differs, or another hook is the one" * again
    if delay < _RELOAD_UNDER_LOAD or sum(gate.blocks for gate in gates) < watched.blocks + 2:
        return ""
    if not watched.blocks:
        return "calls are still blocked, so another hook may be the one"
    return means.likely_cause(entry, session)
