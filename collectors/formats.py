"""Tells a file's format from its first records."""

from itertools import islice

from gatewatch.collectors.base import Format
from gatewatch.collectors.claude.formats import HeadlessFormat, TranscriptFormat
from gatewatch.collectors.codex.rollout import RolloutFormat
from gatewatch.collectors.tail import Cursor, Tail

_BY_TELLING_KEY: dict[str, Format] = {
    "sessionId": TranscriptFormat(),
    "payload": RolloutFormat(),
    "session_id": HeadlessFormat(),
}


def format_of(path: str) -> Format:
    with Tail(path, Cursor()) as tail:
        keys = {key for record in islice(tail.records(1 << 20), 50) for key in record}
    return next((found for key, found in _BY_TELLING_KEY.items() if key in keys), TranscriptFormat())
