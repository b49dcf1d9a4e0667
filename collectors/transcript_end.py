"""Reads a transcript of any known format, or just its end, and touches no state."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress

from gatewatch.collectors.base import WRONG_SHAPE, Parser, Record
from gatewatch.collectors.formats import format_of
from gatewatch.collectors.records import records
from gatewatch.collectors.tail import Cursor, Tail
from gatewatch.events import Event, Thread

_HEAD = 1 << 16
_WINDOW = 4 << 20


def events_of(found: Iterable[Record], parser: Parser, cursor: Cursor | None = None) -> Iterator[Event]:
    """`cursor` counts the records that have a wrongly typed field."""
    for record in found:
        events: list[Event] = []
        try:
            parser.feed(record, events)
        except WRONG_SHAPE:
            if cursor:
                cursor.damaged += 1
        yield from events


class TranscriptEnd:
    """Each `read` gives what is new, from no further back than `window` bytes, after the `Thread` that it is of."""

    def __init__(self, path: str, format_name: str = "", window: int = _WINDOW) -> None:
        self.cursor = Cursor()
        self.continues = False
        """Whether the latest read went on from where the one before it stopped."""
        self._path, self._format_name, self._window = path, format_name, window
        self._parser: Parser | None = None

    def read(self, start: int = 0) -> Iterator[Event]:
        with Tail(self._path, self.cursor) as tail:
            self.cursor, start = tail.cursor, max(start, os.path.getsize(self._path) - self._window)
            self.continues = 0 < self.cursor.offset >= start
            if self._parser is None or not self.cursor.offset:
                self._parser = format_of(self._path, self._format_name).parser(self._path, None)
            if start > _HEAD:
                head = events_of(tail.records(0 if self.cursor.offset else _HEAD), self._parser)
                yield from (event for event in head if isinstance(event, Thread))
                tail.skip_to(start)
            yield from events_of(tail.records(sys.maxsize), self._parser, self.cursor)


def latest_events(path: str, format_name: str, session: str, subagent: str | None, start: int = 0) -> list[Event]:
    """One thread's; none if its file cannot be read."""
    found, wanted = list[Event](), False
    with suppress(OSError):
        for event in TranscriptEnd(path, format_name).read(start):
            if isinstance(event, Thread):
                wanted = (event.session, event.subagent) == (session, subagent)
            elif wanted:
                found.append(event)
    return found


def records_with(path: str, wanted: str) -> Iterator[Record]:
    """The latest records that hold this text, newest first."""
    lines, sought = list[bytes](), wanted.encode(errors="replace")
    with suppress(OSError), Tail(path, Cursor()) as tail:
        tail.skip_to(os.path.getsize(path) - _WINDOW)
        lines = [line for batch in tail.batches(sys.maxsize) for line in batch if sought in line]
    return (record for line in reversed(lines) for record in records(line))
