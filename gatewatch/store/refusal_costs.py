"""The time and tokens that hooks' refusals cost over a period."""

import sqlite3
from typing import NamedTuple


class Loss(NamedTuple):
    project: str
    event: str
    hook: str | None
    message: str
    refusals: int
    sessions: int
    seconds: float
    tokens: int


class Blocked(NamedTuple):
    time: float
    kind: str
    event: str | None
    hook: str | None
    gate: str
    subagent: str | None
    message: str
    seconds: float
    tokens: int


def by_gate(db: sqlite3.Connection, since: float) -> list[Loss]:
    """For each hook in each project."""
    query = """SELECT project, coalesce(event, ''), hook, min(message), count(*), count(DISTINCT session),
        total(seconds), sum(tokens) FROM refusals WHERE kind = 'hook' AND time >= ?
        GROUP BY project, event, coalesce(hook, gate)"""
    return [Loss(*row) for row in db.execute(query, (since,))]


def by_session(db: sqlite3.Connection, since: float) -> dict[str, tuple[float, int]]:
    query = "SELECT session, total(seconds), sum(tokens) FROM refusals WHERE kind = 'hook' AND time >= ? GROUP BY 1"
    return {session: (seconds, tokens) for session, seconds, tokens in db.execute(query, (since,))}


def in_session(db: sqlite3.Connection, session: str, since: float) -> list[Blocked]:
    """Refusals of every kind, oldest first."""
    columns = ", ".join("substr(message, 1, 300)" if name == "message" else name for name in Blocked._fields)
    query = f"SELECT {columns} FROM refusals WHERE session = ? AND time >= ? ORDER BY time"
    return [Blocked(*row) for row in db.execute(query, (session, since))]
