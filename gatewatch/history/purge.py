"""Takes refusals out of the history, the search index and the file itself."""

import sqlite3
import time
from typing import NamedTuple

from gatewatch.history.filters import matching
from gatewatch.model.history import Filter
from gatewatch.store import history, hook_runs, identities, index, search_index, trials
from gatewatch.store.database import transaction

_BATCH = 5000


class Doomed(NamedTuple):
    id: str
    session: str
    time: float


def doomed(db: sqlite3.Connection, wanted: Filter) -> list[Doomed]:
    """Oldest first."""
    matches, parameters = matching(db, wanted)
    query = f"SELECT id, session, time FROM refusals WHERE seq IN ({matches}) ORDER BY seq"
    return [Doomed(*row) for row in db.execute(query, parameters)]


def erase(db: sqlite3.Connection, ids: list[str]) -> None:
    # In batches, so that other processes get their turn to write.
    for start in range(0, len(ids), _BATCH):
        with transaction(db):
            batch, query = ids[start : start + _BATCH], "SELECT session FROM refusals WHERE id = ?"
            sessions = {session for one in batch for (session,) in db.execute(query, (one,))}
            history.banish(db, batch)
            identities.prune(db, sessions)
    with transaction(db):
        search_index.drop_remains(db)


def drop_summaries(db: sqlite3.Connection, sessions: set[str]) -> None:
    """What `status` keeps about a session quotes its latest refusals."""
    with transaction(db):
        files = db.execute("SELECT key, sessions FROM files").fetchall()
        index.forget_files(db, [key for key, held in files if not sessions.isdisjoint(held.splitlines())], ())
        for session in sessions:
            db.execute("DELETE FROM finished_sessions WHERE session = ?", (session,))
            trials.forget(db, session)
            hook_runs.blank_messages(db, session, hook_runs.next_revision(db, time.time()))


def compact(db: sqlite3.Connection) -> bool:
    """Rewrite the file and empty its log. False if another process's read kept old pages in the log."""
    db.execute("VACUUM")
    return not db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
