"""Tells a refusal from a failure, and reads the hook's name out of it."""

import re
from typing import NamedTuple

from gatewatch.collectors.base import Record
from gatewatch.events import RefusalKind
from gatewatch.text import OWN_MARK, lazy_pattern

OPERATORS_DENY = f"{OWN_MARK} The operator rejected this call, so it was not carried out."
"""A hook carries it to the client, but it is a person's answer to a prompt."""


class Denial(NamedTuple):
    kind: RefusalKind
    message: str
    event: str | None = None
    hook: str | None = None
    unanswered: bool = False
    """It was a question that nobody was there to answer."""


# Every pattern is anchored, since programs and files often quote this wording.
_HOOK = lazy_pattern(
    r"(PreToolUse|PermissionRequest)(?::\S+)? hook (?:blocking )?error: ?|\S+ operation blocked by hook:\s*- "
)
_SILENT_HOOK = lazy_pattern(
    r"Hook PreToolUse:\S+ denied this tool|Execution stopped by (?:PreToolUse )?hook|Blocked by hook$"
)
_TASK_HOOK = lazy_pattern(r"(TaskCreated|TaskCompleted) hook feedback:")
_WORKTREE_HOOK = lazy_pattern(r"(?s)WorktreeCreate hook failed: (?:(?!hook succeeded but)(.+?): )?(.*)")
_SLEEP_GUARD = lazy_pattern(r"Blocked: (?:standalone )?(?:sleep|Start-Sleep)\b")
_CHANNEL_FAILED = "Tool permission request failed"
_WORDING: dict[RefusalKind, re.Pattern[str]] = {
    "user": lazy_pattern(
        r"The user doesn't want to (?:proceed|take this action)|User rejected"
        r"|Permission for this tool use was denied\. The tool use was rejected"
        r"|The agent proposed a plan that was rejected by the user"
    ),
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
        r"|Permission for this tool use was denied[.:] [Ii]t requires"
    ),
}
_FALLOUT = lazy_pattern(r"Sibling tool call errored|Cancelled: parallel tool call|\[Request interrupted by user")
_WRITE_FAILED = lazy_pattern(
    r"(?:Error: )?(?:E[A-Z]{2,14}\b[:,]|Unknown system error|\w*Error:|Error (?:calling|writing|editing|reading)\b"
    r"|File (?:has (?:not )?been|content (?:has changed|\()|does not exist|is (?:a Jupyter|too large)|must be a)"
    r"|String (?:to replace )?not found|Found \d+ matches|No changes to make|Original and edited file match"
    r"|Cannot (?:edit files outside allowed|create new file|read propert|destructure)|Notebook (?:file|is not)"
    r"|Cell (?:with|ID|type)\b|Edit mode must|Invalid (?:cell|string length)|Claude Code settings\S* validation failed"
    r"|(?:undefined|null) is not an?\b|Maximum call stack|The .path. argument|No such tool available"
    r"|(?:The|This) operation was aborted|Interrupted by user|Tool (?:execution|permission stream)|Stream closed|$)"
)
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


def is_tools_own_error(text: str) -> bool:
    """For a tool that writes a file. These are the few errors that the client leaves untagged."""
    return bool(_WRITE_FAILED.match(text))


def task_denial(text: str) -> Denial | None:
    if lead := _TASK_HOOK.match(text):
        hook, reason = split_hook(text[lead.end() :].strip())
        return Denial("hook", reason, lead[1], hook)
    return None


def classify(text: str, record: Record, call: str, tagged: bool = False) -> Denial | None:
    """The refusal in an error result, if it is one. Fields are preferred, as wording changes between versions."""
    if text.startswith("Exit code "):
        return None
    if text.startswith(OPERATORS_DENY):
        return Denial("user", text.removeprefix(OWN_MARK).strip())
    if lead := _HOOK.match(text):
        hook, reason = split_hook(text[lead.end() :])
        return Denial("hook", reason, lead[1] or "PreToolUse", hook)
    if denial := task_denial(text):
        return denial
    if failed := _WORKTREE_HOOK.match(text):
        return Denial("hook", failed[2].strip(), "WorktreeCreate", failed[1])
    if tagged and _SLEEP_GUARD.match(text):
        return Denial("rule", text.strip())
    decision = record.get("permissionDecision")
    decision = decision if isinstance(decision, dict) and decision.get("decision") == "reject" else {}
    if decision.get("source") == "hook":
        event = str(decision.get("reasonCode", "")).partition("hook:")[2]
        return Denial("hook", text.strip(), event or "PreToolUse")
    if record.get("toolDenialByPerson") or str(decision.get("source")).startswith("user"):
        return Denial("user", text.strip())
    marker = _marker(record, call)
    unanswered = marker == "user-rejected" and not text.startswith(_CHANNEL_FAILED)
    if _SILENT_HOOK.match(text):
        return Denial("hook", text.strip(), "PreToolUse")
    start = text[:4000].rstrip()
    kind = next((kind for kind, words in _WORDING.items() if words.match(text if kind == "rule" else start)), None)
    if unanswered and kind != "user" and decision.get("reasonCode") == "hook:PreToolUse":
        return Denial("hook", text.strip(), "PreToolUse", unanswered=True)
    if kind:
        return Denial(kind, text.strip(), unanswered=unanswered and kind != "user")
    return _by_marker(text.strip(), marker, decision)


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
        return Denial("approval", text, unanswered=True)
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
