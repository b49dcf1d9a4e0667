"""Tells each snapshot which sessions the operator has snoozed or dismissed, and when gates were held open."""

import sqlite3

from gatewatch.model.snapshot import Snapshot
from gatewatch.paths import Paths
from gatewatch.store import alerts, bypass_windows, dismissals
from gatewatch.system.files import Stamp, stamp

_DAY = 86400


class SetAside:
    def __init__(self, paths: Paths, db: sqlite3.Connection) -> None:
        self._paths, self._db = paths, db
        self._version: Stamp = None
        self._marks: dict[str, float] = {}

    def enrich(self, snapshot: Snapshot, once: bool) -> None:
        snapshot.snoozed = alerts.snoozed_until(self._db, snapshot.time)
        snapshot.bypass_windows = bypass_windows.ended_since(self._db, snapshot.time - _DAY)
        if (version := stamp(dismissals.file_of(self._paths))) != self._version:
            self._version, self._marks = version, dismissals.read(self._paths)
        snapshot.dismissed = [
            session.id
            for session in (snapshot.sessions if self._marks else ())
            if not session.alive and self._marks.get(session.id) == dismissals.mark_of(session)
        ]

    def close(self) -> None:
        """The connection is the engine's."""
