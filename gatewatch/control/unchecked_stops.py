"""Marks the stops that a bypass let through. In a transcript they look like any other."""

import sqlite3

from msgspec.structs import replace

from gatewatch.hook_events import holds
from gatewatch.model.bypass_window import BypassWindow
from gatewatch.model.session import Session, Unchecked
from gatewatch.model.snapshot import Snapshot
from gatewatch.store import bypass_windows


def mark_unchecked_stops(snapshot: Snapshot, db: sqlite3.Connection) -> None:
    """For gates that a change to a file held open. The shim logs its own bypasses, and `assess` marks those."""
    since = min((session.started for session in snapshot.sessions), default=snapshot.time)
    windows = [*bypass_windows.in_force(snapshot.grants), *bypass_windows.ended_since(db, since)]
    if windows:
        snapshot.sessions = [_marked(session, windows) for session in snapshot.sessions]


def _marked(session: Session, windows: list[BypassWindow]) -> Session:
    own = [window for window in windows if session.id in window.sessions]
    if not own or session.turn.ending in (None, "cap", "operator") or session.silent_pass:
        return session
    # No log shows a stop that met no hook, so the time of the stop must tell.
    ends = [gate.last_pass for gate in session.gates if holds(gate.event) == "stop" and not gate.subagent]
    ends += [session.last_activity] * (session.turn.ending == "done")
    times = [end for end in ends if any(window.covers("Stop", end) for window in own)]
    return replace(session, unchecked=[*session.unchecked, Unchecked(max(times), "bypass")]) if times else session
