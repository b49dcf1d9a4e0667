"""What watchers share so that none repeats another: the database, and locks that die with their holder."""

import contextlib
import hashlib
import sqlite3
import threading
from collections.abc import Callable, Iterator
from typing import TypeVar

from gatewatch.paths import Paths
from gatewatch.store import alerts, database
from gatewatch.system.event_log import Log
from gatewatch.system.files import Busy, locked, private_dir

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
        mine, name = True, hashlib.sha256(job.encode()).hexdigest()[:16]
        with contextlib.ExitStack() as held:
            try:
                (lock := private_dir(self._paths.state_dir / "locks") / name).touch(0o600)
                held.enter_context(locked(lock, patience=0))
            except OSError as error:
                mine = not isinstance(error, Busy)
            yield mine
