"""A headless run's `hook_response`. It names no command, and its blocks also come as feedback or as results."""

from gatewatch.collectors.base import Record
from gatewatch.collectors.claude.call_hooks import CallHooks, kept_message
from gatewatch.collectors.claude.hook_records import HookRecords, output_of
from gatewatch.collectors.records import table_of, text_field
from gatewatch.events import STOP_EVENTS, Event, HookCrashed, TurnEnded
from gatewatch.hook_events import answers, holds


def hook_response(record: Record, time: float, hooks: HookRecords, out: list[Event]) -> None:
    event, status = hooks.own_name(text_field(record, "hook_event")), record.get("exit_code")
    output = output_of(text_field(record, "stdout"))
    specific = table_of(output.get("hookSpecificOutput"))
    if record.get("outcome") == "cancelled":
        out.append(HookCrashed(time, event, None, "timed out"))
    elif status not in (0, 2, None):
        out.append(HookCrashed(time, event, None, f"exit {status}: {text_field(record, 'stderr').strip()}"))
    elif event in STOP_EVENTS:
        if status == 0 and output.get("continue") is False:
            out.append(TurnEnded(time, "halted", text_field(output, "stopReason"), event))
        elif status == 0 and (context := text_field(specific, "additionalContext")):
            hooks.context(context, time, out)
    elif holds(event) in ("call", "result"):
        _answered(hooks, event, status == 2, output, specific)


def _answered(hooks: HookRecords, event: str, exited_2: bool, output: Record, specific: Record) -> None:
    decision, blocks = specific.get("permissionDecision"), exited_2 or output.get("decision") == "block"
    halts = output.get("continue") is False or decision == "defer" or (blocks and event == "PostToolBatch")
    if halts and "halt" in answers(event):
        hooks.halting = event
    if decision == "ask":
        hooks.calls.setdefault("", CallHooks()).askers.append(None)
    elif table_of(specific.get("decision")).get("behavior") == "deny":
        hooks.calls.setdefault("", CallHooks()).at_permission = True
    elif decision == "deny" and (message := text_field(output, "systemMessage")):
        hooks.calls.setdefault("", CallHooks()).messages.append(kept_message(message))
