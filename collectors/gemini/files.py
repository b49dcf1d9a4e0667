"""Where Gemini CLI keeps a project's sessions: `tmp/SLUG/chats/`, beside the project's path and its typed prompts."""

import glob
import os
import re
from bisect import bisect_left
from functools import lru_cache
from typing import NamedTuple

import orjson

from gatewatch.collectors.records import table_of, text_field
from gatewatch.system.files import Stamp, read_regular, stamp
from gatewatch.text import encodable
from gatewatch.times import parse_timestamp

_NAME = re.compile(r"session-(\d{4}-\d\d-\d\dT\d\d-\d\d)-(?:(\d{1,9})-)?(.{1,8})\.jsonl")


class Typed(NamedTuple):
    """A prompt or a slash command that a person sent in the TUI."""

    time: float
    text: str
    """Its start."""
    log: str
    """The session that its client began with, even after `/clear`."""


def parent_of(path: str) -> str:
    """The session that a subagent's file belongs to. Empty for a session's own."""
    folder = os.path.dirname(path)
    return os.path.basename(folder) if os.path.basename(os.path.dirname(folder)) == "chats" else ""


def store_of(path: str) -> str:
    """The `tmp/SLUG` that holds a transcript."""
    chats = os.path.dirname(os.path.dirname(path) if parent_of(path) else path)
    return os.path.dirname(chats)


def find(folder: str, pattern: str) -> list[str]:
    return glob.glob(f"{glob.escape(folder)}/{pattern}")


def project_of(store: str) -> str:
    try:
        return encodable(os.fsdecode(read_regular(f"{store}/.project_root", 4096)).strip())
    except OSError:
        return ""


def store_for(home: str, project: str) -> str:
    return next((store for store in find(home, "tmp/*") if project_of(store) == project), "")


def earlier_parts(path: str) -> list[str]:
    """Oldest first. A hook that clears the context makes its session go on in a new file."""
    if not (own := _NAME.fullmatch(os.path.basename(path))):
        return []
    paths = find(os.path.dirname(path), f"session-*-{glob.escape(own[3])}.jsonl")
    places = {each: _place(name) for each in paths if (name := _NAME.fullmatch(os.path.basename(each)))}
    return sorted((each for each, place in places.items() if place < _place(own)), key=places.__getitem__)


def _place(name: re.Match[str]) -> tuple[str, int]:
    return name[1], int(name[2] or 0)


def typed_since(store: str, since: float) -> list[Typed]:
    """In any TUI of the project, oldest first. A headless run logs nothing."""
    typed = _typed(path := f"{store}/logs.json", stamp(path))
    return typed[bisect_left(typed, since, key=lambda each: each.time) :]


@lru_cache(maxsize=32)
def _typed(path: str, _stamp: Stamp) -> list[Typed]:
    try:
        entries = orjson.loads(read_regular(path))
    except (OSError, ValueError):
        return []
    return sorted(
        Typed(parse_timestamp(each.get("timestamp")), text_field(each, "message")[:80], text_field(each, "sessionId"))
        for each in map(table_of, entries if isinstance(entries, list) else ())
    )
