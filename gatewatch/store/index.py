"""How far each transcript has been read, and what finished sessions came to."""

import sqlite3
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import astuple


class FileRow(Struct, gc=False):
    key: str
    rules: int = 0
    """A checksum of the code and settings that read it. If they change, it is read again."""
    stamp: str = ""
    """Size, time and inode when its end was last reached."""
    offset: int = 0
    mark: int = 0
    damaged: int = 0
    oversized: int = 0
    sessions: str = ""
    """One id a line."""
    last_time: float = 0.0


class Remembered(NamedTuple):
    """What only a live process tells."""

    name: str = ""
    cap: int | None = None


def file_rows(db: sqlite3.Connection, rules: int) -> dict[str, FileRow]:
    return {row[0]: FileRow(*row) for row in db.execute("SELECT * FROM files WHERE rules = ?", (rules,))}


def load_state(db: sqlite3.Connection, key: str, rules: int) -> tuple[bytes, bytes] | None:
    query = "SELECT progress, parser FROM file_states JOIN files USING (key) WHERE key = ? AND rules = ?"
    state: tuple[bytes, bytes] | None = db.execute(query, (key, rules)).fetchone()
    return state


def is_ahead(db: sqlite3.Connection, row: FileRow) -> bool:
    """Whether another process has stored more of this file."""
    query = "SELECT 1 FROM files WHERE key = ? AND rules = ? AND offset > ?"
    return db.execute(query, (row.key, row.rules, row.offset)).fetchone() is not None


def save_file(db: sqlite3.Connection, row: FileRow, progress: bytes, parser: bytes) -> None:
    db.execute("REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", astuple(row))
    db.execute("REPLACE INTO file_states VALUES (?, ?, ?)", (row.key, progress, parser))


def forget_files(db: sqlite3.Connection, keys: list[str], sessions: Iterable[str]) -> None:
    """Refusals are kept: the history outlives its transcripts."""
    for table in ("files", "file_states"):
        db.executemany(f"DELETE FROM {table} WHERE key = ?", ((key,) for key in keys))
    for session in sessions:
        for table in ("finished_sessions", "remembered", "log_tallies", "log_blocks"):
            db.execute(f"DELETE FROM {table} WHERE session = ?", (session,))


def finished_view(db: sqlite3.Connection, session: str, signature: str) -> bytes | None:
    query = "SELECT view FROM finished_sessions WHERE session = ? AND signature = ?"
    row = db.execute(query, (session, signature)).fetchone()
    return row[0] if row else None


def finished_json(db: sqlite3.Connection) -> Iterator[tuple[str, str, str, bytes]]:
    """Session, signature, rank and JSON."""
    return db.execute("SELECT session, signature, rank, json FROM finished_sessions")


def save_finished(db: sqlite3.Connection, rows: Iterable[tuple[str, str, str, bytes, bytes]]) -> None:
    db.executemany("REPLACE INTO finished_sessions VALUES (?, ?, ?, ?, ?)", rows)


def remembered(db: sqlite3.Connection, session: str) -> Remembered:
    return Remembered(*db.execute("SELECT name, cap FROM remembered WHERE session = ?", (session,)).fetchone() or ())


def remember(db: sqlite3.Connection, session: str, facts: Remembered) -> None:
    db.execute("REPLACE INTO remembered VALUES (?, ?, ?)", (session, *facts))
