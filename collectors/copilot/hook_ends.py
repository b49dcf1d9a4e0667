"""Reads a `hook.end`. One covers all the hooks of an event, and keeps only the last answer and the last error."""

from gatewatch.collectors.base import Record
from gatewatch.collectors.records import table_of, text_field
from gatewatch.events import HookCrashed, OwnWords
from gatewatch.system.shell_words import unwrapped
from gatewatch.text import OWN_MARK, lazy_pattern

_TIMED_OUT = lazy_pattern(r"(?s)(?:\w*Error: )?Hook command timed out after \S+ seconds?(?:: (.*))?")
_FAILED = lazy_pattern(r"(?s)(?:Error: )?Hook command failed with code (\d+)\s*(?:Stderr: (.*))?")


def block_reason(output: Record) -> str:
    """Empty if nothing is blocked. A block with no reason is ignored."""
    return text_field(output, "reason") if output.get("decision") == "block" else ""


def own_words(time: float, output: Record) -> list[OwnWords]:
    _, mark, words = text_field(output, "additionalContext").partition(OWN_MARK)
    return [OwnWords(time, mark + words)] if mark else []


def timed_out(data: Record) -> bool:
    return bool(_TIMED_OUT.match(text_field(table_of(data.get("error")), "message")))


def crash(time: float, event: str, data: Record) -> HookCrashed | None:
    """Only a timeout names its hook, and only if the command is short enough to be quoted whole."""
    error = table_of(data.get("error"))
    if not (message := text_field(error, "message")):
        return None
    hook = None
    if (late := _TIMED_OUT.match(message)) and late[1]:
        message = message[: late.start(1) - 2]
        hook = None if late[1].endswith("…") else unwrapped(late[1])[0]
    elif failed := _FAILED.match(message):
        message = f"exit {failed[1]}: {(failed[2] or '').strip()}".removesuffix(": ")
    source = text_field(error, "source")
    return HookCrashed(time, event, hook, f"{message} (defined in {source})" if source else message)
