"""Brings a database's schema up to date. The scripts `schema/NNN_topic.sql` take it to version NNN."""

import os
import sqlite3
from pathlib import Path

SCHEMA = Path(__file__).with_name("schema")


class NewerSchemaError(Exception):
    """The database is from a later gatewatch."""


def is_current(db: sqlite3.Connection) -> bool:
    found, latest = _version(db), _scripts()[-1][0]
    if found > latest:
        raise NewerSchemaError(f"schema {found}; this one knows {latest}")
    return found == latest


def migrate(db: sqlite3.Connection) -> None:
    """All or nothing. The caller keeps other processes from migrating at the same time."""
    if is_current(db):
        return
    found = _version(db)
    due = [(number, name) for number, name in _scripts() if number > found]
    text = "\n".join((SCHEMA / name).read_text(encoding="utf-8") for _, name in due)
    try:
        db.executescript(f"BEGIN IMMEDIATE;\n{text}\nPRAGMA user_version = {due[-1][0]}; COMMIT;")
    finally:
        if db.in_transaction:
            db.execute("ROLLBACK")


def _version(db: sqlite3.Connection) -> int:
    return int(db.execute("PRAGMA user_version").fetchone()[0])


def _scripts() -> list[tuple[int, str]]:
    return sorted((int(name[:3]), name) for name in os.listdir(SCHEMA) if name.endswith(".sql") and name[:3].isdigit())
