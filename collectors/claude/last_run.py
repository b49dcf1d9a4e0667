"""What a transcript tells of the run that began at a given time."""

import re
import sys
from dataclasses import dataclass, field

from gatewatch.collectors.base import Record
from gatewatch.collectors.claude.content import text_of
from gatewatch.collectors.records import table_of, text_field
from gatewatch.collectors.tail import Cursor, Tail
from gatewatch.times import parse_timestamp


@dataclass
class LastRun:
    prompts: int = 0
    """A `claude -p` run has one, so more means that another client came after it."""
    mode: str = ""
    """Its permission mode at its end. Empty if that is not told."""
    replies: int = 0
    budget_left: float = 0.0
    skills: set[str] = field(default_factory=set)
    """The skills and commands that it used, by their names less their plugins'."""


def last_run(path: str, since: float) -> LastRun:
    run, replies = LastRun(), set[str]()
    with Tail(path, Cursor()) as tail:
        for record in tail.records(sys.maxsize):
            if parse_timestamp(record.get("timestamp")) >= since and record.get("isSidechain") is not True:
                _note(record, run, replies)
    run.replies = len(replies)
    return run


def _note(record: Record, run: LastRun, replies: set[str]) -> None:
    kind, message, attachment = record.get("type"), table_of(record.get("message")), table_of(record.get("attachment"))
    run.skills.update(name.lstrip("/").rpartition(":")[2] for name in _skills(message))
    if kind == "user" and (mode := text_field(record, "permissionMode")):
        run.prompts += table_of(record.get("origin")).get("kind") in (None, "human")
        run.mode = mode
    elif kind == "system" and " operation blocked by hook:" in text_field(record, "content")[:60]:
        run.prompts += 1
    elif kind == "assistant" and message.get("model") != "<synthetic>":
        replies.add(text_field(message, "id"))
    elif attachment.get("type") == "plan_mode":
        run.mode = "plan"
    elif attachment.get("type") == "budget_usd" and isinstance(left := attachment.get("remaining"), int | float):
        run.budget_left = left


def _skills(message: Record) -> list[str]:
    """The user may invoke one by a name other than its folder's, so the folder that the client gives counts too."""
    content = message.get("content")
    calls = [table_of(table_of(block).get("input")) for block in content] if isinstance(content, list) else []
    text = text_of(content)[:2000] if message.get("role") == "user" and content else ""
    named = re.findall(r"<command-name>([^<]+)<", text) + re.findall(r"^Base directory for this skill: .*/(.+)", text)
    return named + [name for call in calls if (name := text_field(call, "skill"))]
