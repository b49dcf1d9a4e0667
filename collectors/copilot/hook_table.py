"""Reads one table of hooks as Copilot does. It takes its own shape and Claude Code's, under either's event names."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from gatewatch.collectors.copilot.names import EVENTS, TOOLS, is_claude_style
from gatewatch.collectors.records import table_of
from gatewatch.hook_events import is_per_tool

_DEFAULT_TIMEOUT = 30.0
_PLAIN_NAMES = re.compile(r"[\w-]+(?:\|[\w-]+)*")


class Handler(Struct, rename="camel"):
    type: str = "command"
    bash: str = ""
    powershell: str = ""
    command: str = ""
    exec: str = ""
    args: list[str] = []
    url: str = ""
    prompt: str = ""
    cwd: str = ""
    env: dict[str, str] = {}
    matcher: str | None = None
    timeout_sec: float | None = None
    timeout: float | None = None

    @property
    def form(self) -> str:
        return self.type if self.type != "command" else "exec" if self.exec else "shell"

    @property
    def line(self) -> str:
        if self.form == "exec":
            return " ".join([self.exec, *self.args])
        return {"http": self.url, "prompt": self.prompt}.get(self.type) or self.bash or self.command or self.powershell

    @property
    def seconds(self) -> float:
        return self.timeout_sec or self.timeout or _DEFAULT_TIMEOUT


class Entry(NamedTuple):
    written_event: str
    position: tuple[int, int]
    """An entry that is in no group stands for one of its own."""
    handler: Handler
    matcher: str
    flaw: str
    """Why Copilot rejects it, if it does."""

    @property
    def event(self) -> str:
        """Empty for one that Copilot does not have."""
        return EVENTS.get(self.written_event) or self.written_event * (self.written_event in EVENTS.values())


def read_entries(table: object) -> list[Entry]:
    """In the order in which they run. Raises ValueError where Copilot rejects the whole table."""
    if not isinstance(table, dict):
        raise ValueError("`hooks` is not an object")
    return [entry for event in sorted(table, key=is_claude_style) for entry in _entries(event, table[event])]


def _entries(event: str, items: object) -> Iterator[Entry]:
    if not isinstance(items, list):
        if event in EVENTS or event in EVENTS.values():
            raise ValueError(f"`{event}` is not a list")
        return
    for number, item in enumerate(items):
        group = table_of(item)
        for index, given in enumerate(group["hooks"] if isinstance(group.get("hooks"), list) else [item]):
            handler, flaw = _handler(event, given)
            matcher = group.get("matcher") if handler.matcher is None else handler.matcher
            yield Entry(event, (number, index), handler, matcher if isinstance(matcher, str) else "", flaw)


def _handler(event: str, given: Any) -> tuple[Handler, str]:
    try:
        handler = msgspec.convert(given, Handler)
    except msgspec.ValidationError as error:
        texts = {key: value for key, value in table_of(given).items() if key in ("bash", "command")}
        return Handler(bash=next((text for text in texts.values() if isinstance(text, str)), "")), str(error)
    if handler.type not in ("command", "http") and (handler.type, event.lower()) != ("prompt", "sessionstart"):
        return handler, f"there are no {handler.type} hooks on {event}"
    return handler, "" if handler.line.strip() else "it has no command"


def shown_matcher(entry: Entry) -> tuple[str, str]:
    """The matcher for the tools' names that gatewatch shows, and why it fits no tool, if that is plain.

    Copilot matches a whole name. A hook under one of its own event names sees only its own names for tools.
    """
    written, claude_style = entry.matcher, is_claude_style(entry.written_event)
    if not is_per_tool(entry.event) or written in ("", "*", "**", ".*"):
        return "", ""
    if _PLAIN_NAMES.fullmatch(written):
        names = [name for name in written.split("|") if claude_style or name not in TOOLS.values()]
        if not names:
            return written, f"under `{entry.written_event}` Copilot calls no tool {written}; use its own names"
        return "|".join(dict.fromkeys(TOOLS.get(name, name) for name in names)), ""
    try:
        pattern = re.compile(written)
    except (re.error, OverflowError, RecursionError):
        return written, ""  # Copilot's dialect may accept it.
    fitting = () if claude_style else (shown for name, shown in TOOLS.items() if pattern.fullmatch(name))
    return f"^(?:{'|'.join([written, *dict.fromkeys(fitting)])})$", ""
