"""The times for which a gate was held open by a change to a file. A pass in one looks real, and is not."""

import sqlite3
from collections.abc import Iterable
from math import inf

from gatewatch.model.audit import CLOSE, FILE_NOT_RESTORED, FILE_RESTORED
from gatewatch.model.bypass_window import BypassWindow
from gatewatch.model.grants import RELOAD, Grant


def in_force(grants: Iterable[Grant]) -> list[BypassWindow]:
    return [
        BypassWindow([grant.session or "", *grant.others], grant.label, grant.created, inf, grant.host)
        for grant in grants
        if grant.kind in ("token", "removal")
    ]


def ended_since(db: sqlite3.Connection, since: float) -> list[BypassWindow]:
    query = """SELECT session, target, (SELECT min(time) FROM audit WHERE grant_id = closed.grant_id), time
        FROM audit AS closed WHERE time >= ? AND action = ? AND detail IN (?, ?)"""
    rows = db.execute(query, (since - RELOAD, CLOSE, FILE_RESTORED, FILE_NOT_RESTORED))
    return [BypassWindow(sessions.split(), gate, began, ended + RELOAD) for sessions, gate, began, ended in rows]


def open_spans(db: sqlite3.Connection, session: str, now: float) -> dict[str, tuple[float, float]]:
    """When each gate was first and last open for the session. A supervisor's gates are under the empty key."""
    query = """SELECT iif(action = 'bypass', target, ''), min(time), max(coalesce(
            (SELECT max(time) FROM audit WHERE grant_id = opened.grant_id AND action = ?) + ?, ?))
        FROM audit AS opened WHERE action IN ('bypass', 'disable') AND grant_id != '' AND result != 'failed'
        AND (session = '' OR instr(session, ?)) GROUP BY 1"""
    return {gate: (first, last) for gate, first, last in db.execute(query, (CLOSE, RELOAD, now, session))}
