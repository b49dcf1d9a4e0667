"""Takes refusals out of the history, the search index and the file itself."""

import sqlite3

from gatewatch.store import history, search_index
from gatewatch.store.database import transaction

_BATCH = 5000


def erase(db: sqlite3.Connection, ids: list[str]) -> None:
    # In batches, so that other processes get their turn to write.
    for start in range(0, len(ids), _BATCH):
        with transaction(db):
            history.banish(db, ids[start : start + _BATCH])
    with transaction(db):
        search_index.drop_remains(db)


def compact(db: sqlite3.Connection) -> bool:
    """Rewrite the file and empty its log. False if another process's read kept old pages in the log."""
    db.execute("VACUUM")
    return not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
