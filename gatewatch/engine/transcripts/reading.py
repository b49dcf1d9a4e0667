"""Reads one transcript into its trackers. The engine and its worker processes both run this."""

from collections.abc import Iterator

import msgspec
from msgspec import Struct, field

from gatewatch.collectors.base import WRONG_SHAPE, Format, Parser, Skim
from gatewatch.collectors.tail import Cursor, Tail
from gatewatch.config.detection import RetryConfig
from gatewatch.detect.tracker import HANDLERS, Tracker
from gatewatch.events import Event, Thread
from gatewatch.model.refusal import HistoryRows


class Progress(Struct):
    cursor: Cursor = field(default_factory=Cursor)
    trackers: list[Tracker] = []
    current: int = 0


class Source(Struct, frozen=True):
    path: str
    format: Format
    agent: str
    retry: RetryConfig


_decode = msgspec.msgpack.Decoder(Progress).decode
_encode = msgspec.msgpack.Encoder().encode


def _skim_nothing(parser: Parser, lines: Iterator[bytes], out: list[Event]) -> bytes | None:
    return next(lines, None)


class Reading:
    def __init__(self, source: Source, saved: tuple[bytes, bytes] | None) -> None:
        self.source = source
        self.history_rows = HistoryRows()
        self.restarted = False
        self._parser: Parser | None = None
        try:
            self.progress, self._saved_parser = (_decode(saved[0]), saved[1]) if saved else (Progress(), b"")
        except msgspec.DecodeError:
            self._restart()

    def advance(self, budget: int) -> bool:
        """Read about `budget` more bytes, and say whether that reached the end."""
        if self._parser is None and self._saved_parser:
            try:
                self._parser = self.source.format.parser(self.source.path, self._saved_parser)
            except msgspec.DecodeError:
                self._restart()
        with Tail(self.source.path, self.progress.cursor) as tail:
            if tail.restarted:
                self._restart()
                self.progress.cursor = tail.cursor
            if self._parser is None:
                self._parser = self.source.format.parser(self.source.path, None)
            try:
                self._fold(tail, self._parser, budget)
            finally:
                for tracker in self.progress.trackers:
                    tracker.seal(self.source.retry)
                    self.history_rows.extend(tracker.episodes.drain())
        return tail.exhausted

    def save(self) -> tuple[bytes, bytes]:
        return _encode(self.progress), _encode(self._parser) if self._parser else self._saved_parser

    def _restart(self) -> None:
        self.progress, self._parser, self._saved_parser, self.restarted = Progress(), None, b"", True

    def _fold(self, tail: Tail, parser: Parser, budget: int) -> None:
        skim: Skim = getattr(self.source.format, "skim", _skim_nothing)
        events: list[Event] = []
        for batch in tail.batches(budget):
            lines = iter(batch)
            while (line := skim(parser, lines, events)) is not None:
                for record in tail.records_on(line):
                    try:
                        parser.feed(record, events)
                    except WRONG_SHAPE:
                        tail.cursor.damaged += 1
                    self._track(events)
            self._track(events)

    def _track(self, events: list[Event]) -> None:
        progress = self.progress
        tracker = progress.trackers[progress.current] if progress.trackers else None
        for event in events:
            if isinstance(event, Thread):
                tracker = self._enter(event)
            elif tracker:
                # `Tracker.feed`, spelled out, since this is the hottest loop.
                if event.time > tracker.last_time:
                    tracker.last_time = event.time
                HANDLERS[type(event)](tracker, event)
        events.clear()

    def _enter(self, thread: Thread) -> Tracker:
        trackers = self.progress.trackers
        known = (i for i, t in enumerate(trackers) if t.session == thread.session and t.subagent == thread.subagent)
        self.progress.current = index = next(known, len(trackers))
        if index == len(trackers):
            trackers.append(Tracker(thread.session, thread.subagent, self.source.agent, self.source.retry.window))
        trackers[index].describe(thread)
        return trackers[index]


class Job(Struct):
    key: str
    source: Source
    saved: tuple[bytes, bytes] | None
    budget: int


class Result(Struct):
    """A reading, in the form in which it is stored."""

    key: str
    saved: tuple[bytes, bytes]
    cursor: Cursor
    sessions: str
    last_time: float
    history_rows: HistoryRows
    restarted: bool
    exhausted: bool = False
    error: str = ""


def summary_of(progress: Progress) -> tuple[str, float]:
    sessions = dict.fromkeys(tracker.session for tracker in progress.trackers if tracker.session.isprintable())
    return "\n".join(sessions), max((tracker.last_time for tracker in progress.trackers), default=0.0)


def result_of(key: str, reading: Reading) -> Result:
    progress = reading.progress
    return Result(key, reading.save(), progress.cursor, *summary_of(progress), reading.history_rows, reading.restarted)


def run_job(job: Job) -> Result:
    reading, exhausted, error = Reading(job.source, job.saved), False, ""
    try:
        exhausted = reading.advance(job.budget)
    except OSError as failure:
        error = failure.strerror or str(failure)
    result = result_of(job.key, reading)
    result.exhausted, result.error = exhausted, error
    return result
