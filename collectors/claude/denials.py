"""Tells a refusal from a failure, and reads the hook's name out of it."""

import re
from typing import NamedTuple

from gatewatch.collectors.base import Record
from gatewatch.events import RefusalKind
from gatewatch.text import lazy_pattern


class Denial(NamedTuple):
    kind: RefusalKind
    message: str
    event: str | None = None
    hook: str | None = None


# Every pattern is anchored, since programs and files often quote this wording.
_HOOK = lazy_pattern(
    r"(PreToolUse|PermissionRequest)(?::\S+)? hook (?:blocking )?error: ?|\S+ operation blocked by hook:\s*- "
)
_SILENT_HOOK = lazy_pattern(
    r"Hook PreToolUse:\S+ denied this tool|Execution stopped by (?:PreToolUse )?hook|Blocked by hook$"
)
_WORDING: dict[RefusalKind, re.Pattern[str]] = {
    "user": lazy_pattern(r"The user doesn't want to (?:proceed|take this action)|User rejected"),
    "classifier": lazy_pattern(
        r"Permission for this action (?:was|has been) denied by the Claude Code auto mode|Auto mode could not evaluate"
    ),
    "rule": lazy_pattern(
        r"Permission to (?:use|read|edit|write) .*has been (?:auto-)?denied|File is in a directory that is denied"
        r"|File is covered by a \w+ deny rule|No such tool available: \S+ .*\b(?:disabled|not enabled|not available)",
        re.S,
    ),
    "approval": lazy_pattern(
        r"This (?:\w+ )?command (?:requires approval|contains multiple operations|uses shell operators)"
        r"|[^\n]* was blocked\. For security|[^\n]* needs approval\b|Contains \w+(?: \w+){0,4}$"
        r"|Claude requested permissions to|Tool permission request failed|Cannot write to .* while in plan mode"
    ),
}
_FALLOUT = lazy_pattern(r"Sibling tool call errored|Cancelled: parallel tool call|\[Request interrupted by user")
_ERROR_TAGS = lazy_pattern(r"<tool_use_error>(?:Error: )?(.*?)(?:</tool_use_error>|$)", re.S)
_SCRIPT_MISSING = lazy_pattern(
    r"\S+: (?:\d+: )?(?:can't open file|cannot open|Can't open(?: perl script)?) ['\"]?([^'\":\n]+)"
)
_SHELL_ERROR = lazy_pattern(
    r"([^\s:]+): (?:-c: )?(?:line )?\d+: (?:[Ss]yntax error|unexpected EOF|cannot (?:open|create)|Bad substitution"
    r"|[^\n]*(?:not found|parameter not set|unbound variable|Illegal option))"
)


def untagged(text: str) -> str:
    tagged = _ERROR_TAGS.match(text)
    return tagged[1] if tagged else text


def is_fallout(text: str) -> bool:
    """The call was dropped because of something else."""
    return bool(_FALLOUT.match(text))


def classify(text: str, record: Record, call: str) -> Denial | None:
    """The refusal in an error result, if it is one. Fields are preferred, as wording changes between versions."""
    if text.startswith("Exit code "):
        return None
    if lead := _HOOK.match(text):
        hook, reason = split_hook(text[lead.end() :])
        return Denial("hook", reason, lead[1] or "PreToolUse", hook)
    decision = record.get("permissionDecision")
    decision = decision if isinstance(decision, dict) and decision.get("decision") == "reject" else {}
    if decision.get("source") == "hook":
        event = str(decision.get("reasonCode", "")).partition("hook:")[2]
        return Denial("hook", text.strip(), event or "PreToolUse")
    if record.get("toolDenialByPerson") or str(decision.get("source")).startswith("user"):
        return Denial("user", text.strip())
    if _SILENT_HOOK.match(text):
        return Denial("hook", text.strip(), "PreToolUse")
    start = text[:4000].rstrip()
    for kind, wording in _WORDING.items():
        if wording.match(text if kind == "rule" else start):
            return Denial(kind, text.strip())
    return _by_marker(text.strip(), _marker(record, call), decision)


def _marker(record: Record, call: str) -> str:
    for entry in record.get("tool_result_meta") or ():
        if entry.get("id") == call:
            return str(entry.get("non_execution_kind") or "")
    return str(record.get("toolDenialKind") or "")


def _by_marker(text: str, marker: str, decision: Record) -> Denial | None:
    if marker == "permission-rule":
        # Where no decision is recorded, a reason in none of the client's own wordings is a hook's.
        return Denial("rule", text) if decision else Denial("hook", text, "PreToolUse")
    if marker == "user-rejected":
        return Denial("approval", text)
    if marker.startswith("automode") or decision.get("reasonType") == "classifier":
        return Denial("classifier", text)
    if marker in ("interrupted", "cancelled"):
        return None
    return Denial("other", text) if marker or decision else None


def split_hook(text: str) -> tuple[str | None, str]:
    """`[command]: reason`. Either part may hold brackets, so the first split that leaves a whole command wins."""
    if not text.startswith("["):
        return None, text.strip()
    ends = [found.start() for found in re.finditer(r"\]:(?: |\n|$)", text[:20_000])][:20]
    if not ends:
        return None, text.strip()
    end = min(ends, key=lambda end: _unbalanced(text[1:end]))
    return text[1:end], text[end + 2 :].strip()


def _unbalanced(command: str) -> tuple[bool, bool]:
    unquoted = re.sub(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*"|(?<=\w)'(?=\w)""", "", command, flags=re.S)
    return "'" in unquoted or '"' in unquoted, unquoted.count("[") != unquoted.count("]")


def is_crash(event: str | None, hook: str | None, reason: str) -> bool:
    """Whether a deny is the hook's own failure. A gate that reports somebody else's error is not broken."""
    if reason.startswith("failed; blocking because onFailure") or "; blocking because onFailure" in reason[:80]:
        return True
    if hook is None:
        return False
    if missing := _SCRIPT_MISSING.match(reason):
        return missing[1].rpartition("/")[2] in hook
    if failed := _SHELL_ERROR.match(reason):
        program = failed[1].rpartition("/")[2]
        return program in ("sh", "bash", "dash") or program in hook
    return event == "PreToolUse" and reason.startswith(("Traceback (most recent call last)", "jq: error"))
