"""What watchers share so that none repeats another: the database, and locks that die with their holder."""

import contextlib
import fcntl
import hashlib
import os
import sqlite3
import threading
from collections.abc import Callable, Iterator
from typing import TypeVar

from gatewatch.overnight.log import Log
from gatewatch.paths import Paths, private_dir
from gatewatch.store import alerts, database

Result = TypeVar("Result")


class SharedState:
    """One connection for all of a watcher's threads. It takes its rows along to a stand-in in memory, and back."""

    def __init__(self, paths: Paths, log: Log) -> None:
        self._paths, self._log = paths, log
        self._guard = threading.Lock()
        self._db = database.connect(paths.database)

    def read(self, query: Callable[[sqlite3.Connection], Result]) -> Result:
        with self._guard:
            if database.outdated(self._db):
                self._reopen(None)
            try:
                return query(self._db)
            except sqlite3.Error as error:
                if not database.is_fault(error):
                    raise
                self._reopen(error)
                return query(self._db)

    def write(self, change: Callable[[sqlite3.Connection], Result]) -> Result:
        def atomically(db: sqlite3.Connection) -> Result:
            with database.transaction(db):
                return change(db)

        return self.read(atomically)

    def _reopen(self, error: sqlite3.Error | None) -> None:
        rows = alerts.Rows([], [], [])
        with contextlib.suppress(sqlite3.Error):
            rows = alerts.export(self._db)
        self._db = database.reopen(self._db, self._paths.database, error)
        with contextlib.suppress(sqlite3.Error), database.transaction(self._db):
            alerts.merge(self._db, rows)
        for notice in database.notices(self._db):
            self._log("notice", notice, level="warning")

    @contextlib.contextmanager
    def turn_at(self, job: str) -> Iterator[bool]:
        """Whether this process has the job to itself. Where no lock can be made, it has."""
        descriptor, mine, name = None, True, hashlib.sha256(job.encode()).hexdigest()[:16]
        try:
            descriptor = os.open(private_dir(self._paths.state_dir / "locks") / name, os.O_CREAT | os.O_RDWR, 0o600)
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError as error:
            mine = not isinstance(error, BlockingIOError)
        try:
            yield mine
        finally:
            if descriptor is not None:
                os.close(descriptor)
