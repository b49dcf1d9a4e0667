"""Makes again the input that Codex gave a hook. Only PreToolUse leaves its hook unnamed."""

from gatewatch.collectors.base import Record
from gatewatch.events import Refused, ToolCall
from gatewatch.model.session import Session


def hook_input(session: Session, subagent: str | None, refusal: Refused, call: ToolCall | None) -> Record | None:
    """None where the rollout does not hold enough."""
    if call is None or not call.shell or refusal.event != "PreToolUse":
        return None
    return {
        "session_id": session.id,
        "transcript_path": session.files.get(subagent or ""),
        "cwd": session.project,
        **({"agent_id": subagent} if subagent else {}),
        "hook_event_name": refusal.event,
        "permission_mode": "default",
        "tool_name": "Bash",
        "tool_input": {"command": call.input},
        "tool_use_id": call.id,
    }
