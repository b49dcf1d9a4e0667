"""Follows one code-mode script, and reports the tools inside it in place of the script itself.

A denial that a script catches and does not print leaves no trace.
"""

import re
import zlib

from msgspec import Struct

from gatewatch.collectors.codex import outcomes
from gatewatch.collectors.codex.calls import PATCH, POLL, SCRIPT, SHELL, describe, tool_name
from gatewatch.collectors.codex.executions import Execution
from gatewatch.collectors.codex.javascript import scan
from gatewatch.events import Event, Refused, ToolCall, ToolResult
from gatewatch.model.stand_ins import DECLINED
from gatewatch.text import lazy_pattern

_ERROR_MARK = "Script error:\n"
_CHUNK = lazy_pattern(
    r'"chunk_id":\s*"(\w+)",[^{}]{0,80}?"(?:exit_code":\s*(-?\d{1,12})|session_id":\s*\d+)'
    r'(?:[^{}]{0,80}?"output":\s*"((?:[^"\\]++|\\.)*+))?'
)
_RESULT_TEXT = lazy_pattern(r'"output":\s*"[^"\\]*(?:\\.[^"\\]*)*"')
_PRINTED_DENIAL = lazy_pattern(rf'"((?:Command|Tool call) {outcomes.BLOCKED}(?:[^"\\]|\\.)*)"')
_PLAIN_DENIAL = lazy_pattern(rf"(?:Command|Tool call) {outcomes.BLOCKED}.*", re.S)
_NAMED_TOOL = lazy_pattern(r"\ATool call blocked .*\. Tool: (\S+)\Z", re.S)
_JAVASCRIPT_ERROR = lazy_pattern(r"\w*Error\b")
_MOST_EXITS = 256


def _digest(call: ToolCall) -> int:
    """Parser state is stored, and a command may hold a secret."""
    return zlib.crc32(call.input.encode(errors="replace")) if call.shell else 0


class Slot(Struct):
    """A call that is written in the script and has no result yet."""

    id: str
    tool: str
    digest: int = 0
    """Of the command; 0 if the script computes it."""
    declined: bool = False


