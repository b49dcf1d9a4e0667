"""Who was told what, what waits to be sent, snoozes, and what policies have done."""

import sqlite3
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

RunResult = Literal["started", "done", "failed", "limited", "gave-up"]


class Told(NamedTuple):
    """One occurrence of which one audience has heard."""

    occurrence: str
    session: str
    incident: str
    told: float
    reminders: int
    gates: bytes | None
    """Its gates as they stood; None if it has none, or once they have passed."""


class Run(NamedTuple):
    time: float
    result: RunResult


class Rows(NamedTuple):
    told: list[Any]
    outbox: list[Any]
    runs: list[Any]


def export(db: sqlite3.Connection) -> Rows:
    return Rows(
        db.execute("SELECT * FROM alerts_told").fetchall(),
        db.execute("SELECT audience, alert FROM alerts_outbox ORDER BY id").fetchall(),
        db.execute("SELECT policy, subject, time, result FROM policy_runs ORDER BY id").fetchall(),
    )


def merge(db: sqlite3.Connection, rows: Rows) -> None:
    """Add what another database knew and this one does not."""
    own = export(db)
    outbox, done = set(own.outbox), {(policy, time) for policy, _, time, _ in own.runs}
    db.executemany("REPLACE INTO alerts_told VALUES (?, ?, ?, ?, ?, ?, ?)", rows.told)
    db.executemany("INSERT INTO alerts_outbox VALUES (NULL, ?, ?)", [row for row in rows.outbox if row not in outbox])
    missing = [row for row in rows.runs if (row[0], row[2]) not in done]
    db.executemany("INSERT INTO policy_runs VALUES (NULL, ?, ?, ?, ?)", missing)


def told(db: sqlite3.Connection, audience: str) -> dict[str, Told]:
    query = """SELECT occurrence, session, incident, CAST(told AS REAL), CAST(reminders AS INTEGER), CAST(gates AS BLOB)
        FROM alerts_told WHERE audience = ?"""
    return {row[0]: Told(*row) for row in db.execute(query, (audience,))}


def save_told(db: sqlite3.Connection, audience: str, rows: Iterable[Told]) -> None:
    db.executemany("REPLACE INTO alerts_told VALUES (?, ?, ?, ?, ?, ?, ?)", [(audience, *row) for row in rows])


def forget_told(db: sqlite3.Connection, audience: str, occurrences: Iterable[str]) -> None:
    db.executemany(
        "DELETE FROM alerts_told WHERE audience = ? AND occurrence = ?", [(audience, key) for key in occurrences]
    )


def enqueue(db: sqlite3.Connection, audience: str, alert: bytes) -> None:
    db.execute("INSERT INTO alerts_outbox (audience, alert) VALUES (?, ?)", (audience, alert))


def waiting(db: sqlite3.Connection, audience: str) -> list[bytes]:
    """Oldest first."""
    query = "SELECT CAST(alert AS BLOB) FROM alerts_outbox WHERE audience = ? ORDER BY id"
    return [row[0] for row in db.execute(query, (audience,))]


def dequeue(db: sqlite3.Connection, audience: str, alert: bytes) -> None:
    db.execute("DELETE FROM alerts_outbox WHERE audience = ? AND CAST(alert AS BLOB) = ?", (audience, alert))


def snooze(db: sqlite3.Connection, session: str, until: float) -> None:
    db.execute("REPLACE INTO snoozes VALUES (?, ?)", (session, until))


def snoozed(db: sqlite3.Connection, now: float) -> set[str]:
    return set(snoozed_until(db, now))


def snoozed_until(db: sqlite3.Connection, now: float) -> dict[str, float]:
    return dict(db.execute("SELECT session, CAST(until AS REAL) FROM snoozes WHERE until BETWEEN ? AND 1e11", (now,)))


def runs(db: sqlite3.Connection, policy: str, subject: str) -> list[Run]:
    """Oldest first."""
    query = "SELECT time, result FROM policy_runs WHERE policy = ? AND subject = ? ORDER BY id"
    return [Run(*row) for row in db.execute(query, (policy, subject))]


def tries_since(db: sqlite3.Connection, policy: str, since: float) -> int:
    query = "SELECT count(*) FROM policy_runs WHERE policy = ? AND time > ? AND result NOT IN ('limited', 'gave-up')"
    count: int = db.execute(query, (policy, since)).fetchone()[0]
    return count


def add_run(db: sqlite3.Connection, policy: str, subject: str, run: Run) -> None:
    db.execute("INSERT INTO policy_runs (policy, subject, time, result) VALUES (?, ?, ?, ?)", (policy, subject, *run))


def finish_run(db: sqlite3.Connection, policy: str, subject: str, run: Run) -> None:
    latest = "SELECT max(id) FROM policy_runs WHERE policy = ? AND subject = ?"
    db.execute(f"UPDATE policy_runs SET time = ?, result = ? WHERE id = ({latest})", (*run, policy, subject))


def close_runs(db: sqlite3.Connection, policy: str, subject: str) -> None:
    """Let the subject start afresh. Its runs still count toward the rate limit."""
    db.execute("UPDATE policy_runs SET subject = '' WHERE policy = ? AND subject = ?", (policy, subject))


def rewind_runs(db: sqlite3.Connection, now: float) -> None:
    """After the clock has stepped back, no run may lie in the future."""
    if db.execute("SELECT 1 FROM policy_runs WHERE time > ?", (now,)).fetchone():
        db.execute("UPDATE policy_runs SET time = ? WHERE time > ?", (now, now))
