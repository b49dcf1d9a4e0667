"""Builds a new database from what remains of a damaged one, and sets the old one aside."""

import contextlib
import os
import sqlite3
import time
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

from gatewatch.store import search_index
from gatewatch.store.migrations import migrate
from gatewatch.store.page_recovery import Value, carve
from gatewatch.text import plural

# Derived from the transcripts and logs. Without them every file is read again, which restores the rows that were lost.
_DERIVED = (
    "files", "file_states", "file_checksums", "finished_sessions", "log_files", "log_tallies", "log_blocks",
    "refusal_facets", "refusal_packs", "unmasked",
)  # fmt: skip
_TYPES: dict[str, tuple[type, ...]] = {"INTEGER": (int,), "REAL": (int, float), "TEXT": (str,)}


class _Column(NamedTuple):
    name: str
    type: str
    required: bool
    is_rowid: bool


class _Table(NamedTuple):
    name: str
    columns: list[_Column]
    has_rowid: bool

    def fits(self, row: Sequence[Value]) -> bool:
        return len(row) == len(self.columns) and all(
            not column.required if value is None else isinstance(value, _TYPES.get(column.type, object))
            for column, value in zip(self.columns, row, strict=True)
        )

    def with_rowid(self, rowid: int, values: list[Value]) -> list[Value]:
        """On disk, a column that is the rowid holds NULL."""
        if len(values) != len(self.columns):
            return []
        row = [rowid if column.is_rowid else value for column, value in zip(self.columns, values, strict=True)]
        clash = any(column.is_rowid and value is not None for column, value in zip(self.columns, values, strict=True))
        return [] if clash else row

    @property
    def insert(self) -> str:
        return f'INSERT OR IGNORE INTO "{self.name}" VALUES ({", ".join("?" * len(self.columns))})'


def is_sound(path: Path) -> bool:
    try:
        with contextlib.closing(sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", timeout=30, uri=True)) as db:
            db.execute("INSERT INTO refusal_search (refusal_search) VALUES ('integrity-check')")
            search_index.check(db)
            return bool(db.execute("PRAGMA integrity_check(1)").fetchone()[0] == "ok")
    except sqlite3.Error as error:
        if getattr(error, "sqlite_errorcode", sqlite3.SQLITE_ERROR) & 0xFF in (
            sqlite3.SQLITE_CORRUPT,
            sqlite3.SQLITE_NOTADB,
            sqlite3.SQLITE_ERROR,
        ):
            return False
        raise


def rebuild(path: Path) -> None:
    """The damaged file stays where it is until its successor is complete, so a crash here loses nothing."""
    fresh, aside = Path(f"{path}.new"), _free_name(path)
    _discard(fresh)
    os.close(os.open(fresh, os.O_CREAT | os.O_EXCL, 0o600))
    try:
        with contextlib.closing(sqlite3.connect(fresh, isolation_level=None)) as db:
            migrate(db)
            db.execute("BEGIN")
            _fill(db, path)
            kept = plural(db.execute("SELECT count(*) FROM refusals").fetchone()[0], "refusal")
            notice = (
                f"The database was damaged, and is set aside as {aside}. A new one was built from what remained "
                f"({kept}), and from the transcripts that still exist."
            )
            db.execute("INSERT INTO recoveries VALUES (?, ?)", (time.time(), notice))
            db.execute("COMMIT")
            db.execute("PRAGMA journal_mode = WAL")
        for suffix in ("", "-wal", "-shm"):
            with contextlib.suppress(FileNotFoundError):
                os.rename(f"{path}{suffix}", f"{aside}{suffix}")
        os.rename(fresh, path)
    finally:
        _discard(fresh)


def set_aside(path: Path) -> list[Path]:
    """The damaged databases that have been kept."""
    return sorted(
        found for found in path.parent.glob(f"{path.name}.damaged-*") if found.name[-4:] not in ("-wal", "-shm")
    )


def _fill(db: sqlite3.Connection, damaged: Path) -> None:
    tables = list(_tables(db))
    broken = [table for table in tables if table.name not in _DERIVED and not _copy(db, damaged, table)]
    if broken:
        for rowid, values in carve(damaged):
            rows = [(table, table.with_rowid(rowid, values)) for table in tables if table.has_rowid]
            homes = [(table, row) for table, row in rows if table.fits(row)]
            if len(homes) == 1 and homes[0][0] in broken:
                db.execute(homes[0][0].insert, homes[0][1])
    db.execute("DELETE FROM refusals WHERE abs(time - seq / ? / 1000.0) > 86400", (search_index.SLOTS,))
    search_index.rebuild(db)


def _copy(db: sqlite3.Connection, damaged: Path, table: _Table) -> bool:
    """Copy rows until one cannot be read. True if that was all of them."""
    names = ", ".join(f"[{column.name}]" for column in table.columns)
    with contextlib.closing(sqlite3.connect(":memory:", uri=True)) as source:
        rows = _read(source, damaged, f"SELECT {names} FROM old.[{table.name}] NOT INDEXED")
        whole = True
        for row in rows:
            if row is not None and table.fits(row):
                db.execute(table.insert, row)
            else:
                whole = False
    return whole


def _read(source: sqlite3.Connection, damaged: Path, query: str) -> Iterator[Sequence[Value] | None]:
    """None stands for the rows that could not be read."""
    try:
        source.execute("PRAGMA writable_schema = ON")  # Lets a truncated file be opened.
        source.execute("ATTACH ? AS old", (f"{damaged.absolute().as_uri()}?mode=ro",))
        yield from source.execute(query)
    except (sqlite3.Error, UnicodeError):
        yield None


def _tables(db: sqlite3.Connection) -> Iterator[_Table]:
    query = "SELECT name, sql FROM sqlite_master WHERE type = 'table' AND name NOT GLOB 'refusal_search*'"
    for name, sql in db.execute(query + " AND name NOT GLOB 'sqlite_*'").fetchall():
        has_rowid = "WITHOUT ROWID" not in sql.upper()
        described = db.execute('SELECT name, upper(type), "notnull", pk FROM pragma_table_info(?)', (name,)).fetchall()
        one_key = has_rowid and sum(bool(row[3]) for row in described) == 1
        columns = [
            _Column(column, kind, bool(required), one_key and bool(key) and kind == "INTEGER")
            for column, kind, required, key in described
        ]
        yield _Table(name, columns, has_rowid)


def _free_name(path: Path) -> Path:
    stem = f"{path}.damaged-{time.strftime('%Y%m%d-%H%M%S')}"
    names = (Path(f"{stem}.{number}" if number else stem) for number in count())
    return next(name for name in names if not name.exists())


def _discard(unfinished: Path) -> None:
    for suffix in ("", "-journal", "-wal", "-shm"):
        Path(f"{unfinished}{suffix}").unlink(missing_ok=True)
