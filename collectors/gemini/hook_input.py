"""Makes again the input that Gemini CLI gave a hook, from the transcript."""

from datetime import UTC, datetime

from gatewatch.collectors.base import Record
from gatewatch.collectors.gemini.content import parts_of
from gatewatch.collectors.gemini.hook_words import CLIENTS_NAMES
from gatewatch.collectors.records import table_of
from gatewatch.collectors.transcript_end import latest_events, records_with
from gatewatch.events import OwnWords, Prompt, Prose, Refused, ToolCall
from gatewatch.model.session import Session


def hook_input(session: Session, subagent: str | None, refusal: Refused, call: ToolCall | None) -> Record | None:
    """None where the transcript does not hold enough. A subagent's hooks are given its session's id and file."""
    moment = datetime.fromtimestamp(refusal.time, UTC).isoformat(timespec="milliseconds")
    given: Record = {
        "session_id": session.id,
        "transcript_path": session.files.get("", ""),
        "cwd": session.project,
        "hook_event_name": CLIENTS_NAMES.get(refusal.event or ""),
        "timestamp": moment.replace("+00:00", "Z"),
    }
    if refusal.event == "Stop":
        return given | _stop_fields(session, refusal)
    if call is None or refusal.event != "PreToolUse":
        return None
    replies = records_with(session.files.get(subagent or "", ""), call.id)
    entries = (table_of(entry) for reply in replies for entry in parts_of(reply.get("toolCalls")))
    entry = next((entry for entry in entries if entry.get("id") == call.id), None)
    return entry and given | {"tool_name": call.tool, "tool_input": table_of(entry.get("args"))}


def _stop_fields(session: Session, stop: Refused) -> Record:
    """The response is all that the agent has said in the turn. A tool call resets `stop_hook_active`."""
    prompt, said, active = "", list[str](), False
    for event in latest_events(session.files.get("", ""), session.format, session.id, None):
        match event:
            case Refused() if event.id == stop.id:
                break
            case Prompt():
                prompt, said, active = event.text, [], False
            case Prose(text=text) if text:
                said.append(text)
            case ToolCall():
                active = False
            case Refused(event="Stop") | OwnWords(holds_stop=True):
                active = True
    return {"prompt": prompt, "prompt_response": "\n".join(said) or "[no response text]", "stop_hook_active": active}
