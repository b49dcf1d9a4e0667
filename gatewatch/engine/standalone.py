"""Reads a file of any known format, and touches no state."""

import os
import sys
from collections.abc import Iterator
from pathlib import Path

from gatewatch.collectors.base import Parser
from gatewatch.collectors.formats import format_of
from gatewatch.collectors.tail import Cursor, Tail
from gatewatch.engine.reading import WRONG_SHAPE
from gatewatch.events import Event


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
