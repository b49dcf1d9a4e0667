"""Masks the rows that an earlier gatewatch stored, which `unmasked` lists, and clears their old text from the file.

Each batch is a transaction, so the work survives a kill and any number of processes can share it.
"""

import sqlite3
from collections.abc import Callable
from functools import partial
from typing import Any

import msgspec

from gatewatch.detect.episodes.messages import wording
from gatewatch.detect.log_match import LATE
from gatewatch.detect.tally import gate_key
from gatewatch.masking import MASK, mask_within
from gatewatch.store import search_index
from gatewatch.store.database import is_damage, transaction

_BATCH = 1000
_READERS_WAIT_MS = 500
_FILE = "~file"
"""The place of a note that old text may be left in the file. It sorts after the tables' names."""

Mend = Callable[[sqlite3.Connection, str, list[Any]], bool]
"""Masks the rows of one table that have these keys, and says whether any held a secret."""


def remask(db: sqlite3.Connection) -> None:
    while db.execute("SELECT 1 FROM unmasked WHERE place < ?", (_FILE,)).fetchone():
        with transaction(db):
            _next_batch(db)
    _clear_remains(db)


def _next_batch(db: sqlite3.Connection) -> None:
    (table,) = db.execute("SELECT min(place) FROM unmasked WHERE place < ?", (_FILE,)).fetchone()
    query = "SELECT key FROM unmasked WHERE place = ? ORDER BY key LIMIT ?"
    if keys := [key for (key,) in db.execute(query, (table, _BATCH))]:
        if table in _MENDS and _MENDS[table](db, table, keys):
            db.execute("REPLACE INTO unmasked VALUES (?, 'pages')", (_FILE,))
        db.execute("REPLACE INTO unmasked VALUES (?, 'log')", (_FILE,))
        db.execute("DELETE FROM unmasked WHERE place = ? AND key <= ?", (table, keys[-1]))


def _clear_remains(db: sqlite3.Connection) -> None:
    """What a full disk or another process's read prevents is left for the next start."""
    due = {key for (key,) in db.execute("SELECT key FROM unmasked WHERE place = ?", (_FILE,))}
    if not due:
        return
    (wait,) = db.execute("PRAGMA busy_timeout").fetchone()
    db.execute(f"PRAGMA busy_timeout = {min(wait, _READERS_WAIT_MS)}")
    try:
        if "pages" in due:
            with transaction(db):
                search_index.drop_remains(db)
            db.execute("VACUUM")
            db.execute("DELETE FROM unmasked WHERE place = ? AND key = 'pages'", (_FILE,))
        if not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            db.execute("DELETE FROM unmasked WHERE place = ? AND key != 'pages'", (_FILE,))
    except sqlite3.OperationalError as error:
        if is_damage(error):
            raise
    finally:
        db.execute(f"PRAGMA busy_timeout = {wait}")


def _masked_cell(cell: Any) -> Any:
    if not isinstance(cell, bytes):
        return mask_within(cell)
    try:
        value = msgspec.msgpack.decode(cell)
    except (msgspec.DecodeError, ValueError, RecursionError):
        return b""  # Still damaged, so its reader rebuilds it.
    return cell if (masked := mask_within(value)) == value else msgspec.msgpack.encode(masked)


def _columns(key: str, columns: tuple[str, ...], db: sqlite3.Connection, table: str, keys: list[Any]) -> bool:
    changed = False
    for column in columns:
        query = f"SELECT {key}, {column} FROM {table} WHERE {key} IN ({', '.join('?' * len(keys))})"
        for row, cell in db.execute(query, keys).fetchall():
            if (masked := _masked_cell(cell)) != cell:
                db.execute(f"UPDATE {table} SET {column} = ? WHERE {key} = ? AND {column} = ?", (masked, row, cell))
                changed = True
    return changed


def _dropped(key: str, db: sqlite3.Connection, table: str, keys: list[Any]) -> bool:
    """These are read from the transcripts again. SQLite overwrites what it deletes."""
    db.executemany(f"DELETE FROM {table} WHERE {key} = ?", ((one,) for one in keys))
    return False


def _refusals(db: sqlite3.Connection, table: str, keys: list[Any]) -> bool:
    query = f"""SELECT seq, id, time, session, episode, event, gate, message, input, hook, command, reaction
        FROM refusals WHERE seq IN ({", ".join("?" * len(keys))})"""
    changes = {}
    for seq, refusal, time, session, episode, event, old_gate, *old in db.execute(query, keys).fetchall():
        message, call_input, *_ = new = mask_within(old)
        gate = _masked_gate(old_gate, event, message if message != old[0] else None)
        if (new, gate) != (old, old_gate):
            changes[seq] = (*new, gate, wording(message, call_input), seq)
            _hide_target(db, episode, old[1], call_input)
        if gate != old_gate:
            db.execute(
                """UPDATE log_blocks SET gate = ?
                WHERE session = ? AND time BETWEEN ? AND ? AND refusal = ? AND gate = ?""",
                (gate, session, time - LATE - 1, time + 1, refusal, old_gate),
            )
    search_index.remove(db, changes)
    db.executemany(
        """UPDATE refusals SET message = ?, input = ?, hook = ?, command = ?, reaction = ?, gate = ?, wording = ?
        WHERE seq = ?""",
        changes.values(),
    )
    search_index.add(db, changes)
    return bool(changes)


def _log_blocks(db: sqlite3.Connection, table: str, keys: list[Any]) -> bool:
    """A block's gate changes with its refusal's. Only one whose refusal was purged is masked here."""
    query = f"""SELECT id FROM log_blocks WHERE id IN ({", ".join("?" * len(keys))})
        AND NOT EXISTS (SELECT 1 FROM refusals WHERE id = log_blocks.refusal)"""
    orphans = [key for (key,) in db.execute(query, keys)]
    return _columns("id", ("hook", "message"), db, table, keys) | _columns("id", ("gate",), db, table, orphans)


def _masked_gate(gate: str, event: str | None, changed_message: str | None) -> str:
    """The key that reading the transcript again gives. That of an unnamed gate comes from its message."""
    if gate.startswith(f"{event} ? "):
        return gate if changed_message is None else gate_key(event or "", None, changed_message)
    return gate_key(event, gate.removeprefix(f"{event} "), "") if event and gate.startswith(f"{event} ") else gate


def _hide_target(db: sqlite3.Connection, episode: str, call: str, masked_call: str) -> None:
    """A word of a secret can have been taken for a program or a file. Alone, nothing would give it away."""
    for (target,) in db.execute("SELECT target FROM episodes WHERE id = ?", (episode,)).fetchall():
        if any(word in call and word not in masked_call for word in str(target).replace("/", " ").split()):
            db.execute("UPDATE episodes SET target = ? WHERE id = ?", (MASK, episode))


_MENDS: dict[str, Mend] = {
    "refusals": _refusals,
    "episodes": partial(_columns, "id", ("target", "ending")),
    "log_blocks": _log_blocks,
    "log_tallies": partial(_columns, "session", ("tallies",)),
    "remembered": partial(_columns, "session", ("name",)),
    "audit": partial(_columns, "id", ("target", "reason", "detail")),
    "alerts_told": partial(_columns, "occurrence", ("incident",)),
    "alerts_outbox": partial(_columns, "id", ("alert",)),
    "supervisor_spells": partial(_columns, "id", ("detail",)),
    "supervisor_starts": partial(_columns, "id", ("reason", "output")),
    "file_states": partial(_dropped, "key"),
    "finished_sessions": partial(_dropped, "session"),
}
