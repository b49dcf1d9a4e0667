"""The times for which a gate was held open by a change to a file. A pass in one looks real, and is not."""

import sqlite3
from collections.abc import Iterable
from math import inf
from typing import NamedTuple

from gatewatch.model.audit import CLOSE, FILE_NOT_RESTORED, FILE_RESTORED
from gatewatch.model.grants import RELOAD, Grant


class BypassWindow(NamedTuple):
    sessions: list[str]
    gate: str
    """Its event and its label."""
    since: float
    until: float

    def covers(self, event: str, time: float) -> bool:
        return self.gate.startswith(f"{event} ") and self.since <= time <= self.until


def in_force(grants: Iterable[Grant]) -> list[BypassWindow]:
    return [
        BypassWindow([grant.session or "", *grant.others], grant.label, grant.created, inf)
        for grant in grants
        if grant.kind in ("token", "removal")
    ]


def ended_since(db: sqlite3.Connection, since: float) -> list[BypassWindow]:
    query = """SELECT session, target, (SELECT min(time) FROM audit WHERE grant_id = closed.grant_id), time
        FROM audit AS closed WHERE time >= ? AND action = ? AND detail IN (?, ?)"""
    rows = db.execute(query, (since - RELOAD, CLOSE, FILE_RESTORED, FILE_NOT_RESTORED))
    return [BypassWindow(sessions.split(), gate, began, ended + RELOAD) for sessions, gate, began, ended in rows]