class Script(Struct):
    id: str
    started: float
    slots: list[Slot]
    straight: bool
    polls_only: bool
    """It starts no command, so any command result that it prints is of an older one."""
    cell: str = ""
    """Set once it has yielded; `wait` then brings the rest of its output."""
    exits: list[int] = []
    """Exit codes already reported, which the script may print again."""
    succeeded: str = ""
    """The latest call to finish, if it gave the script a value rather than an exception."""
    echoes: bool = False
    """A command printed the words of a denial, so finding them in the output proves nothing."""
    extras: int = 0
    uncoded: int = 0
    """Failures already reported with no exit code, as when the sandbox stops an approved command."""

    @classmethod
    def begin(cls, time: float, call: str, source: str, cwd: str, out: list[Event]) -> "Script":
        written, straight = scan(source)
        calls = [
            describe(time, f"{call}#{index}" if index else call, tool_name(inner.name), inner.raw, inner.arguments, cwd)
            for index, inner in enumerate(written)
        ] or [describe(time, call, SCRIPT, source, {}, cwd)]
        out += calls
        slots = [Slot(inner.id, inner.tool, _digest(inner)) for inner in calls]
        return cls(call, time, slots, straight, polls_only=all(inner.tool != SHELL for inner in calls))

    def slot_for(self, call: ToolCall) -> Slot | None:
        alike = [slot for slot in self.slots if slot.tool == call.tool and not slot.declined]
        return next((slot for digest in (_digest(call), 0) for slot in alike if slot.digest == digest), None)

    def executed(self, execution: Execution, out: list[Event]) -> None:
        call = execution.call
        slot = self.slot_for(call)
        if slot is None:
            out.append(call)
            slot = Slot(call.id, call.tool)
            self.slots.append(slot)
        if execution.status == "declined":
            slot.declined = True
            return
        self.slots.remove(slot)
        self.echoes |= outcomes.BLOCKED in execution.output
        # A command that exits with an error still gives a value; one that cannot start has the code -1.
        gave_value = execution.status == "completed" or (execution.exit_code or 0) > 0
        self.succeeded = slot.id if gave_value else ""
        if execution.exit_code is not None:
            self.exits = [*self.exits[-_MOST_EXITS:], execution.exit_code]
        elif call.shell and execution.status == "failed":
            self.uncoded += 1
        denied = call.tool not in (SHELL, PATCH) and outcomes.refusal(call.time, call.id, slot.id, execution.output)
        out.append(denied or execution.result(slot.id))

    def output(self, time: float, record_id: str, parts: list[str], out: list[Event]) -> bool:
        """Take what the script printed. True if the script is over."""
        header, _, first = parts[0].partition("Output:\n")
        printed, error = [first, *parts[1:]], ""
        if header.startswith("Script failed"):
            printed[-1], _, error = printed[-1].rpartition(_ERROR_MARK)
        elif not header.startswith("Script "):
            printed, error = [], parts[0]
        self._printed_results(time, printed, out)
        if not self.straight and not self.echoes:
            # A result that the script printed may quote a denial, as a search of old logs does.
            self._caught_denials(time, record_id, [_RESULT_TEXT.sub("", part) for part in printed], out)
        if error:
            self._failed(time, record_id, error, out)
        if running := re.match(r"Script running with cell ID (\S+)", header):
            self.cell = running[1]
            return False
        proven = self.straight and header.startswith("Script completed")
        for slot in self.slots:
            declined = Refused(time, f"{record_id}:{slot.id}", "other", DECLINED, call=slot.id)
            out.append(declined if slot.declined else ToolResult(time, slot.id, ran=proven and slot.tool != SCRIPT))
        return True

    def _take(self, time: float, tools: tuple[str, ...], otherwise: str, out: list[Event]) -> Slot:
        """The first open call of one of `tools`. A loop makes more calls than are written, so there may be none."""
        if slot := next((slot for slot in self.slots if slot.tool in tools), None):
            self.slots.remove(slot)
            return slot
        self.extras += 1
        slot = Slot(f"{self.id}+{self.extras}", otherwise)
        out.append(ToolCall(time, slot.id, slot.tool, ""))
        return slot

    def _printed_results(self, time: float, printed: list[str], out: list[Event]) -> None:
        """The only trace of a command that is still running, and of any command in legacy history."""
        chunks = {chunk[1]: chunk for part in printed for chunk in _CHUNK.finditer(part)}
        for chunk in chunks.values():
            code = int(chunk[2] or 0)
            if chunk[2] and code in self.exits:
                self.exits.remove(code)
                continue
            if code and self.uncoded:
                self.uncoded -= 1
                continue
            slot = self._take(time, (SHELL, POLL), POLL if self.polls_only else SHELL, out)
            out.append(outcomes.exited(time, slot.id, code, outcomes.unescape(chunk[3] or "")))

    def _refused(self, time: float, refusal_id: str, text: str, out: list[Event], refusals: int = 1) -> bool:
        """`refusals`: how many the script has yet to account for, this one included."""
        declined = next((slot for slot in self.slots if slot.declined), None)
        refused = outcomes.refusal(time, refusal_id, "", text, declined is not None)
        if refused is None:
            return False
        if declined and refused.event != "PreToolUse":
            self.slots.remove(declined)
            refused.call = declined.id
        else:
            tools = _refused_tools(text)
            suspects = [slot.tool for slot in self.slots if slot.tool in tools]
            # Codex does not say which of several calls in flight was refused, so none of them is blamed.
            known = self.straight or len(suspects) <= refusals
            refused.call = self._take(time, tools if known else (), (*suspects, *tools)[0], out).id
        out.append(refused)
        return True

    def _failed(self, time: float, record_id: str, error: str, out: list[Event]) -> None:
        known = outcomes.result(time, "", error)
        if self._refused(time, record_id, error, out) or (known and not known.failed):
            return
        own_error = _JAVASCRIPT_ERROR.match(error) or outcomes.is_shell_error(error)
        if self.straight and self.succeeded and not self.slots and not own_error:
            # Every call gave a value and the script cannot throw bare text, so a hook replaced the last result.
            out.append(Refused(time, record_id, "hook", error, "PostToolUse", call=self.succeeded))
        elif self.slots or self.succeeded or _JAVASCRIPT_ERROR.match(error):
            slot = self._take(time, tuple(slot.tool for slot in self.slots), SCRIPT, out)
            out.append(outcomes.failure(time, slot.id, error))

    def _caught_denials(self, time: float, record_id: str, printed: list[str], out: list[Event]) -> None:
        """Denials that the script caught and printed. Each needs a call that is not known to have run."""
        denials: list[str] = []
        for part in printed:
            if outcomes.BLOCKED in part:
                quoted = [outcomes.unescape(denial) for denial in _PRINTED_DENIAL.findall(part)]
                denials += quoted or _PLAIN_DENIAL.findall(part)
        for index, denial in enumerate(denials):
            if any(slot.tool in _refused_tools(denial) for slot in self.slots):
                self._refused(time, f"{record_id}:{index}", denial, out, len(denials) - index)


def _refused_tools(text: str) -> tuple[str, ...]:
    if named := _NAMED_TOOL.match(text):
        return (named[1],)
    if text.startswith("patch "):
        return (PATCH,)
    return (SHELL,) if text.startswith("exec") else (SHELL, PATCH)
