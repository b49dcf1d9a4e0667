"""Codex's own record that a tool ran, which is separate from the output that the model sees."""

from typing import NamedTuple
from zlib import crc32

from gatewatch.collectors.base import Record
from gatewatch.collectors.codex.calls import PATCH, SHELL, as_text, command_line, tool_name
from gatewatch.collectors.codex.outcomes import ERROR_LENGTH, exited
from gatewatch.events import ToolCall, ToolResult
from gatewatch.masking import shorten


class Execution(NamedTuple):
    call: ToolCall
    status: str
    """`completed`, `failed` or `declined`."""
    output: str
    exit_code: int | None = None

    def result(self, call: str) -> ToolResult:
        if self.exit_code:
            return exited(self.call.time, call, self.exit_code, self.output)
        failed = self.status == "failed"
        text = shorten(self.output, ERROR_LENGTH) if failed else ""
        return ToolResult(self.call.time, call, failed, text=text, output=self.output)


def read_execution(time: float, item: Record, cwd: str) -> Execution | None:
    """From a typed item, or from the event that legacy history has in its place."""
    kind, status = item.get("type"), as_text(item.get("status"))
    call = as_text(item.get("id") or item.get("call_id"))
    if kind == "CommandExecution" and item.get("source") != "user_shell":
        command = ToolCall(time, call, SHELL, command_line(item.get("command")), shell=True, cwd=cwd)
        code = item.get("exit_code")
        known = isinstance(code, int) and abs(code) < 2**32
        return Execution(command, status, as_text(item.get("aggregated_output")), code if known else None)
    if kind in ("FileChange", "patch_apply_end"):
        path, *others = [as_text(name) for name in item.get("changes") or ()] or [""]
        digest = crc32(ascii(item.get("changes")).encode())
        patch = ToolCall(time, call, PATCH, path, path=path, writes=True, cwd=cwd, digest=digest)
        patch.other_paths = tuple(others[:50])
        return Execution(patch, status, as_text(item.get("stderr")))
    if kind == "McpToolCall":
        return Execution(_mcp_call(time, call, item, cwd), status, as_text((item.get("error") or {}).get("message")))
    if kind == "mcp_tool_call_end":
        answer = item["result"]
        status = "failed" if "Err" in answer or answer["Ok"].get("isError") else "completed"
        return Execution(_mcp_call(time, call, item["invocation"], cwd), status, as_text(answer.get("Err")))
    return None


def _mcp_call(time: float, call: str, invocation: Record, cwd: str) -> ToolCall:
    tool = tool_name(as_text(invocation.get("tool")), f"mcp__{invocation.get('server')}".replace("-", "_"))
    return ToolCall(time, call, tool, "", cwd=cwd)
