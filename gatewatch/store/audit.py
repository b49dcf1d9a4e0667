"""The trail of interventions: what was asked, what came of it, and each call that it let through."""

import sqlite3
import time as clock

from msgspec import Struct

from gatewatch.masking import mask
from gatewatch.text import encodable

CALL = "call"
"""The action of a row for one hook call under a grant."""
CLOSE = "close"
"""The action of a row for a grant's end. Its result is `expired`, `revoked`, `used` or `withdrawn`."""
RECHECK = "recheck"
"""The action of a row that says that a grant's change to a file has come back after its end."""
FOLLOW_UPS = (CALL, CLOSE, RECHECK)
"""The actions of all a grant's rows but the one that made it."""
FILE_RESTORED = "the change to the file was undone"
"""The detail of a `close` row where the shim had no part, so that no log shows what got through."""
FILE_NOT_RESTORED = "the change to the file is not seen to be undone"

_COLUMNS = "id, time, actor, action, session, target, reason, result, detail, grant_id"
_SEARCHED = "lower(actor || ' ' || action || ' ' || session || ' ' || target || ' ' || reason || ' ' || result"


class AuditEntry(Struct):
    id: int
    time: float
    actor: str
    action: str
    session: str
    """Empty if it concerns none or all; several ids are joined by spaces."""
    target: str
    reason: str
    result: str
    """Of an action: `pending`, `applied`, `no effect`, `failed` or `refused`."""
    detail: str
    grant: str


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
    return [AuditEntry(*row) for row in rows]
