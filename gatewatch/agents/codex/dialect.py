"""What the shim can do at a wrapped hook of Codex."""

from pathlib import Path

from gatewatch.collectors.records import table_of, text_field
from gatewatch.collectors.transcript_end import records_with
from gatewatch.control.shim.dialect import Dialect

DIALECT = Dialect(
    Path(__file__).with_suffix(".sh"),
    {
        "PreToolUse": ("exit", "decision", "deny", "opens", "hears", "explains"),
        "PostToolUse": ("exit", "decision", "halt", "opens", "hears", "explains"),
        "Stop": ("exit", "decision", "opens", "ends", "explains"),
        "SubagentStop": ("exit", "decision", "opens", "explains"),
        "UserPromptSubmit": ("exit", "decision", "halt", "opens", "hears"),
        "PermissionRequest": ("exit", "behavior"),
    },
    where="`command`",
    take_up=(
        "Then trust it again with /hooks in Codex. UNTIL YOU DO, CODEX SKIPS THE HOOK; `gatewatch doctor` checks that. "
        "A running session keeps its old hooks until it is resumed."
    ),
)


def turn_id(rollout: str) -> str:
    payloads = (table_of(record.get("payload")) for record in records_with(rollout, '"turn_id"'))
    return next(filter(None, (text_field(payload, "turn_id") for payload in payloads)), "")
