"""How far each transcript has been read, and what finished sessions came to."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple, TypeVar
from zlib import crc32

from msgspec import DecodeError, Struct, msgpack
from msgspec.json import decode, encode
from msgspec.structs import astuple, replace

from gatewatch.model.process import Elsewhere

T = TypeVar("T")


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


class Sighting(Struct, frozen=True):
    """What earlier passes saw of a session's client."""

    pid: int = 0
    started: float = 0.0
    guessed: bool = False
    """Only its working folder ties that process to the session."""
    missed: float = 0.0
    """When no process of it was first found."""
    last_record: float = 0.0
    """The time of its transcript's latest record then."""
    grown: bool = False
    """The turn went on after that, so its client is out of sight."""
    domain: str = ""
    """Where that process had registered."""


_SIGHTING = "\nclient"
"""Follows the session's id, in a row of `remembered` whose name is a `Sighting`. The observer comes last."""
_WHEREABOUTS = "\nelsewhere"
"""Likewise for an `Elsewhere`."""

DAMAGED = (b"", b"")
"""A state that does not decode, so that its file is read from the start."""

_ROW = ", ".join(FileRow.__struct_fields__)
_encode = msgpack.Encoder().encode


def file_rows(db: sqlite3.Connection, rules: int) -> dict[str, FileRow]:
    """Those that are whole."""
    query = f"SELECT {_ROW}, of_row FROM files JOIN file_checksums USING (key) WHERE rules = ?"
    rows = db.execute(query, (rules,))
    return {row[0]: FileRow(row[0], rules, *row[2:-1]) for row in rows if crc32(_encode(row[:-1])) == row[-1]}


def load_state(db: sqlite3.Connection, key: str, rules: int) -> tuple[bytes, bytes] | None:
    """The progress and the parser. A state can decode and still be wrong, so only its checksum is believed."""
    query = f"""SELECT of_state, CAST(progress AS BLOB), CAST(parser AS BLOB), {_ROW}
        FROM files LEFT JOIN file_states USING (key) LEFT JOIN file_checksums USING (key) WHERE key = ? AND rules = ?"""
    if (found := db.execute(query, (key, rules)).fetchone()) is None:
        return None
    checksum, progress, parser, *row = found
    state = (progress or b"", parser or b"")
    return state if checksum == _checksums(row, *state)[1] else DAMAGED


def is_ahead(db: sqlite3.Connection, row: FileRow) -> bool:
    """Whether another process has stored more of this file."""
    query = "SELECT 1 FROM files WHERE key = ? AND rules = ? AND offset > ?"
    further = db.execute(query, (row.key, row.rules, row.offset)).fetchone() is not None
    return further and load_state(db, row.key, row.rules) != DAMAGED


def save_file(db: sqlite3.Connection, row: FileRow, progress: bytes, parser: bytes) -> None:
    values = astuple(replace(row, last_time=float(row.last_time)))  # As SQLite will return it.
    db.execute("REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", values)
    db.execute("REPLACE INTO file_states VALUES (?, ?, ?)", (row.key, progress, parser))
    db.execute("REPLACE INTO file_checksums VALUES (?, ?, ?)", (row.key, *_checksums(values, progress, parser)))


def _checksums(row: Sequence[object], progress: bytes, parser: bytes) -> tuple[int, int]:
    """The state's covers the row too, as the two must match."""
    of_row = crc32(_encode(row))
    return of_row, crc32(parser, crc32(progress, of_row))


def forget_files(db: sqlite3.Connection, keys: list[str], sessions: Iterable[str]) -> None:
    """Refusals are kept: the history outlives its transcripts."""
    for table in ("files", "file_states", "file_checksums"):
        db.executemany(f"DELETE FROM {table} WHERE key = ?", ((key,) for key in keys))
    for session in sessions:
        for table in ("finished_sessions", "remembered", "log_tallies", "log_blocks"):
            db.execute(f"DELETE FROM {table} WHERE session = ?", (session,))
        for first in (session + _SIGHTING, session + _WHEREABOUTS):
            db.execute("DELETE FROM remembered WHERE session BETWEEN ? AND ?", (first, first + "~"))


def finished_view(db: sqlite3.Connection, session: str, signature: str) -> bytes | None:
    query = "SELECT CAST(signature AS TEXT), CAST(view AS BLOB) FROM finished_sessions WHERE session = ?"
    signed, view = db.execute(query, (session,)).fetchone() or ("", b"")
    return view if view and signed.startswith(f"{signature}\n{crc32(view)}\n") else None


def finished_json(db: sqlite3.Connection) -> Iterator[tuple[str, str, str, bytes]]:
    """Session, signature, rank and JSON, of the rows that are whole."""
    query = "SELECT session, CAST(signature AS TEXT), CAST(rank AS TEXT), CAST(json AS BLOB) FROM finished_sessions"
    for session, signed, rank, json in db.execute(query):
        if json and signed.endswith(f"\n{crc32(json, crc32(rank.encode()))}"):
            yield session, signed.partition("\n")[0], rank, json


def save_finished(db: sqlite3.Connection, rows: Iterable[tuple[str, str, str, bytes, bytes]]) -> None:
    """The signature is stored with a checksum of the view and one of the JSON, a line each."""
    db.executemany(
        "REPLACE INTO finished_sessions VALUES (?, ?, ?, ?, ?)",
        (
            (session, f"{signature}\n{crc32(view)}\n{crc32(json, crc32(rank.encode()))}", rank, json, view)
            for session, signature, rank, json, view in rows
        ),
    )


def remembered(db: sqlite3.Connection, session: str) -> Remembered:
    query = """SELECT iif(typeof(name) = 'text', name, ''), iif(typeof(cap) = 'integer', cap, NULL)
        FROM remembered WHERE session = ?"""
    return Remembered(*db.execute(query, (session,)).fetchone() or ())


def remember(db: sqlite3.Connection, session: str, facts: Remembered) -> None:
    db.execute("REPLACE INTO remembered VALUES (?, ?, ?)", (session, *facts))


def sightings(db: sqlite3.Connection, observer: str) -> dict[str, Sighting]:
    return _notes(db, _SIGHTING + observer, Sighting)


def save_sighting(db: sqlite3.Connection, session: str, observer: str, sighting: Sighting | None) -> None:
    _save_note(db, session + _SIGHTING + observer, sighting)


def whereabouts(db: sqlite3.Connection, observer: str) -> dict[str, Elsewhere]:
    return _notes(db, _WHEREABOUTS + observer, Elsewhere)


def save_whereabouts(db: sqlite3.Connection, session: str, observer: str, elsewhere: Elsewhere | None) -> None:
    _save_note(db, session + _WHEREABOUTS + observer, elsewhere)


def _notes(db: sqlite3.Connection, suffix: str, kind: type[T]) -> dict[str, T]:
    """Those that are whole, by session."""
    found = {}
    query = "SELECT CAST(session AS TEXT), CAST(name AS BLOB) FROM remembered WHERE session LIKE ?"
    for key, stored in db.execute(query, (f"%{suffix}",)):
        with suppress(DecodeError, UnicodeError):
            found[key.removesuffix(suffix)] = decode(stored, type=kind)
    return found


def _save_note(db: sqlite3.Connection, key: str, note: Struct | None) -> None:
    if note is None:
        db.execute("DELETE FROM remembered WHERE session = ?", (key,))
    else:
        remember(db, key, Remembered(encode(note).decode()))
