"""The trail of interventions: what was asked, what came of it, and each call that it let through."""

import sqlite3
import time as clock
from collections.abc import Sequence
from typing import Any

from gatewatch.masking import mask
from gatewatch.model.audit import FOLLOW_UPS, AuditEntry
from gatewatch.store.marks import mark_of
from gatewatch.text import encodable

_COLUMNS = "id, time, actor, action, session, target, reason, result, detail, grant_id"
_SEARCHED = "lower(actor || ' ' || action || ' ' || session || ' ' || target || ' ' || reason || ' ' || result"


def _stored(text: str) -> str:
    return mask(encodable(text))[:2000]


def record(
    db: sqlite3.Connection,
    action: str,
    *,
    result: str,
    actor: str = "operator",
    session: str = "",
    target: str = "",
    reason: str = "",
    detail: str = "",
    grant: str = "",
    time: float | None = None,
    once_key: str | None = None,
) -> int:
    """Add a row and return its id. A row whose `once_key` is already there is dropped."""
    when = clock.time() if time is None else time
    texts = (_stored(target), _stored(reason), result, _stored(detail))
    cursor = db.execute(
        f"INSERT OR IGNORE INTO audit ({_COLUMNS}, once_key) VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (when, encodable(actor), action, encodable(session), *texts, grant, once_key),
    )
    return cursor.lastrowid or 0


def settle(db: sqlite3.Connection, entry_id: int, result: str, detail: str) -> None:
    db.execute("UPDATE audit SET result = ?, detail = ? WHERE id = ?", (result, _stored(detail), entry_id))


def settle_grant(db: sqlite3.Connection, grant: str, result: str, cause: str) -> None:
    """Write what came of a grant into the row that made it."""
    db.execute(
        "UPDATE audit SET result = ?, detail = ? WHERE grant_id = ? AND action NOT IN (?, ?, ?)",
        (result, _stored(cause), grant, *FOLLOW_UPS),
    )


def discard(db: sqlite3.Connection, entry_id: int) -> None:
    """Drop a provisional row that rows of its grants have replaced."""
    db.execute("DELETE FROM audit WHERE id = ?", (entry_id,))


def entries(
    db: sqlite3.Connection,
    *,
    since: float = 0.0,
    session: str = "",
    grant: str = "",
    text: str = "",
    limit: int | None = None,
    offset: int = 0,
) -> list[AuditEntry]:
    """Newest first. `session` is an id or its start; `text` is sought in every column."""
    filters = {
        "time >= ?": since,
        "instr(' ' || session, ' ' || ?)": encodable(session),
        "grant_id = ?": encodable(grant),
        f"instr({_SEARCHED} || ' ' || detail || ' ' || grant_id), lower(?))": encodable(text),
    }
    used = {test: value for test, value in filters.items() if value}
    rows = db.execute(
        f"SELECT {_COLUMNS} FROM audit WHERE {' AND '.join(used) or 1} ORDER BY time DESC, id DESC LIMIT ? OFFSET ?",
        (*used.values(), -1 if limit is None else limit, offset),
    )
    return list(map(_entry, rows))


def _entry(row: Sequence[Any]) -> AuditEntry:
    entry = AuditEntry(*row)
    entry.mark = mark_of(entry.id, entry.time, entry.action, entry.session, entry.grant)
    return entry


def latest_grants(db: sqlite3.Connection, limit: int) -> list[AuditEntry]:
    """The rows that made them, newest first."""
    making = "grant_id != '' AND action NOT IN (?, ?, ?)"
    query = f"SELECT {_COLUMNS} FROM audit WHERE {making} ORDER BY time DESC, id DESC LIMIT ?"
    return list(map(_entry, db.execute(query, (*FOLLOW_UPS, limit))))


def made(db: sqlite3.Connection, grant: str) -> AuditEntry | None:
    """The row that made a grant. It has the result and its cause, also after the grant has ended."""
    return next((row for row in entries(db, grant=grant) if row.action not in FOLLOW_UPS), None)
