"""What Claude Code hands to a hook, what it takes back, and the ways in which an agent takes up a skill or a file."""

import os
import re
from pathlib import Path

import orjson
from msgspec import Struct

from gatewatch.collectors.base import Record
from gatewatch.collectors.claude.content import text_of
from gatewatch.collectors.records import records, text_field

SKILL_SIGNS = (b'"Skill"', b"<command-name>")
"""A line that uses a skill holds one of these."""


class HookCall(Struct, frozen=True):
    event: str
    session: str
    subagent: str
    transcript: str
    """The subagent's own, in a subagent."""
    project: str
    calls: tuple[str, ...]
    """Ids of the tool calls that it is about."""
    failed: bool
    """The one call failed. Its result is written only after this hook."""
    interrupted: bool
    last_message: str
    after_block: bool

    @classmethod
    def parse(cls, data: bytes) -> "HookCall":
        given = records(data)[0]
        event, subagent = given["hook_event_name"], text_field(given, "agent_id")
        calls = [text_field(call, "tool_use_id") for call in given.get("tool_calls", [given])]
        return cls(
            event=event,
            session=given["session_id"],
            subagent=subagent,
            transcript=_transcript(given["transcript_path"], subagent),
            project=os.environ.get("CLAUDE_PROJECT_DIR") or text_field(given, "cwd"),
            calls=tuple(filter(None, calls)),
            failed=event == "PostToolUseFailure",
            interrupted=given.get("is_interrupt") is True,
            last_message=text_field(given, "last_assistant_message"),
            after_block=given.get("stop_hook_active") is True,
        )


def _transcript(parent: str, subagent: str) -> str:
    if not subagent:
        return parent
    folder, name = Path(parent.removesuffix(".jsonl"), "subagents"), f"agent-{subagent}.jsonl"
    return str(folder / name if (folder / name).exists() else next(folder.rglob(name), folder / name))


def context_output(event: str, text: str) -> bytes:
    return orjson.dumps({"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}})


def skill_called(tool: str, compact_input: str) -> str:
    found = re.search(r'"(?:skill|command)":"/?([^"]+)"', compact_input) if tool == "Skill" else None
    return found[1] if found else ""


def skill_typed(record: Record) -> str:
    """The skill that a person started with a slash command."""
    message = record.get("message")
    text = text_of(message.get("content")) if record.get("type") == "user" and type(message) is dict else ""
    found = re.match(r"\s*(?:<command-message>[^<]*</command-message>\s*)?<command-name>/?([^<]+)<", text)
    return found[1] if found else ""


def file_attached(record: Record) -> str:
    """The file that a prompt brought in with `@`."""
    attachment = record.get("attachment")
    return text_field(attachment, "filename") if type(attachment) is dict and attachment.get("type") == "file" else ""
