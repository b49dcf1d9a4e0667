"""Makes again the input that Claude Code gave a hook, from the transcript."""

import os

from gatewatch.collectors.base import Record
from gatewatch.collectors.claude.content import text_of
from gatewatch.collectors.claude.recent import prompt_id, tool_use
from gatewatch.collectors.records import text_field
from gatewatch.collectors.transcript_end import records_with
from gatewatch.events import BEFORE_THE_TOOL, STOP_EVENTS, Refused
from gatewatch.model.session import Session


def hook_input(session: Session, subagent: str | None, refusal: Refused) -> Record | None:
    """None where the transcript does not hold enough."""
    path = session.files.get(subagent or "", "")
    found = tool_use(path, refusal.call) if refusal.call else None
    latest = found[0] if found else next(records_with(path, '"cwd"'), {})
    mode = next((text_field(record, "permissionMode") for record in records_with(path, '"permissionMode"')), "")
    given: Record = {
        "session_id": session.id,
        "transcript_path": session.files.get("", path),
        "cwd": text_field(latest, "cwd") or session.project,
        "prompt_id": prompt_id(path),
        "permission_mode": mode or "default",
        **({"agent_id": subagent} if subagent else {}),
        "hook_event_name": refusal.event,
    }
    if refusal.event in STOP_EVENTS:
        replies = (record for record in records_with(path, '"assistant"') if record.get("type") == "assistant")
        texts = (text_of(reply["message"].get("content")) for reply in replies if type(reply.get("message")) is dict)
        given |= {"stop_hook_active": True, "last_assistant_message": next(filter(None, texts), "")}
        return given | ({"agent_transcript_path": path} if subagent else {})
    if refusal.event == "UserPromptSubmit":
        notices = (text_field(record, "content") for record in records_with(path, refusal.id))
        return given | {"prompt": next(filter(None, notices), "").partition("\n\nOriginal prompt: ")[2]}
    if found and refusal.event in BEFORE_THE_TOOL:
        tool_input = found[1]["input"]
        if file := text_field(tool_input, "file_path"):
            tool_input["file_path"] = os.path.join(given["cwd"], file)
        return given | {"tool_name": found[1].get("name"), "tool_input": tool_input, "tool_use_id": refusal.call}
    return None
