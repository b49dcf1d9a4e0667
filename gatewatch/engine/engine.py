"""The one engine behind the dashboard, the command line and `watch`."""

import sqlite3
import threading
import time
from collections.abc import Callable, Collection, Iterator
from typing import TypeVar

from gatewatch.collectors.base import Collector
from gatewatch.config import Config
from gatewatch.engine.chains import Chains
from gatewatch.engine.extension import Extension
from gatewatch.engine.pipeline import Pipeline, Urgency
from gatewatch.engine.sessions import Listed, merged
from gatewatch.engine.sources import Sources
from gatewatch.engine.totals import Totals
from gatewatch.engine.unregistered import DOUBT
from gatewatch.model.session import Session
from gatewatch.model.snapshot import Notice, Snapshot
from gatewatch.paths import Paths
from gatewatch.store import database

T = TypeVar("T")

_CPU_SAMPLE_SPAN = 0.3
_DOUBT_POLL = 0.1
_CLOCK_JUMP = 30.0
_CATCH_UP = 3.0


class Engine:
    """Used by one thread at a time, except for `wake`."""

    def __init__(
        self,
        paths: Paths,
        config: Config,
        extensions: Callable[[sqlite3.Connection], list[Extension]] = lambda db: [],
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.paths, self.config = paths, config
        self.everything = False
        """Whether `follow` includes sessions that are neither live nor recent."""
        self._make_extensions, self._clock = extensions, clock
        self._sources = Sources(paths, config)
        self._chains = Chains(config, str(paths.home))
        self._woken = threading.Event()
        self._asked = self._to_the_end = False
        self._skew = clock() - time.monotonic()
        self._totals = Totals()
        self.db = database.connect(paths.database)
        self._attached: tuple[Pipeline, list[Extension]] | None = None

    @property
    def collectors(self) -> list[Collector]:
        return self._sources.collectors

    def refresh(self, everything: bool = False) -> Snapshot:
        """Read all that is new, however long that takes."""
        self._read_to_the_end()
        return self._surviving(lambda: self._snapshot(everything, once=True))

    def refresh_as_json(self, everything: bool) -> tuple[Snapshot, list[bytes]]:
        """The sessions as `status --json` has them, and a snapshot of the live and recent ones."""
        snapshot = self.refresh()

        def encode() -> list[bytes]:
            pipeline = self._pipeline()
            return pipeline.sessions.as_json(pipeline.presences, snapshot.sessions, snapshot.time, everything)

        return snapshot, self._surviving(encode)

    def follow(self, stop: threading.Event) -> Iterator[Snapshot]:
        """A snapshot at once after a refusal or a change of state, and otherwise at the `Pace`."""
        from gatewatch.engine.file_events import FileEvents
        from gatewatch.engine.pace import Pace

        file_events, pace = FileEvents(self._woken.set), Pace()
        try:
            while not stop.is_set():
                self._woken.clear()
                asked, self._asked = self._asked, False
                changed, missed = file_events.take()
                rescan = pace.begin(missed, polling=bool(file_events.failure))
                news = self._advance(None if rescan else changed, to_the_end=False)
                if pace.snapshot_due(Urgency.URGENT if asked else news):
                    snapshot = self._surviving(lambda: self._snapshot(self.everything, once=False))
                    if file_events.failure:
                        text = f"File events are not available ({file_events.failure}), so gatewatch is polling."
                        snapshot.notices.append(Notice(text))
                    pace.shown(counting_down=bool(snapshot.grants))
                    yield snapshot
                    file_events.watch(self._sources.roots())
                if not self._pipeline().behind and not stop.wait(pace.shortest_wait()):
                    self._woken.wait(pace.longest_wait())
        finally:
            file_events.close()

    def reconfigure(self, paths: Paths, config: Config) -> None:
        """Go on under another config. It catches up first, so that no session or finding seems to come and go."""
        self.save()
        self.paths, self.config, self._chains.config = paths, config, config
        self._sources = Sources(paths, config, self._sources.standard_input)
        deadline = time.monotonic() + _CATCH_UP
        self._advance(None, to_the_end=False)
        while self._pipeline().behind and time.monotonic() < deadline:
            self._advance((), to_the_end=False)
        self._sample_again(to_the_end=False)
        self.wake()

    def wake(self) -> None:
        self._asked = True
        self._woken.set()

    def save(self) -> None:
        """Write what has been read, and keep none of it in memory."""
        try:
            self._detach(save=True)
        except sqlite3.Error as error:
            if not database.is_fault(error):
                raise

    def close(self) -> None:
        try:
            self.save()
        finally:
            self._sources.close()
            self.db.close()

    def _read_to_the_end(self) -> None:
        if self._sources.standard_input:
            self._sources.standard_input.wait()
        self._advance(None, to_the_end=True)
        # Whether a transcript still grows takes a moment to see.
        deadline = time.monotonic() + DOUBT
        while self._pipeline().unregistered.in_doubt and time.monotonic() < deadline:
            time.sleep(_DOUBT_POLL)
            self._advance((), to_the_end=True)
        self._sample_again(to_the_end=True)

    def _sample_again(self, to_the_end: bool) -> None:
        if any(map(self._may_be_stalled, self._surviving(lambda: self._sessions(False)).changing)):
            # Whether a child uses the CPU takes two samples.
            time.sleep(_CPU_SAMPLE_SPAN)
            self._advance((), to_the_end)

    def _may_be_stalled(self, session: Session) -> bool:
        quiet = session.state == "working" and self._clock() - session.last_activity >= self.config.detect.stalled_after
        return quiet and session.process is not None and session.process.cpu is None and bool(session.process.children)

    def _advance(self, changed: Collection[str] | None, to_the_end: bool) -> Urgency:
        if database.outdated(self.db):
            self._reopen(None)
        self._to_the_end = to_the_end
        # The monotonic clock stands still during sleep, and is never set.
        skew, self._skew = self._skew, self._clock() - time.monotonic()
        if abs(self._skew - skew) > _CLOCK_JUMP:
            self._surviving(lambda: self._pipeline().sessions.clock_jumped(self._clock()))
        return self._surviving(lambda: self._pipeline().advance(self._clock(), changed, to_the_end))

    def _sessions(self, everything: bool, following: bool = False) -> Listed:
        pipeline = self._pipeline()
        return pipeline.sessions.current(pipeline.presences, self._clock(), everything, following)

    def _snapshot(self, everything: bool, once: bool) -> Snapshot:
        pipeline = self._pipeline()
        changing, old, older = self._sessions(everything, following=not once)
        changing = self._chains.mark(changing, pipeline.presences, self._clock())
        sessions = merged(old, changing)
        pipeline.finish()
        self._totals.update(sessions, changing, old)
        snapshot = Snapshot(self._clock(), sessions, older, self._totals.gates, list(self._totals.incidents))
        snapshot.searched = self._sources.searched
        snapshot.notices += map(Notice, database.notices(self.db))
        snapshot.notices += self._sources.other_folders.notices({each.id for each in changing if each.alive})
        pipeline.report(snapshot)
        for extension in self._attached[1] if self._attached else ():
            extension.enrich(snapshot, once)
        return snapshot

    def _pipeline(self) -> Pipeline:
        if self._attached is None:
            pipeline = Pipeline(self.db, self._sources, self.config, str(self.paths.data_dir), self.wake)
            self._attached = (pipeline, self._make_extensions(self.db))
        return self._attached[0]

    def _surviving(self, step: Callable[[], T], faults_left: int = 2) -> T:
        """A damaged database is rebuilt, and one that cannot be written gives way to memory."""

        def from_the_start() -> T:
            self._pipeline().advance(self._clock(), None, self._to_the_end)
            return step()

        try:
            return step()
        except sqlite3.Error as fault:
            if not (faults_left and database.is_fault(fault)):
                raise
            self._reopen(fault)
        return self._surviving(from_the_start, faults_left - 1)

    def _reopen(self, error: sqlite3.Error | None) -> None:
        self._detach(save=False)
        self.db = database.reopen(self.db, self.paths.database, error)

    def _detach(self, save: bool) -> None:
        attached, self._attached = self._attached, None
        if attached:
            for extension in attached[1]:
                extension.close()
            attached[0].close(save)
