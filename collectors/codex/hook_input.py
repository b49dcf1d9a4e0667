"""Makes again the input that Codex gave a hook, from the rollout."""

from gatewatch.collectors.base import Record
from gatewatch.collectors.codex.calls import PATCH, as_text, parse_arguments
from gatewatch.collectors.records import table_of
from gatewatch.collectors.stops import stop_fields
from gatewatch.collectors.transcript_end import records_with
from gatewatch.events import Refused, ToolCall
from gatewatch.hook_events import namesakes
from gatewatch.model.session import Session
from gatewatch.times import parse_timestamp


def hook_input(session: Session, subagent: str | None, refusal: Refused, call: ToolCall | None) -> Record | None:
    """None where the rollout does not hold enough."""
    path = session.files.get(subagent or "", "")
    turns = (record for record in records_with(path, '"turn_context"') if record.get("type") == "turn_context")
    turn = next((table_of(r.get("payload")) for r in turns if parse_timestamp(r.get("timestamp")) <= refusal.time), {})
    given: Record = {
        "session_id": session.id,
        "turn_id": as_text(turn.get("turn_id")),
        **({"agent_id": subagent} if subagent else {}),
        "transcript_path": path,
        "cwd": (call and call.cwd) or as_text(turn.get("cwd")) or session.project,
        "hook_event_name": refusal.event,
        "model": as_text(turn.get("model")),
        "permission_mode": "bypassPermissions" if turn.get("approval_policy") == "never" else "default",
    }
    if refusal.event in namesakes("Stop"):
        own = {"transcript_path": session.files.get("", path), "agent_transcript_path": path} if subagent else {}
        return given | own | stop_fields(session, subagent, refusal)
    if call is None or refusal.event not in ("PreToolUse", "PostToolUse"):
        return None
    items = [table_of(record.get("payload")) for record in records_with(path, call.id)]
    if (tool_input := _tool_input(call, items)) is None:
        return None
    given |= {"tool_name": call.tool, "tool_input": tool_input}
    if refusal.event == "PostToolUse":
        # The hook's reason has replaced the output, which only a command's own record still holds.
        ran = (table_of(item.get("item")) for item in items)
        if (output := next((each.get("aggregated_output") for each in ran if each.get("id") == call.id), None)) is None:
            return None
        given["tool_response"] = output
    return given | {"tool_use_id": call.id}


def _tool_input(call: ToolCall, items: list[Record]) -> Record | None:
    """Of the calls that a script makes, only a command is known to the letter."""
    if call.shell:
        return {"command": call.input}
    for item in (item for item in items if item.get("call_id") == call.id and item.get("name") != "exec"):
        if item.get("type") == "custom_tool_call" and call.tool == PATCH:
            return {"command": as_text(item.get("input"))}
        if item.get("type") == "function_call":
            arguments = parse_arguments(as_text(item.get("arguments")))
            return {"command": as_text(arguments.get("input"))} if call.tool == PATCH else arguments
    return None
