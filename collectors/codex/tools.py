"""Pairs one thread's tool calls with their outputs, in both tool styles."""

from msgspec import Struct

from gatewatch.collectors.base import Record
from gatewatch.collectors.codex import outcomes
from gatewatch.collectors.codex.calls import SCRIPT, SHELL, as_text, describe, parse_arguments, tool_name
from gatewatch.collectors.codex.code_mode import Script
from gatewatch.collectors.codex.executions import Execution
from gatewatch.events import Event, Refused, ToolResult
from gatewatch.masking import shorten

_MOST_OPEN = 256


class OpenCall(Struct):
    tool: str
    status: str = ""
    """From its `Execution`, once there is one."""
    cell: str = ""
    """The yielded script that it waits for."""


class Tools(Struct):
    calls: dict[str, OpenCall] = {}
    scripts: dict[str, Script] = {}

    def called(self, time: float, item: Record, cwd: str, out: list[Event]) -> None:
        call, name = as_text(item.get("call_id")), as_text(item.get("name"))
        raw = as_text(item.get("arguments") or item.get("input"))
        if name == SCRIPT and item["type"] == "custom_tool_call":
            self.scripts[call] = Script.begin(time, call, raw, cwd, out)
        else:
            tool = tool_name(name, as_text(item.get("namespace")))
            arguments = parse_arguments(raw) if item["type"] == "function_call" else {}
            self.calls[call] = OpenCall(tool, cell=as_text(arguments.get("cell_id")) if name == "wait" else "")
            out.append(describe(time, call, tool, raw, arguments, cwd))
        for table in (self.calls, self.scripts):
            if len(table) > _MOST_OPEN:
                del table[next(iter(table))]

    def executed(self, execution: Execution, started: float, out: list[Event]) -> None:
        if direct := self.calls.get(execution.call.id):
            direct.status = execution.status
            return
        # A command that outlived its own call met its gates back then, so its end is no pass now.
        scripts = [script for script in self.scripts.values() if script.started <= started + 0.002]
        if scripts:
            next((script for script in scripts if script.slot_for(execution.call)), scripts[-1]).executed(
                execution, out
            )

    def answered(self, time: float, item: Record, out: list[Event]) -> None:
        call = as_text(item.get("call_id"))
        record_id = as_text(item.get("id")) or call
        parts = outcomes.output_parts(item.get("output")) or [""]
        script = self.scripts.get(call)
        if script is None:
            direct = self.calls.pop(call, None) or OpenCall("")
            script = next((each for each in self.scripts.values() if each.cell and each.cell == direct.cell), None)
            if script is None:
                out += _direct_outcome(time, record_id, call, direct, "\n".join(parts))
                return
            out.append(ToolResult(time, call, ran=False))
        if script.output(time, record_id, parts, out):
            del self.scripts[script.id]


def _direct_outcome(time: float, record_id: str, call: str, direct: OpenCall, text: str) -> list[Event]:
    declined = direct.status == "declined"
    if direct.status != "completed" and (refused := outcomes.refusal(time, record_id, call, text, declined)):
        return [refused]
    result = outcomes.result(time, call, text)
    if result and (result.ran or not direct.status):
        return [result]
    if direct.tool == SHELL and not direct.status:
        return [outcomes.failure(time, call, text)]
    failed = direct.status == "failed"
    ran = ToolResult(time, call, failed, text=shorten(text, outcomes.ERROR_LENGTH) if failed else "")
    if direct.tool != SHELL or outcomes.is_shell_error(text):
        return [ran]
    # The command ran, yet its output lacks Codex's header: a hook put its reason in the output's place.
    return [ran, Refused(time, record_id, "hook", text, "PostToolUse", call=call)]
