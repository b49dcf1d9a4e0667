"""What the shim can do at a wrapped hook of Gemini CLI."""

from contextlib import suppress
from pathlib import Path

from gatewatch.collectors.gemini.files import store_of, typed_since
from gatewatch.control.shim.dialect import Dialect

DIALECT = Dialect(
    Path(__file__).with_suffix(".sh"),
    {
        "PreToolUse": ("halt", "ask", "opens", "ends", "explains"),
        "PostToolUse": ("halt", "opens", "hears", "explains"),
        "Stop": ("opens", "ends", "explains"),
        "UserPromptSubmit": ("halt", "opens", "hears"),
    },
    where="`command`",
    take_up="A running session keeps its old hooks until it is resumed.",
    tells_subagents=False,
)


def turn_mark(transcript: str) -> str:
    """As `gw_in_turn` counts: the prompts typed in the project, and the session's resumes. Empty if unreadable."""
    typed = len(typed_since(store_of(transcript), 0.0))
    with suppress(OSError), open(transcript, "rb") as lines:
        resumes = sum(line.startswith(b'{"$set":{"sessionId"') for line in lines)
        return f"{typed}.{resumes}"
    return ""
