"""The time and tokens that hooks' refusals cost over a period."""

import sqlite3
from typing import NamedTuple


class Loss(NamedTuple):
    session: str
    project: str
    event: str
    hook: str | None
    command: str
    gate: str
    message: str
    refusals: int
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


def losses(db: sqlite3.Connection, since: float) -> list[Loss]:
    """For each gate in each session."""
    query = """SELECT session, project, coalesce(event, ''), hook, command, gate, min(message), count(*),
        total(seconds), sum(tokens) FROM refusals WHERE kind = 'hook' AND time >= ?
        GROUP BY session, project, event, hook, command, gate"""
    return [Loss(*row) for row in db.execute(query, (since,))]


def in_session(db: sqlite3.Connection, session: str, since: float) -> list[Blocked]:
    """Refusals of every kind, oldest first."""
    columns = ", ".join("substr(message, 1, 300)" if name == "message" else name for name in Blocked._fields)
    query = f"SELECT {columns} FROM refusals WHERE session = ? AND time >= ? ORDER BY time"
    return [Blocked(*row) for row in db.execute(query, (session, since))]
