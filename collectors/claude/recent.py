"""Looks things up near the end of a transcript, for an intervention."""

from gatewatch.collectors.base import Record
from gatewatch.collectors.claude.content import tool_call
from gatewatch.collectors.records import text_field
from gatewatch.collectors.transcript_end import records_with


def prompt_id(path: str) -> str:
    """The id of the current turn, which hooks get as `prompt_id`. Empty for clients that have none."""
    return next(filter(None, (text_field(record, "promptId") for record in records_with(path, '"promptId"'))), "")


def tool_use(path: str, call: str) -> tuple[Record, Record] | None:
    """The record that holds a tool call, and the call's block."""
    for record in records_with(path, call):
        message = record.get("message")
        content = message.get("content") if isinstance(message, dict) else None
        for block in content if isinstance(content, list) else ():
            if isinstance(block, dict) and block.get("id") == call and isinstance(block.get("input"), dict):
                return record, block
    return None


def call_input(path: str, call: str) -> str:
    """A tool call as a person would read it; empty if it is not found."""
    return tool_call(found[1], 0.0, "").input if (found := tool_use(path, call)) else ""
