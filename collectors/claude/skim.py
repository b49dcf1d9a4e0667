"""Reads the lines that make up most of a transcript without building their records.

Those are plain replies, results that succeeded, and records that tell nothing. Each line is still checked as JSON, but
only the fields below are decoded. Any other line, and any doubt, is left to `ClaudeParser.feed`, which would give the
same events for these.
"""

from collections.abc import Iterator
from datetime import datetime
from typing import Any

from msgspec import UNSET, Raw, Struct, UnsetType
from msgspec.json import Decoder

from gatewatch.collectors.base import WRONG_SHAPE
from gatewatch.collectors.claude.content import MOST_TOKENS, call_of
from gatewatch.collectors.claude.hook_records import WRITES
from gatewatch.collectors.claude.parser import FINAL, TELLING_ATTACHMENTS, TELLING_RECORDS, ClaudeParser
from gatewatch.events import Event, Prose, ToolResult


class _Usage(Struct, gc=False):
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_input_tokens: int = 0
    cache_creation_input_tokens: int = 0


class _Block(Struct, gc=False):
    type: str
    text: str = ""
    id: str = ""
    name: str = ""
    input: dict[str, Any] | None = None
    tool_use_id: str = ""
    is_error: bool = False
    content: str | list[Raw] = ""


class _Message(Struct, gc=False):
    content: list[_Block] | str
    id: str = ""
    model: str = ""
    stop_reason: str | None = None
    usage: _Usage | None = None


class _Detail(Struct, gc=False):
    agentId: str | UnsetType = UNSET


class _Attachment(Struct, gc=False):
    type: str


class _Line(Struct, gc=False):
    type: str = ""
    uuid: str = ""
    timestamp: str = ""
    isSidechain: bool | None = None
    cwd: str = ""
    gitBranch: str | None = None
    message: _Message | None = None
    attachment: _Attachment | None = None
    isApiErrorMessage: bool = False
    toolEndsTurn: bool = False
    toolUseResult: _Detail | list[Raw] | str | None = None
    tool_use_result: None = None


_decode, _from_iso = Decoder(_Line).decode, datetime.fromisoformat


def skim(parser: ClaudeParser, lines: Iterator[bytes], out: list[Event]) -> bytes | None:
    """Take lines for as long as they are ordinary, and return the first that is not, with nothing of it noted."""
    hooks = parser.settled_thread()
    if hooks is None:
        return next(lines, None)
    in_subagent, same_branch, is_new = bool(parser.subagent), (parser.branch, None), parser.is_new
    for line in lines:
        try:
            record = _decode(line)
        except WRONG_SHAPE:
            return line
        if (kind := record.type) not in TELLING_RECORDS:
            continue
        if kind == "attachment" and record.attachment and not record.attachment.type.startswith(TELLING_ATTACHMENTS):
            continue
        message, uuid = record.message, record.uuid
        if message is None or not uuid:
            return line
        if not (in_subagent or (record.isSidechain is False and record.gitBranch in same_branch)):
            return line
        try:
            time = _from_iso(record.timestamp).timestamp()
        except WRONG_SHAPE:
            return line
        blocks = message.content  # The client writes each block of a reply as a record of its own.
        if not (isinstance(blocks, list) and len(blocks) == 1 and 0 < time < 3e10):
            return line
        block = blocks[0]
        if kind == "assistant":
            if record.isApiErrorMessage or message.model == "<synthetic>" or (usage := message.usage) is None:
                return line
            tokens = usage.input_tokens + usage.output_tokens
            tokens += usage.cache_read_input_tokens + usage.cache_creation_input_tokens
            call = None
            if block.type == "tool_use":
                if not (block.id and block.name):
                    return line
                try:
                    cwd = record.cwd or parser.project
                    call = call_of(block.id, block.name, block.input, time, cwd, record.gitBranch or "")
                except WRONG_SHAPE:
                    return line
            if is_new(uuid):
                parser.time = time
                hooks.count_reply(message.id, uuid, tokens if 0 < tokens < MOST_TOKENS else 0, time, out)
                if call:
                    out.append(call)
                    if not call.shell:
                        parser.expect_hooks(call, block.input, hooks)
                elif block.type == "text":
                    out.append(Prose(time, block.text, FINAL.get(message.stop_reason, False)))
        elif kind == "user" and block.type == "tool_result" and (answered := block.tool_use_id) and not block.is_error:
            detail, printed = record.toolUseResult, block.content
            if hooks.meets.get(answered, WRITES) != WRITES or (type(detail) is _Detail and detail.agentId is not UNSET):
                return line
            if is_new(uuid):
                parser.time = time
                hooks.meets.pop(answered, None)
                output = printed if isinstance(printed, str) else ""
                out.append(ToolResult(time, answered, False, True, "", output, record.toolEndsTurn))
        else:
            return line
    return None
