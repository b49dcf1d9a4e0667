"""Reads one file's hooks as Codex does: in its order of events, and with the hash that it trusts."""

import hashlib
import json
import re
from collections.abc import Iterator
from typing import NamedTuple

import msgspec
from msgspec import Struct

from gatewatch.collectors.codex.config_files import ConfigFile

EVENTS = (
    "PreModelRequest", "PostModelRequest", "PreToolUse", "PermissionRequest", "PostToolUse", "PreCompact",
    "PostCompact", "SessionStart", "SessionEnd", "UserPromptSubmit", "SubagentStart", "SubagentStop", "Stop",
    "Interrupt",
)  # fmt: skip
_WITHOUT_MATCHER = ("PreModelRequest", "PostModelRequest", "UserPromptSubmit", "Stop", "Interrupt")
_CANNOT_FAIL_CLOSED = ("PreModelRequest", "PostModelRequest", "SessionEnd")
_BRIEF = ("SessionEnd", "Interrupt")
_WITH_CONTEXT = ("PreToolUse", "PostToolUse", "SessionStart", "UserPromptSubmit", "SubagentStart")
_DEFAULT_CONTEXT_LIMIT = 2500
_NOT_IN_RUST = re.compile(r"(?<!\\)(?:\(\?<?[=!]|\\[1-9])")
_ONLY_IN_RUST = re.compile(r"\\[pP](?:\{[^}]*\}|\w)|\\z|(?<=\()\?<\w+>")


class Handler(Struct, rename="camel"):
    type: str
    command: str = ""
    timeout: int | None = None
    background: bool = msgspec.field(default=False, name="async")
    status_message: str | None = None
    on_failure: str | None = None
    additional_context_limit: int | None = None
    server: str = ""
    tool: str = ""
    prompt: str = ""

    def __post_init__(self) -> None:
        if self.type not in ("command", "mcp_tool", "prompt", "agent"):
            raise ValueError(f"no hook has the type {self.type!r}")


class _Group(Struct):
    matcher: str | None = None
    hooks: list[Handler] = []


class Entry(NamedTuple):
    event: str
    position: tuple[int, int]
    matcher: str | None
    handler: Handler

    def event_name(self, separator: str) -> str:
        return re.sub(r"(?<=[a-z])(?=[A-Z])", separator, self.event).lower()

    def timeout(self) -> int:
        given = self.handler.timeout
        if self.event in _BRIEF:
            return min(max(given or 1, 1), 3)
        return 600 if given is None else max(given, 1)

    def dropped(self) -> str:
        """Why Codex drops it as it loads the file. It then takes no number."""
        if self.matcher not in (None, "*") and not _is_pattern(self.matcher or ""):
            return f"Codex cannot compile its matcher {self.matcher!r}"
        if self.handler.type in ("prompt", "agent"):
            return f"Codex does not run {self.handler.type} hooks"
        if self.handler.type == "mcp_tool" and self.event == "SessionEnd":
            return "Codex does not run MCP hooks on SessionEnd"
        if self.handler.on_failure == "block" and (self.handler.background or self.event in _CANNOT_FAIL_CLOSED):
            return "`onFailure: block` needs a synchronous hook on an event that can block"
        return "its command is empty" if self.handler.type == "command" and not self.handler.command.strip() else ""

    def trust_hash(self) -> str | None:
        """None for a kind of hook whose hash is not known."""
        handler = self.handler
        if handler.type != "command":
            return None
        limit = handler.additional_context_limit if self.event in _WITH_CONTEXT else None
        fields = {
            "type": handler.type, "command": handler.command, "timeout": self.timeout(), "async": handler.background,
            "statusMessage": handler.status_message, "onFailure": handler.on_failure,
            "additionalContextLimit": None if limit == _DEFAULT_CONTEXT_LIMIT else limit,
        }  # fmt: skip
        identity = _given({"event_name": self.event_name("_"), "matcher": self.matcher, "hooks": [_given(fields)]})
        text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
        return "sha256:" + hashlib.sha256(text.encode()).hexdigest()


def read_entries(file: ConfigFile) -> list[Entry]:
    """Raises ValueError where Codex rejects the whole file."""
    if file.path.endswith(".json") and (unknown := sorted(file.content.keys() - {"description", "hooks"})):
        raise ValueError(f"it has the key {unknown[0]!r}, and only `hooks` and `description` may be at the top")
    hooks = file.content.get("hooks", {})
    if not isinstance(hooks, dict):
        raise ValueError("`hooks` is not a table")
    return [entry for event in EVENTS for entry in _entries(event, hooks.get(event, []))]


def _entries(event: str, groups: object) -> Iterator[Entry]:
    try:
        parsed = msgspec.convert(groups, list[_Group])
    except msgspec.ValidationError as error:
        raise ValueError(f"{error} under {event}") from error
    for group_index, group in enumerate(parsed):
        for index, handler in enumerate(group.hooks):
            yield Entry(event, (group_index, index), None if event in _WITHOUT_MATCHER else group.matcher, handler)


def _given(fields: dict[str, object]) -> dict[str, object]:
    return {key: value for key, value in fields.items() if value is not None}


def _is_pattern(matcher: str) -> bool:
    """In the dialect of Rust's `regex`."""
    try:
        re.compile(_ONLY_IN_RUST.sub("x", matcher))
    except (re.error, OverflowError, RecursionError):
        return False
    return not _NOT_IN_RUST.search(matcher)
