"""Reads Copilot's tool calls, and how each ended."""

import re
from zlib import crc32

import orjson

from gatewatch.collectors.base import Record
from gatewatch.collectors.copilot.names import TOOLS
from gatewatch.collectors.records import table_of, text_field
from gatewatch.events import Event, OwnWords, RefusalKind, Refused, ToolCall, ToolResult
from gatewatch.masking import shorten
from gatewatch.text import OWN_MARK, lazy_pattern

_LONGEST_INPUT, _LONGEST_ERROR = 4000, 500
_PATCHED = lazy_pattern(r"^\*\*\* (?:Add|Update|Delete) File: (.*\S)", re.MULTILINE)
_HOLDS_HOOKS = lazy_pattern(r"(?:^|/)(?:settings(?:\.local)?|hooks(?:/.+)?)\.json$")
_EXIT_CODE = lazy_pattern(r"<[^<>\n]*with exit code (-?\d{1,12})>\s*\Z")
_NEVER_RAN = lazy_pattern(r"""Tool '.*' does not exist|"\w+": |Multiple validation errors|.{0,60}(?:abort|cancel)""")
_HOOK_ERRORED = lazy_pattern(r"(?s)Denied by preToolUse hook.{0,4200}\(hook errored\)\Z")
_BY_A_HOOK = (
    (lazy_pattern(r'Denied by preToolUse hook(?: from "[^"]*")?(?: \(unable to ask[^)]*\))?(?:: |\Z)'), "PreToolUse"),
    (lazy_pattern(r"Permission denied by a PermissionRequest hook[:.]? ?"), "PermissionRequest"),
    (lazy_pattern(r"Tool result blocked: "), "PostToolUse"),
)
_BY_OTHERS: tuple[tuple[re.Pattern[str], RefusalKind], ...] = (
    (lazy_pattern(r"Permission to [^\n]{0,80} due to the following rules|.{0,200}content exclusion"), "rule"),
    (lazy_pattern(r"Permission denied (?:because no interactive|and could not request permission)"), "approval"),
    (lazy_pattern(r"The user rejected this tool call|Denied by user"), "user"),
)


def tool_call(time: float, request: Record, cwd: str, branch: str) -> ToolCall:
    name, given = text_field(request, "name"), request.get("arguments")
    written, fields = given if type(given) is str else orjson.dumps(given or {}).decode(), table_of(given)
    call = ToolCall(time, text_field(request, "toolCallId"), TOOLS.get(name, name), "", cwd=cwd, branch=branch)
    patch = text_field(fields, "input") or text_field(fields, "patch") or written if name == "apply_patch" else ""
    if call.tool == "Bash" and (command := text_field(fields, "command")):
        call.shell, written = True, command
    elif paths := _PATCHED.findall(patch) or [text_field(fields, "path")] * (call.tool in ("Read", "Write", "Edit")):
        call.path, call.other_paths = paths[0], tuple(paths[1:50])
        call.writes = bool(call.path) and call.tool != "Read" and fields.get("command") != "view"
        if call.writes:
            call.digest = crc32(written.encode(errors="replace"))
        if call.writes and any(map(_HOLDS_HOOKS.search, paths)):
            call.content = _changed(patch, "+") or text_field(fields, "file_text") or text_field(fields, "new_str")
            call.replaced = _changed(patch, "-") or text_field(fields, "old_str")
            call.content, call.replaced = shorten(call.content, _LONGEST_INPUT), shorten(call.replaced, _LONGEST_INPUT)
    call.input = shorten(call.path or written, _LONGEST_INPUT)
    return call


def _changed(patch: str, sign: str) -> str:
    return "\n".join(line[1:] for line in patch.splitlines() if line.startswith(sign))


def is_crash(denial: str) -> bool:
    return bool(_HOOK_ERRORED.match(denial))


def denial(time: float, refusal: str, call: str, text: str, cause: str = "") -> list[Event]:
    """`cause` is how the hook crashed, where `text` says that it did."""
    if is_crash(text):
        return [Refused(time, refusal, "hook", f"{cause}\n{text}".strip(), "PreToolUse", call=call, crashed=True)]
    for wording, event in _BY_A_HOOK:
        if lead := wording.match(text):
            reason, ran = text[lead.end() :] or text, ToolResult(time, call, ran=event == "PostToolUse")
            if reason.startswith(OWN_MARK):
                return [OwnWords(time, reason), ran]
            refused = Refused(time, refusal, "hook", reason, event, call=call)
            return [ran, refused] if ran.ran else [refused]
    kind: RefusalKind = next((kind for wording, kind in _BY_OTHERS if wording.match(text)), "other")
    return [Refused(time, refusal, kind, text, call=call)]


def outcome(time: float, record_id: str, data: Record, ends_turn: bool) -> list[Event]:
    call, error = text_field(data, "toolCallId"), table_of(data.get("error"))
    if data.get("success") is False:
        text = text_field(error, "message") or text_field(data, "error")
        if error.get("code") in ("denied", "rejected"):
            return denial(time, record_id, call, text)
        return [ToolResult(time, call, True, not _NEVER_RAN.match(text), shorten(text, _LONGEST_ERROR))]
    output = text_field(table_of(data.get("result")), "content")
    code = table_of(data.get("shellExecution")).get("exitCode")
    # Early versions give the status only in words, after the output.
    if trailer := _EXIT_CODE.search(output, max(0, len(output) - 200)):
        code, output = int(trailer[1]) if code is None else code, output[: trailer.start()]
    if type(code) is int and code:
        text = f"Exit code {code}\n{shorten(output, _LONGEST_ERROR)}".strip()
        return [ToolResult(time, call, failed=True, text=text, output=output)]
    return [ToolResult(time, call, output=output, ends_turn=ends_turn)]
