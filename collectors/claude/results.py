"""Turns a tool's result into events: a success, a failure, or a refusal."""

from gatewatch.collectors.base import Record
from gatewatch.collectors.claude.content import text_of
from gatewatch.collectors.claude.denials import Denial, classify, is_fallout, is_tools_own_error, task_denial, untagged
from gatewatch.collectors.claude.hook_records import WRITES, HookRecords, hook_refusal
from gatewatch.collectors.records import text_field
from gatewatch.events import Event, OwnWords, Passed, Refused, SubagentEnded, ToolResult, TurnEnded
from gatewatch.masking import shorten

LONGEST_MESSAGE = 16_000
INTERRUPTED = "[Request interrupted by user"
_TOLD_TO_WAIT = "STOP what you are doing and wait for the user"


def tool_result(block: Record, record: Record, time: float, hooks: HookRecords, out: list[Event]) -> None:
    call, printed = block["tool_use_id"], block.get("content")
    if type(call) is not str:
        raise TypeError("a result names its call")
    meets = hooks.meets.pop(call, "") if hooks.meets else ""
    if block.get("is_error") is True:
        _error(text_of(printed), call, meets, record, time, hooks, out)
    elif meets == "TaskCompleted" and (denial := task_denial(shorten(text_of(printed), LONGEST_MESSAGE))):
        _refused(denial, call, time, hooks, out)
    else:
        output = printed if type(printed) is str else ""
        out.append(ToolResult(time, call, output=output, ends_turn=record.get("toolEndsTurn") is True))
        if meets and meets != WRITES:
            out.append(Passed(time, meets))
        detail = record.get("toolUseResult") or record.get("tool_use_result")
        if type(detail) is dict and "agentId" in detail and detail.get("status") == "completed":
            # A headless run's output knows a subagent only by the call that started it.
            out.append(SubagentEnded(time, text_field(detail, "agentId") if "toolUseResult" in record else call))


def _error(
    printed: str, call: str, meets: str, record: Record, time: float, hooks: HookRecords, out: list[Event]
) -> None:
    raw = shorten(printed, LONGEST_MESSAGE)
    text = untagged(raw)
    # The client tags the errors that it finds before any hook is asked.
    tagged = text != raw
    if is_fallout(text):
        out.append(ToolResult(time, call, ran=False))
        out += [TurnEnded(time, "interrupted")] if text.startswith(INTERRUPTED) else []
        return
    denial = hooks.about_call(call).applied_to(classify(text, record, call, tagged))
    if denial is None and meets == WRITES and not (tagged or is_tools_own_error(text)):
        denial = Denial("hook", text.strip(), "PreToolUse")
    if denial is None:
        out.append(ToolResult(time, call, failed=True, ran=not tagged, text=shorten(text, 2000), output=printed))
    else:
        _refused(denial, call, time, hooks, out)
    if record.get("toolDenialEndsTurn") is True:
        out.append(TurnEnded(time, "halted", text))


def _refused(denial: Denial, call: str, time: float, hooks: HookRecords, out: list[Event]) -> None:
    if denial.kind == "hook" and denial.event:
        refusal = hook_refusal(time, call, denial.event, denial.hook, denial.message, call)
        hooks.note_refusal(refusal)
        out += [refusal, ToolResult(time, call, ran=False)] if isinstance(refusal, OwnWords) else [refusal]
    else:
        out.append(refused := Refused(time, call, denial.kind, denial.message, call=call))
        refused.effect = "halt" if denial.kind == "user" and _TOLD_TO_WAIT in denial.message else ""
