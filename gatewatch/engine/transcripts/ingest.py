"""Reads pending transcripts, and stores each offset in one transaction with the refusals before it."""

import sqlite3
import time
from collections.abc import Callable, Collection
from typing import TYPE_CHECKING
from zlib import crc32

from msgspec.structs import replace

from gatewatch import __version__
from gatewatch.config.detection import RetryConfig
from gatewatch.detect.tracker import Tracker
from gatewatch.engine.transcripts.catalogue import Catalogue, File, named_after
from gatewatch.engine.transcripts.reading import Job, Reading, Result, Source, result_of, summary_of
from gatewatch.model.refusal import HistoryRows
from gatewatch.store import history, identities, index
from gatewatch.store.database import transaction
from gatewatch.store.index import FileRow

if TYPE_CHECKING:
    from gatewatch.engine.transcripts.workers import Workers

_SLICE = 2 << 20
"""Read here at one go, which takes a few hundredths of a second."""
_WORTH_WORKERS = 24 << 20
_BATCH = 16 << 20
_BATCH_FILES = 200
_CHECKPOINT_SECONDS = 10.0


def reading_rules(retry: RetryConfig) -> int:
    return crc32(repr((__version__, sorted(retry.patterns), retry.window)).encode())


class Ingest:
    def __init__(self, db: sqlite3.Connection, catalogue: Catalogue, retry: RetryConfig, wake: Callable[[], None]):
        self.refused_in: set[str] = set()
        """Sessions that have gained refusals. The hook logs take these."""
        self.loading: set[str] = set()
        """Keys of files that are only partly read."""
        self._db, self._catalogue, self._retry, self._wake = db, catalogue, retry, wake
        self._rules = reading_rules(retry)
        self._open: dict[str, Reading] = {}
        self._unsaved: set[str] = set()
        self._lost: set[str] = set()
        """Files whose stored state holds less than their row says."""
        self._saved_at = time.monotonic()
        self._workers: Workers | None = None
        self._with_workers: dict[str, str] = {}
        """The stamp of each file when it was handed out."""

    def read_all(self) -> None:
        while self._catalogue.pending:
            self.read_some((), wait=True)

    def read_some(self, live: Collection[str], wait: bool = False) -> None:
        """Live sessions first and the newest next, for about a tenth of a second."""
        pending = self._catalogue.pending
        self._collect(wait and len(self._with_workers) >= len(pending))
        free = [file for key, file in pending.items() if key not in self._with_workers]
        urgent = {file for file in free if self._is_live(file, live, few=len(free) < 200)} if live else set()
        # Live files keep their place in the queue, or the busiest would starve the others.
        free.sort(key=lambda file: (False, 0) if file in urgent else (True, -file.modified))
        in_bulk = self._workers is not None or sum(file.unread for file in free) > _WORTH_WORKERS
        deadline = time.monotonic() + 0.1
        for file in free:
            if in_bulk and (file.unread > _SLICE or not (file in urgent or file.row.key in self._open)):
                continue
            self._advance(file)
            if time.monotonic() > deadline:
                break
        self._checkpoint(force=False)
        if in_bulk:
            later = [f for f in free if f.row.key in pending and (f.unread > _SLICE or f not in urgent)]
            self._hand_out(later, wait)
        if self._workers and not self._workers.outstanding:
            self._workers.close()
            self._workers = None
        self.loading = set(pending)

    @property
    def waiting_for_workers(self) -> bool:
        return self._workers is not None

    def trackers(self, file: File) -> list[Tracker]:
        """If the stored state has turned out damaged or gone, the file is read again first."""
        reading, key = self._reading(file), file.row.key
        if key in self._lost and key not in self._with_workers:
            self._advance(file)
            while key in self._catalogue.pending:
                self._advance(file)
            self._checkpoint(force=True)
        self._lost.discard(key)
        return reading.progress.trackers

    def release(self, live: Collection[str]) -> None:
        """Keep in memory only what is likely to grow, and forget files that are gone."""
        files = self._catalogue.files
        idle = [
            k for k in self._open if k not in files or not any(s in live for s in files[k].row.sessions.split("\n"))
        ]
        self._checkpoint(force=not self._unsaved.isdisjoint(idle))
        for key in idle:
            del self._open[key]
        if vanished := [row for row in self._catalogue.vanished if row.key not in files]:
            sessions = {session for row in vanished for session in row.sessions.splitlines()}
            gone = [s for s in sessions if s not in self._catalogue.by_session and s not in live]
            with transaction(self._db):
                index.forget_files(self._db, [row.key for row in vanished], gone)
                identities.prune(self._db, gone)
        self._catalogue.vanished = []

    def drop(self, file: File) -> None:
        """Let go of a reading that was loaded only to be looked at."""
        if file.row.key not in self._unsaved:
            self._open.pop(file.row.key, None)

    def close(self, save: bool) -> None:
        if self._workers:
            self._workers.close()
        if save:
            self._checkpoint(force=True)

    def _is_live(self, file: File, live: Collection[str], few: bool) -> bool:
        if file.row.sessions:
            return file.row.sessions in live
        return named_after(file.path, live) or (few and file.unread < _SLICE)

    def _source(self, file: File) -> Source:
        return Source(file.path, file.collector.format, file.collector.agent, self._retry)

    def _reading(self, file: File) -> Reading:
        key = file.row.key
        if key not in self._open:
            self._open[key] = Reading(self._source(file), index.load_state(self._db, key, self._rules))
            if self._open[key].restarted or self._open[key].progress.cursor.offset < file.row.offset:
                self._lost.add(key)
                self._catalogue.update(file, replace(file.row, stamp=""))
        return self._open[key]

    def _advance(self, file: File) -> None:
        reading, stamp, error = self._reading(file), "", ""
        reading.source = self._source(file)
        try:
            stamp = file.stamp if reading.advance(_SLICE) else ""
        except OSError as failure:
            error = failure.strerror or str(failure)
        cursor, key = reading.progress.cursor, file.row.key
        counts = (cursor.offset, cursor.mark, cursor.damaged, cursor.oversized)
        self._catalogue.update(file, FileRow(key, self._rules, stamp, *counts, *summary_of(reading.progress)), error)
        self._unsaved.add(key)

    def _checkpoint(self, force: bool) -> None:
        """Refusals are stored at once. Other progress can wait, since losing it only means reading again."""
        force = force or time.monotonic() - self._saved_at > _CHECKPOINT_SECONDS
        keys = [key for key in self._unsaved if force or self._open[key].history_rows]
        if keys:
            files = self._catalogue.files
            self._store([(files[key].row, result_of(key, self._open[key])) for key in keys if key in files])
            for key in keys:
                self._open[key].history_rows, self._open[key].restarted = HistoryRows(), False
            self._unsaved.difference_update(keys)
        if force:
            self._saved_at = time.monotonic()

    def _store(self, readings: list[tuple[FileRow, Result]]) -> None:
        # One write for all, since the search index pays for each separate write.
        history_rows = HistoryRows()
        with transaction(self._db):
            for row, result in readings:
                self.refused_in.update(refusal.session for refusal in result.history_rows.refusals)
                if result.restarted or not index.is_ahead(self._db, row):
                    index.save_file(self._db, row, *result.saved)
                    history_rows.extend(result.history_rows)
            if history_rows:
                history.save(self._db, history_rows)

    def _hand_out(self, files: list[File], wait: bool) -> None:
        from gatewatch.engine.transcripts.workers import Workers

        if not files:
            return
        workers = self._workers = self._workers or Workers(self._wake)
        self._checkpoint(force=any(file.row.key in self._unsaved for file in files))
        batch: list[Job] = []
        size = 0
        for file in files:
            if workers.outstanding >= 2 * workers.size:
                self._collect(wait)
                if not wait:
                    return
            key = file.row.key
            self._open.pop(key, None)
            self._with_workers[key] = file.stamp
            saved = index.load_state(self._db, key, self._rules) if file.row.offset else None
            batch.append(Job(key, self._source(file), saved, 4 * _BATCH))
            size += file.unread
            if size >= _BATCH or len(batch) >= _BATCH_FILES or file is files[-1]:
                workers.submit(batch)
                batch, size = [], 0

    def _collect(self, wait: bool) -> None:
        while self._workers and self._workers.outstanding and (results := self._workers.take(wait)) is not None:
            wait = False
            files = self._catalogue.files
            stamps = {result.key: self._with_workers.pop(result.key) for result in results}
            readings = [(self._row(result, stamps[result.key]), result) for result in results if result.key in files]
            self._store(readings)
            for row, result in readings:
                self._open.pop(row.key, None)
                self._catalogue.update(files[row.key], row, result.error)

    def _row(self, result: Result, stamp: str) -> FileRow:
        cursor = result.cursor
        counts = (cursor.offset, cursor.mark, cursor.damaged, cursor.oversized)
        stamp = stamp if result.exhausted else ""
        return FileRow(result.key, self._rules, stamp, *counts, result.sessions, result.last_time)
