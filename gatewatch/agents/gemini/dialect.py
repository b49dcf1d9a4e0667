"""What the shim can do at a wrapped hook of Gemini CLI."""

from contextlib import suppress
from pathlib import Path

from gatewatch.control.shim.dialect import Dialect
from gatewatch.system.files import read_regular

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


def turn_mark(transcript: str, session: str) -> str:
    """As `gw_in_turn` counts: the prompts typed in the session, and its resumes. Empty if that cannot be read."""
    typed = 0
    with suppress(OSError):
        typed = read_regular(Path(transcript).parent.with_name("logs.json")).count(f'"sessionId": "{session}"'.encode())
    with suppress(OSError), open(transcript, "rb") as lines:
        resumes = sum(line.startswith(b'{"$set":{"sessionId"') for line in lines)
        return f"{typed}.{resumes}"
    return ""
