"""Removes refusals that are older than `[history] retention`."""

import sqlite3

from gatewatch.config import Config
from gatewatch.model.snapshot import Notice, Snapshot
from gatewatch.paths import Paths
from gatewatch.store.database import is_damage
from gatewatch.store.search_index import first_seq

_EVERY = 3600


class Retention:
    def __init__(self, paths: Paths, config: Config, db: sqlite3.Connection, read_only: bool) -> None:
        self._db = db
        self._keep = 0 if read_only else config.history.retention
        self._swept = float("-inf")

    def enrich(self, snapshot: Snapshot, once: bool) -> None:
        if not self._keep or (not once and (snapshot.progress or abs(snapshot.time - self._swept) < _EVERY)):
            return
        self._swept = snapshot.time
        old = self._db.execute("SELECT id FROM refusals WHERE seq < ?", (first_seq(snapshot.time - self._keep),))
        if ids := [refusal_id for (refusal_id,) in old]:
            from gatewatch.history.purge import erase

            try:
                erase(self._db, ids)
            except sqlite3.Error as error:
                if is_damage(error):
                    raise
                snapshot.notices.append(Notice(f"Expired refusals could not be removed ({error}); will try again."))

    def close(self) -> None:
        """The connection is the engine's."""
