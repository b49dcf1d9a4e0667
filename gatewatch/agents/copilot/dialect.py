"""What the shim can do at a wrapped hook of Copilot CLI."""

from pathlib import Path

from gatewatch.collectors.copilot.names import TOOLS
from gatewatch.control.shim.dialect import Dialect

DIALECT = Dialect(
    Path(__file__).with_suffix(".sh"),
    {
        "PreToolUse": ("exit", "deny", "ask", "opens", "hears", "explains"),
        "PostToolUse": ("decision", "opens", "hears"),
        "Stop": ("decision", "opens", "ends", "explains"),
        "SubagentStop": ("decision", "opens", "explains"),
        "UserPromptSubmit": ("decision", "opens", "hears"),
        "PermissionRequest": ("exit", "behavior"),
    },
    where="`bash` or `command`",
    take_up="A running session keeps its old hooks until it is resumed, or until you type /restart in it.",
    tools=TOOLS,
)
