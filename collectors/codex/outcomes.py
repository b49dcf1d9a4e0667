"""Reads a tool's output. Codex has no error flag, so failures and refusals are told by their wording.

A sandbox's denial counts as a refusal only where Codex marks it, as 0.118 does. Otherwise it is a failure.
"""

import re

from gatewatch.collectors.codex.calls import as_text, parse_arguments
from gatewatch.events import RefusalKind, Refused, ToolResult
from gatewatch.masking import shorten
from gatewatch.model.stand_ins import SANDBOX_DENIED
from gatewatch.text import lazy_pattern

ERROR_LENGTH = 500
BLOCKED = "blocked by PreToolUse hook: "

_HOOK = lazy_pattern(
    rf"(?:Command {BLOCKED}(.*?)(?:\. Command: .*)?|Tool call {BLOCKED}(.*?)(?:\. Tool: \S+)?)\Z", re.S
)
_REJECTED = lazy_pattern(r'\w+ failed(?: for `.*?`: )?[^\n]*?Rejected\(\\?"(.*?)\\?"\)"?(?: \})?\s*\Z', re.S)
_NO_SCRIPT = lazy_pattern(r"\S+: can't open file '.*': \[Errno 2\] .*|\S*sh: 0: (?:cannot|Can't) open .*")
_ESCAPE = lazy_pattern(r"\\(.)")
_WORDINGS: tuple[tuple[re.Pattern[str], RefusalKind], ...] = (
    (lazy_pattern(r"(?:patch |exec command )?rejected by user\Z|user (?:rejected|cancelled) MCP tool call"), "user"),
    (lazy_pattern(r"approval required by policy|approval policy is \w+.*; reject |patch rejected: "), "approval"),
    (lazy_pattern(r"This action was rejected due to unacceptable risk|[Aa]utomatic approval review"), "classifier"),
    (lazy_pattern(r"`.*` rejected: |rejected by configuration|MCP tool call blocked by ", re.S), "rule"),
)
# The sandbox's verdict is a Rust value, printed after the command, and sometimes printed again inside a string.
_SANDBOX = lazy_pattern(
    r"(?:\w+ failed(?: for `(?s:.*?)`)?|execution error): "
    r'(?:SandboxDenied|(?P<nested>\w+ \{ message: ")?(?:Codex\()?Sandbox\(Denied) \{'
)
_PRINTED = lazy_pattern(r'(?:message|text): "((?:[^"\\]++|\\.)++)')
# Some versions first repeat the command, which may have many lines.
_HEADER = lazy_pattern(
    r"(?:Command: (?s:.*?)\n(?=Chunk ID: |Wall time: ))?(?:Chunk ID: \w+\n)?(?:Wall time: .*\n)?"
    r"(?:(?:Process exited with code|Exit code:) (-?\d{1,12})|Process running).*\n"
)
_ABORTED = lazy_pattern(r"(?:Wall time: .*\n)?(?:command )?aborted(?: by user|\Z)")
_ERROR = lazy_pattern(
    r"unsupported (?:custom tool )?call|(?:failed|unable) to |[\w/]+(?: \w+)? failed\b|execution error"
)


def output_parts(output: object) -> list[str]:
    """An output is a string, or a list of parts of which some are text."""
    if isinstance(output, list):
        return [as_text(part.get("text")) for part in output if isinstance(part, dict)]
    return [as_text(output)]


def unescape(text: str) -> str:
    return _ESCAPE.sub(lambda escape: {"n": "\n", "t": "\t"}.get(escape[1], escape[1]), text)


def refusal(time: float, refusal_id: str, call: str, text: str, declined: bool = False) -> Refused | None:
    """The refusal that `text` is, if any. `declined`: Codex asked for an approval and did not get it."""
    if hook := _HOOK.match(text):
        reason = hook[1] or hook[2] or ""
        return Refused(time, refusal_id, "hook", reason, "PreToolUse", call=call, crashed=is_crash(reason))
    if denied := _SANDBOX.match(text):
        details = text[denied.end() :]
        printed = _PRINTED.search(unescape(details) if denied["nested"] else details)
        reason = f"{SANDBOX_DENIED}\n{unescape(printed[1])}" if printed else SANDBOX_DENIED
        return Refused(time, refusal_id, "rule", reason.strip(), call=call)
    rejected = _REJECTED.match(text)
    reason = unescape(unescape(rejected[1])) if rejected else text
    for wording, kind in _WORDINGS:
        if wording.match(reason):
            return Refused(time, refusal_id, kind, reason, call=call)
    if declined or (rejected and not reason.startswith("Failed to create unified exec process")):
        # Most likely a PermissionRequest hook, but nothing marks it as one.
        return Refused(time, refusal_id, "other", reason, call=call)
    return None


def result(time: float, call: str, text: str) -> ToolResult | None:
    """What Codex's own wording says of a call that was not refused; None if `text` is not in that wording."""
    if header := _HEADER.match(text):
        code = int(header[1] or 0)
        return exited(time, call, code, text[header.end() :].partition("Output:\n")[2])
    if text.startswith('{"output":') and (wrapped := _wrapped_result(time, call, text)):
        return wrapped
    if _ABORTED.match(text):
        return ToolResult(time, call, ran=False)
    if _ERROR.match(text):
        return failure(time, call, text)
    return None


def _wrapped_result(time: float, call: str, text: str) -> ToolResult | None:
    """Older versions give a patch's or a command's result as JSON."""
    fields = parse_arguments(text)
    code = metadata.get("exit_code") if isinstance(metadata := fields.get("metadata"), dict) else None
    return exited(time, call, code, as_text(fields["output"])) if type(code) is int else None


def is_shell_error(text: str) -> bool:
    """Codex's own words for a command that it could not see through."""
    return text.startswith(("exec_command failed", "execution error")) or bool(_ABORTED.match(text))


def is_crash(reason: str) -> bool:
    """Whether a hook's reason is its own failure: it failed closed, or there is no script to run."""
    return reason.startswith("PreToolUse hook failed") or bool(_NO_SCRIPT.fullmatch(reason.strip()))


def exited(time: float, call: str, code: int, output: str) -> ToolResult:
    if not code:
        return ToolResult(time, call, output=output)
    text = f"Exit code {code}\n{shorten(output, ERROR_LENGTH)}".strip()
    return ToolResult(time, call, failed=True, text=text, output=output)


def failure(time: float, call: str, text: str) -> ToolResult:
    """A call that failed with no proof that it had reached its gates."""
    return ToolResult(time, call, failed=True, ran=False, text=shorten(text, ERROR_LENGTH))
