"""Describes one entry of a reply's `toolCalls`, and how it ended."""

import os
from zlib import crc32

import orjson

from gatewatch.collectors.base import Record
from gatewatch.collectors.gemini import hook_words
from gatewatch.collectors.gemini.content import notes_in, own_part, parts_of, split_context, text_of
from gatewatch.collectors.records import table_of, text_field
from gatewatch.events import Event, OwnWords, Refused, ToolCall, ToolResult
from gatewatch.masking import shorten
from gatewatch.model.stand_ins import DECLINED
from gatewatch.text import lazy_pattern

SHELL = "run_shell_command"
WRITERS = ("write_file", "replace")
FINISHED = ("success", "error", "cancelled")
HALTED = "Agent execution stopped by hook: "
_BLOCKED, _RESULT_BLOCKED = "Tool execution blocked: ", "Tool result blocked: "
_LONGEST_INPUT, _LONGEST_ERROR = 4000, 2000
_WRAPPER = lazy_pattern(r"\A<untrusted_context>\n|\n</untrusted_context>\Z")
_EXIT = lazy_pattern(r"\nExit Code: (-?[1-9]\d{0,9})(?:\n(?:Signal|Background PIDs|Process Group PGID): .*)*\Z")
_NEEDS_A_PERSON = lazy_pattern(r'Tool execution for ".*" requires user confirmation')


def describe(time: float, entry: Record, project: str) -> ToolCall:
    call, tool, given = text_field(entry, "id"), text_field(entry, "name"), table_of(entry.get("args"))
    if tool == SHELL and (command := text_field(given, "command")):
        folder = os.path.join(project, below) if (below := text_field(given, "dir_path")) else project
        return ToolCall(time, call, tool, shorten(command, _LONGEST_INPUT), shell=True, cwd=folder)
    written = orjson.dumps(given)
    if not (path := text_field(given, "file_path")):
        return ToolCall(time, call, tool, shorten(written.decode(), _LONGEST_INPUT), cwd=project)
    made = ToolCall(time, call, tool, shorten(path, _LONGEST_INPUT), path=path, writes=tool in WRITERS, cwd=project)
    if made.writes:
        made.digest = crc32(written)
        if path.endswith(("settings.json", "hooks.json")):
            made.content = shorten(text_field(given, "content") or text_field(given, "new_string"), _LONGEST_INPUT)
            made.replaced = shorten(text_field(given, "old_string"), _LONGEST_INPUT)
    return made


def response_of(entry: Record) -> Record:
    responses = (table_of(table_of(part).get("functionResponse")) for part in parts_of(entry.get("result")))
    return table_of(next(filter(None, responses), {}).get("response"))


def blocked_at(entry: Record) -> str:
    """The event whose hook refused it, if one did. Only what the screen showed tells of one after the tool."""
    if entry.get("status") != "error":
        return ""
    if text_field(response_of(entry), "error").startswith((_BLOCKED, HALTED)):
        return "PreToolUse"
    return "PostToolUse" if text_field(entry, "resultDisplay").startswith((_RESULT_BLOCKED, HALTED)) else ""


def outcome(time: float, refusal: str, entry: Record, hook: str | None) -> list[Event]:
    """For a finished call. `hook` is the one that failed at the event of `blocked_at`."""
    call, response = text_field(entry, "id"), response_of(entry)
    error = text_field(response, "error")
    if event := blocked_at(entry):
        return _refused_by_hook(time, refusal, entry, event, hook)
    if entry.get("status") == "cancelled":
        declined = error.endswith(("User denied execution.", "User did not allow tool call"))
        return [Refused(time, refusal, "user", DECLINED, call=call) if declined else ToolResult(time, call, ran=False)]
    if entry.get("status") == "error":
        if error.startswith("Tool execution denied by policy"):
            return [Refused(time, refusal, "rule", error, call=call)]
        if _NEEDS_A_PERSON.match(error):
            return [Refused(time, refusal, "approval", error, call=call)]
        # Bad arguments fail in the same way, before any hook is asked.
        return [ToolResult(time, call, failed=True, ran=False, text=shorten(error, _LONGEST_ERROR))]
    output, contexts = split_context(text_of(response.get("output")))
    return [_result(time, entry, _WRAPPER.sub("", output)), *notes_in(time, contexts)]


def _refused_by_hook(time: float, refusal: str, entry: Record, event: str, hook: str | None) -> list[Event]:
    call, reason = text_field(entry, "id"), text_field(response_of(entry), "error")
    before = event == "PreToolUse"
    halts = (reason if before else text_field(entry, "resultDisplay")).startswith(HALTED)
    reason = reason.removeprefix(HALTED if halts else _BLOCKED)
    result = ToolResult(time, call, ran=not before)
    if halts and own_part(reason):
        return [result, hook_words.halt(time, event, reason)]
    said = hook_words.block(time, refusal, event, reason, hook, call)
    if isinstance(said, OwnWords):
        return [result, said]
    events: list[Event] = [said] if before else [result, said]
    if halts:
        said.effect = "halt"
        events.append(hook_words.halt(time, event, reason))
    return events


def _result(time: float, entry: Record, output: str) -> ToolResult:
    result = ToolResult(time, text_field(entry, "id"), output=output)
    if entry.get("name") == SHELL:
        end = output[-500:]
        exited = _EXIT.search(end)
        result.output = output.removesuffix(exited[0] if exited else "").removeprefix("Output: ")
        if exited:
            result.failed, result.text = True, f"Exit code {exited[1]}\n{shorten(result.output, _LONGEST_ERROR)}"
    return result
