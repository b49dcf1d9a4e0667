"""Gemini CLI's names for hook events, and the events for what a hook has said."""

from gatewatch.collectors.gemini.content import own_part
from gatewatch.events import Event, OwnWords, Refused, TurnEnded
from gatewatch.text import OWN_MARK, lazy_pattern

GATE_EVENTS = {
    "BeforeTool": "PreToolUse",
    "AfterTool": "PostToolUse",
    "BeforeAgent": "UserPromptSubmit",
    "AfterAgent": "Stop",
}
"""gatewatch's names. The other events keep their own."""
CLIENTS_NAMES = {ours: theirs for theirs, ours in GATE_EVENTS.items()}

# Any exit status above 1 refuses, so a hook that cannot start does.
_CANNOT_START = lazy_pattern(
    r"\S*bash: (?:line \d+: )?.+: (?:command not found|No such file or directory|Permission denied|Is a directory)"
    r"|\S+: can't open file '.*': \[Errno 2\] .*|\S*sh: 0: (?:cannot|Can't) open .*"
)


def is_crash(reason: str) -> bool:
    return len(reason) < 2000 and bool(_CANNOT_START.fullmatch(reason.strip()))


def block(time: float, refusal: str, event: str, reason: str, hook: str | None, call: str = "") -> Refused | OwnWords:
    if reason.startswith(OWN_MARK):
        return OwnWords(time, reason, event == "Stop")
    return Refused(time, refusal, "hook", reason, event, hook, call, is_crash(reason), hook_only_failed=bool(hook))


def halt(time: float, event: str, reason: str) -> Event:
    """`continue: false`."""
    return TurnEnded(time, "halted", own_part(reason) or reason, event)
