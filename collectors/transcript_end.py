"""Reads a file of any known format, and touches no state."""

import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from gatewatch.collectors.base import Parser
from gatewatch.collectors.formats import format_of
from gatewatch.collectors.tail import Cursor, Tail
from gatewatch.engine.transcripts.reading import WRONG_SHAPE
from gatewatch.events import Event, Thread

_HEAD = 1 << 16
_LATEST_BYTES = 4 << 20


def events_of(tail: Tail, parser: Parser, budget: int = sys.maxsize) -> Iterator[Event]:
    events: list[Event] = []
    for record in tail.records(budget):
        try:
            parser.feed(record, events)
        except WRONG_SHAPE:
            tail.cursor.damaged += 1
        yield from events
        events.clear()


def read_file(path: Path | str) -> Iterator[Event]:
    path = os.fspath(path)
    parser = format_of(path).parser(path, None)
    with Tail(path, Cursor()) as tail:
        yield from events_of(tail, parser)


def events_near_end(path: str, size: int, start: int = 0) -> Iterator[Event]:
    """Those of the last `size` bytes, and from `start` on, after the `Thread` that says whose they are."""
    parser, start = format_of(path).parser(path, None), max(start, os.path.getsize(path) - size)
    with Tail(path, Cursor()) as tail:
        if start > _HEAD:
            yield from (event for event in events_of(tail, parser, _HEAD) if isinstance(event, Thread))
            tail.skip_to(start)
        yield from events_of(tail, parser)


def latest_events(path: str, session: str, subagent: str | None, start: int = 0) -> list[Event]:
    """One thread's, from near the end of its file; none if that cannot be read."""
    found, wanted = list[Event](), False
    with suppress(OSError):
        for event in events_near_end(path, _LATEST_BYTES, start):
            if isinstance(event, Thread):
                wanted = (event.session, event.subagent) == (session, subagent)
            elif wanted:
                found.append(event)
    return found
