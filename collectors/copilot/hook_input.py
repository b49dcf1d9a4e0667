"""Makes again the input that Copilot gave a hook. The log has it, in the shape for Copilot's own event names."""

import re
from collections.abc import Iterator

from gatewatch.collectors.base import Record
from gatewatch.collectors.copilot.names import EVENTS, TOOLS
from gatewatch.collectors.records import table_of, text_field
from gatewatch.collectors.transcript_end import records_with
from gatewatch.events import Refused, ToolCall
from gatewatch.model.session import Session
from gatewatch.times import iso, parse_timestamp

_RENAMED = {"toolArgs": "tool_input", "response": "last_assistant_message"}


def hook_input(session: Session, subagent: str | None, refusal: Refused, call: ToolCall | None) -> Record | None:
    """None where the log does not hold enough."""
    path = session.files.get(subagent or "", "")
    runs = [
        (time, table_of(data.get("input")))
        for time, data in _records(path, "hook.start")
        if EVENTS.get(text_field(data, "hookType")) == refusal.event
    ]
    if refusal.event not in ("PreToolUse", "PostToolUse"):
        return next((given for time, given in runs if time <= refusal.time and given.get("agentId") == subagent), None)
    starts = (data for _, data in _records(path, "tool.execution_start"))
    if call is None or (made := next((data for data in starts if data.get("toolCallId") == call.id), None)) is None:
        return None
    tool = {"toolName": made.get("toolName"), "toolArgs": made.get("arguments")}
    for time, given in runs:
        # One record covers the calls of a whole reply, and each hook is run for each call.
        if any(table_of(each).get("id") == call.id for each in given.pop("toolCalls", None) or ()):
            return {"timestamp": int(time * 1000), "cwd": call.cwd} | given | tool
        if "toolResult" in given and call.time <= time <= refusal.time and tool.items() <= given.items():
            result = table_of(given["toolResult"])
            return given | {"toolResult": {key: result.get(key) for key in ("resultType", "textResultForLlm")}}
    return None


def _records(path: str, kind: str) -> Iterator[tuple[float, Record]]:
    """The time and the data of each, newest first."""
    for record in records_with(path, f'"{kind}"'):
        if record.get("type") == kind:
            yield parse_timestamp(record.get("timestamp")), table_of(record.get("data"))


def claude_style(given: Record, event: str) -> Record:
    """The same input, as a hook under one of Claude Code's event names gets it. A tool's arguments stay as they are."""
    renamed = {_RENAMED.get(key) or _snake_case(key): value for key, value in given.items()}
    if isinstance(stamp := given.get("timestamp"), int | float):
        renamed["timestamp"] = iso(stamp / 1000)
    if name := text_field(given, "toolName"):
        renamed["tool_name"] = TOOLS.get(name, name)
    if "toolResult" in given:
        renamed["tool_result"] = {_snake_case(key): value for key, value in given["toolResult"].items()}
    return {"hook_event_name": event} | renamed


def _snake_case(name: str) -> str:
    return re.sub(r"[A-Z]", lambda letter: f"_{letter[0].lower()}", name)
