"""Packs the history once much of it is loose, as after a first reading, so that no ranking has to."""

import sqlite3

from gatewatch import __version__
from gatewatch.model.snapshot import Snapshot

_EVERY = 600
_MOST_LOOSE = 10_000
_LOOSE = """SELECT (SELECT count(*) FROM refusals) - total(refusals) FROM refusal_packs
    WHERE grouping = 'gate' AND version = ?"""


class Packing:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db
        self._counted = float("-inf")
        self._due = False

    def enrich(self, snapshot: Snapshot, once: bool) -> None:
        if snapshot.progress:
            self._counted = float("-inf")
            return
        if once or abs(snapshot.time - self._counted) >= _EVERY:
            self._counted = snapshot.time
            self._due = self._db.execute(_LOOSE, (__version__,)).fetchone()[0] > _MOST_LOOSE
        if self._due:
            from gatewatch.history import packs

            # One pack a pass does not hold up the screen.
            self._due = packs.fill(self._db) if once else packs.fill(self._db, most=1)

    def close(self) -> None:
        """The connection is the engine's."""
