"""Decides whether a grant has had its effect. It stays `pending` until something shows it."""

import sqlite3

from msgspec.structs import replace

from gatewatch.agents.claude.shim.rules import Call
from gatewatch.agents.claude.shim.status import has_run, shim_status, veto_warning
from gatewatch.control.grants.effect import Effect, effect_on
from gatewatch.control.grants.journal import Entry, Watched
from gatewatch.model.grants import RELOAD, Result
from gatewatch.model.session import Gate, Session
from gatewatch.model.snapshot import Snapshot
from gatewatch.paths import Paths
from gatewatch.store import audit

_RELOAD_UNDER_LOAD = 8.0


def grant_result(db: sqlite3.Connection, grant_id: str) -> tuple[str, str]:
    """The result and its cause, also after the grant has ended."""
    rows = audit.entries(db, grant=grant_id)
    made = next((row for row in rows if row.action not in audit.FOLLOW_UPS), None)
    return (made.result, made.detail) if made else ("pending", "")


def turn_is_over(entry: Entry, snapshot: Snapshot) -> bool:
    session = snapshot.session(entry.grant.session or "")
    if entry.turn is None or session is None:
        return False
    return not session.alive or session.turn.number > entry.turn or session.state == "idle"


def judge_effect(entry: Entry, calls: list[Call], snapshot: Snapshot | None) -> tuple[Result, str]:
    """From the shim's record and the transcripts. A gate that is open proves nothing yet."""
    if any(call.outcome == "noted" or (call.outcome == "ended" and not call.subagent) for call in calls):
        return "applied", ""
    passed = [call for call in calls if call.outcome == "passed"]
    if passed and not any(watched.refused or watched.blocks for watched in entry.watched):
        return "applied", ""  # Nothing had been refused, so an open gate is all that was asked for.
    effects = [_effect(entry, watched, passed, snapshot) for watched in entry.watched]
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


def _effect(entry: Entry, watched: Watched, passed: list[Call], snapshot: Snapshot | None) -> Effect:
    thread = (watched.session, watched.subagent or "", watched.event)
    own = [call for call in passed if (call.session, call.subagent, call.event) == thread]
    if entry.through_shim and not own:
        return Effect()
    session = snapshot.session(watched.session) if snapshot else None
    subagents = [each for each in session.subagents if each.id == watched.subagent] if session else []
    actor = next(iter(subagents), None) if watched.subagent else session
    # Some clients write nothing when a stop passes. Without the shim's word, only later activity shows that one came.
    done = bool(actor and actor.turn.ending == "done" and (own or actor.last_activity > entry.grant.created))
    if session and not watched.transcript:
        watched = replace(watched, transcript=session.files.get(watched.subagent or "", ""))
    return effect_on(watched, entry.grant.created, own if entry.through_shim else None, done)


def judge(paths: Paths, entry: Entry, calls: list[Call], snapshot: Snapshot) -> tuple[Result, str]:
    result, cause = judge_effect(entry, calls, snapshot)
    if entry.grant.kind == "end-turn" and result == "applied" and not turn_is_over(entry, snapshot):
        if snapshot.time < calls[-1].time + _RELOAD_UNDER_LOAD:
            return "pending", ""
        return "no effect", "the client was told to end the turn and went on; try `gatewatch interrupt`"
    if calls or result == "applied":
        return result, cause
    for watched in entry.watched:
        if session := snapshot.session(watched.session):
            cause = cause or _why_still_blocked(paths, entry, session, watched, _same_gates(session, watched))
    return ("no effect", cause) if cause else ("pending", "")


def _same_gates(session: Session, watched: Watched) -> list[Gate]:
    """A gate's key can change when it is named, or when its entry leaves the settings."""
    kin = [gate for gate in session.gates if (gate.event, gate.subagent) == (watched.event, watched.subagent)]
    same = [gate for gate in kin if gate.key == watched.key or (gate.hook and gate.hook == watched.hook)]
    if not watched.blocks and any(gate.streak for gate in kin):
        return kin  # The operator picked a hook that no block names, so only the end of all blocks bears it out.
    return same or [gate for gate in kin if gate.hook is None]


def _why_still_blocked(paths: Paths, entry: Entry, session: Session, watched: Watched, gates: list[Gate]) -> str:
    """Empty until the gate has blocked too late for it to be chance."""
    delay = max((gate.last_block for gate in gates), default=0.0) - entry.grant.created
    if delay < RELOAD:
        return ""
    veto, status = veto_warning(session), shim_status(paths, session)
    if entry.through_shim and status.state != "installed":
        return status.cause
    in_force = entry.through_shim and has_run(paths, session)
    if veto and not in_force and (entry.through_shim or entry.removal):
        return f"{veto}, and the client has ignored it; end the client and resume the session, or mend that hook"
    if delay < _RELOAD_UNDER_LOAD or sum(gate.blocks for gate in gates) < watched.blocks + 2:
        return ""
    if in_force:
        return "the shim is in force, but the calls that block do not match the grant; another hook may be the one"
    if not watched.blocks:
        return "calls are still blocked, so another hook may be the one"
    if entry.token and not entry.through_shim:
        return f"the gate still refuses with {entry.token} in place; check `token` in the config against the gate"
    return "the client has not reloaded its settings; `gatewatch doctor` may tell why"
