"""Follows what `test-gate` has settled, in any process, and the files that it was about."""

import sqlite3
from zlib import crc32

from msgspec.structs import replace

from gatewatch.model.trial import Settled
from gatewatch.store import trials
from gatewatch.system.files import stamp_at


class Trials:
    def __init__(self, db: sqlite3.Connection) -> None:
        self.revisions: dict[str, int] = {}
        """By session. It is the same in every process."""
        self._db = db
        self._rows: dict[str, bytes] = {}
        self._settled: dict[str, list[Settled]] = {}

    def changed_sessions(self) -> set[str]:
        if (rows := trials.rows(self._db)) != self._rows:
            self._rows, self._settled = rows, {session: trials.decode(row).settled for session, row in rows.items()}
        before = self.revisions
        self.revisions = {session: self._revision(session) for session, settled in self._settled.items() if settled}
        return {session for session, _ in before.items() ^ self.revisions.items()}

    def _revision(self, session: str) -> int:
        paths = {path for each in self._settled[session] for path in (each.source, *each.files)}
        return crc32(" ".join(map(stamp_at, sorted(paths))).encode(), crc32(self._rows[session]))

    def of(self, session: str) -> list[Settled]:
        return [
            replace(each, edited=any(stamp_at(path) != stamp for path, stamp in each.files.items()))
            for each in self._settled.get(session, ())
        ]
