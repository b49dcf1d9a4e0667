"""Reads the blocks of a message."""

from typing import Any
from zlib import crc32

import orjson

from gatewatch.collectors.base import Record
from gatewatch.collectors.records import table_of, text_field
from gatewatch.events import ToolCall
from gatewatch.masking import shorten

MOST_TOKENS = 1 << 40
_LONGEST_INPUT = 4000
_LONGEST_SETTINGS = 20_000
_WRITERS = frozenset({"Write", "Edit", "MultiEdit", "NotebookEdit"})


def blocks_of(record: Record, kind: str) -> list[Record]:
    content = table_of(record.get("message")).get("content")
    return [block for block in content if table_of(block).get("type") == kind] if type(content) is list else []


def text_of(content: Any) -> str:
    """Content is a string, or a list of blocks."""
    if type(content) is str:
        return content
    if type(content) is list:
        return "\n".join([text_field(block, "text") for block in content if type(block) is dict and "text" in block])
    return ""


def tool_call(block: Record, time: float, cwd: str, branch: str = "") -> ToolCall:
    call, tool = block["id"], block["name"]
    if type(call) is not str or type(tool) is not str:
        raise TypeError("a tool call needs an id and a name")
    return call_of(call, tool, block.get("input"), time, cwd, branch)


def call_of(call: str, tool: str, given: Any, time: float, cwd: str, branch: str) -> ToolCall:
    if type(given) is dict:
        if type(command := given.get("command")) is str and tool in ("Bash", "PowerShell"):
            return ToolCall(time, call, tool, shorten(command, _LONGEST_INPUT), True, "", False, cwd, branch)
        if type(path := given.get("file_path") or given.get("notebook_path")) is str:
            made = ToolCall(time, call, tool, shorten(path, _LONGEST_INPUT), False, path, tool in _WRITERS, cwd)
            if made.writes:
                made.digest = crc32(orjson.dumps(given))
                if path.endswith(("settings.json", "settings.local.json", "hooks.json")):
                    made.content, made.replaced = (
                        _written(given, "content", "new_string"),
                        _written(given, "old_string"),
                    )
            return made
    compact = shorten(orjson.dumps(given or {}).decode(), _LONGEST_INPUT)
    return ToolCall(time, call, tool, compact, False, "", False, cwd)


def _written(given: Record, *fields: str) -> str:
    edits = edits if type(edits := given.get("edits")) is list else [given]
    texts = [text_field(edit, name) for edit in edits if type(edit) is dict for name in fields]
    return shorten("\n".join(filter(None, texts)), _LONGEST_SETTINGS)


def tokens_of(usage: Any) -> int:
    """All that the reply read and wrote, cached input included."""
    try:
        count = usage.get
        total = (
            (count("input_tokens") or 0)
            + (count("output_tokens") or 0)
            + (count("cache_read_input_tokens") or 0)
            + (count("cache_creation_input_tokens") or 0)
        )
    except (AttributeError, TypeError):
        return 0
    return int(total) if type(total) in (int, float) and 0 < total < MOST_TOKENS else 0
