"""Opens the state database and brings its schema up to date."""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from gatewatch.paths import private_dir

_SCHEMA = Path(__file__).with_name("schema")


def connect(path: Path) -> sqlite3.Connection:
    """A connection in autocommit mode. Use it from one thread at a time."""
    private_dir(path.parent)
    os.close(os.open(path, os.O_CREAT | os.O_RDWR, 0o600))
    db = sqlite3.connect(path, timeout=10, isolation_level=None, check_same_thread=False)
    db.execute("PRAGMA journal_mode = WAL")
    db.execute("PRAGMA synchronous = NORMAL")
    if db.execute("PRAGMA user_version").fetchone()[0] == 0:
        scripts = "".join(script.read_text() for script in sorted(_SCHEMA.glob("001_*.sql")))
        db.executescript(f"BEGIN IMMEDIATE; {scripts} PRAGMA user_version = 1; COMMIT;")
    return db


@contextmanager
def transaction(db: sqlite3.Connection) -> Iterator[None]:
    db.execute("BEGIN IMMEDIATE")
    try:
        yield
        db.execute("COMMIT")
    finally:
        if db.in_transaction:
            db.execute("ROLLBACK")
