"""Makes again the input that Copilot gave a hook. The log has it, in the shape for Copilot's own event names."""

import re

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
    starts = (record for record in records_with(path, '"hook.start"') if record.get("type") == "hook.start")
    runs = (table_of(each.get("data")) for each in starts if parse_timestamp(each.get("timestamp")) <= refusal.time)
    runs = (run for run in runs if EVENTS.get(text_field(run, "hookType")) == refusal.event)
    if refusal.event not in ("PreToolUse", "PostToolUse"):
        end = next((each for each in records_with(path, refusal.id) if each.get("id") == refusal.id), {})
        wanted = table_of(end.get("data")).get("hookInvocationId")
        return next((table_of(run.get("input")) for run in runs if run.get("hookInvocationId") == wanted), None)
    if call is None or (made := _request(path, call.id)) is None:
        return None
    tool = {"toolName": made.get("toolName"), "toolArgs": made.get("arguments")}
    for given in (table_of(run.get("input")) for run in runs):
        # One record covers the calls of a whole reply, and each hook is run for each call.
        if any(table_of(each).get("id") == call.id for each in given.pop("toolCalls", None) or ()):
            return {"timestamp": int(refusal.time * 1000), "cwd": call.cwd} | given | tool
        if "toolResult" in given and tool.items() <= given.items():
            result = table_of(given["toolResult"])
            return given | {"toolResult": {key: result.get(key) for key in ("resultType", "textResultForLlm")}}
    return None


def _request(path: str, call: str) -> Record | None:
    starts = (
        table_of(each.get("data")) for each in records_with(path, call) if each.get("type") == "tool.execution_start"
    )
    return next((data for data in starts if data.get("toolCallId") == call), None)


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
