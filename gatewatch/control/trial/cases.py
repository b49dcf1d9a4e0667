"""Finds in a transcript what a gate refused, and something that it let through.

The call that passed comes from the same thread. There is none for a deliberate loop, a skill's hook, or a hook with a
pattern in its `if`.
"""

from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from gatewatch.collectors.transcript_end import latest_events
from gatewatch.control.hook_verdict import HookVerdict
from gatewatch.detect.attribution import is_called, may_run
from gatewatch.detect.episodes.intent import spell
from gatewatch.detect.likeness import is_everyday, sort_of_call
from gatewatch.events import Event, HookCrashed, Prompt, Refused, Reply, StopChecked, ToolCall, ToolResult
from gatewatch.hook_events import HOOK_EVENTS, holds, is_per_tool, namesakes
from gatewatch.masking import mask, safe
from gatewatch.model.gate import Gate
from gatewatch.model.session import Session
from gatewatch.model.stand_ins import is_stand_in
from gatewatch.text import normalise, without_own_words
from gatewatch.times import local_time

# What a client writes for a hook that gives no reason.
_STOCK_REASONS = (
    "Blocked by hook",
    "Hook PreToolUse",
    "Execution stopped by",
    "Operation stopped by",
    "Permission denied by hook",
    "No stderr output",
)


class Case(NamedTuple):
    """One thing that a hook was asked about. Where the hook did not refuse it, `refusal` only says when and what."""

    refusal: Refused
    call: ToolCall | None = None

    @property
    def words(self) -> str:
        if self.call:
            return spell(self.call)
        what = f"the {HOOK_EVENTS[self.refusal.event or ''].refuses} at {local_time(self.refusal.time)}"
        return f"{what}: {safe(self.refusal.message, 80)}" if self.refusal.message and not self.refusal.id else what


def thread_events(session: Session, subagent: str | None) -> list[Event]:
    return latest_events(session.files.get(subagent or "", ""), session.format, session.id, subagent)


def is_wordless(message: str) -> bool:
    return not without_own_words(message) or message.startswith(_STOCK_REASONS) or is_stand_in(message)


def gives(verdict: HookVerdict, seen: str) -> bool:
    """Whether this is the refusal that was seen."""
    if verdict.blocks and verdict.failure and not verdict.reason:
        return any(words in seen for words in ("onFailure", "hook failed", "(hook errored)"))
    return verdict.blocks and (same_words(verdict.reason, seen) if verdict.reason.strip() else is_wordless(seen))


def same_words(reason: str, seen: str) -> bool:
    """A client may add to a reason or drop its full stop, and paths and numbers may differ from call to call."""
    reason, seen = (normalise(mask(without_own_words(text))).rstrip(".") for text in (reason, seen))
    return seen.startswith(reason) if reason else not seen


def refused_case(events: list[Event], gate: Gate, earlier: Refused | None = None) -> Case | None:
    """Its latest refusal, or else the latest thing that it crashed on; or `earlier`, if that is the gate's."""

    def its_own(event: Refused | HookCrashed) -> bool:
        named = not (event.hook and gate.hook) or mask(event.hook or "") == gate.hook
        named = named or bool(gate.definition and is_called(gate.definition, event.hook or ""))
        return named and (event.event in namesakes(gate.event) or getattr(event, "effect", "") == "wake")

    refusals = [event for event in reversed(events) if isinstance(event, Refused) and its_own(event)]
    # A reason may have come in a later record.
    found = [each for each in refusals if same_words(each.message, gate.message)]
    found = found or [each for each in refusals if each.time == gate.last_block]
    if not gate.blocks or (gate.crash_streak and not gate.streak):
        crashes = (event for event in reversed(events) if isinstance(event, HookCrashed) and its_own(event))
        found = [Refused(each.time, "", "hook", "", call=each.call) for each in crashes] or found
    if earlier:
        found = [each for each in refusals if each is earlier]
    if not found:
        return None
    refusal = replace(found[0], event=gate.event)
    return Case(
        refusal, next((each for each in events if isinstance(each, ToolCall) and each.id == refusal.call), None)
    )


def passed_cases(events: list[Event], gate: Gate, refused: Case) -> list[Case]:
    """The best for a comparison first. What went through while a grant may have held the gate open is left out."""
    blocks = (each.time for each in events if isinstance(each, Refused) and each.event in namesakes(gate.event))
    first_block = min(blocks, default=0.0)
    if is_per_tool(gate.event):
        found = [
            case for case in _passed_calls(events, gate.event) if case.call and _compares(case.call, refused, gate)
        ]
    else:
        found = list(_passed_turns(events, gate.event))
    found = [case for case in reversed(found) if not first_block <= case.refusal.time <= gate.last_open]
    if not (like := refused.call):
        return found

    def likeness(case: Case) -> tuple[bool, ...]:
        call = case.call or like
        return call.tool != like.tool, sort_of_call(call) == sort_of_call(like), not is_everyday(call)

    return sorted(found[:200], key=likeness)


def _compares(call: ToolCall, refused: Case, gate: Gate) -> bool:
    """It is another call than the refused one, and the gate was asked about it."""
    like = refused.call
    if like and call.tool == like.tool:
        return (call.input, call.digest) != (like.input, like.digest)
    return gate.definition is not None and may_run(gate.definition, call.tool)


def _passed_calls(events: list[Event], event: str) -> Iterator[Case]:
    if event == "PermissionRequest":
        return  # Nothing shows which calls needed approval.
    calls = {each.id: each for each in events if isinstance(each, ToolCall)}
    met = {each.call for each in events if isinstance(each, Refused | HookCrashed)}
    for result in events:
        if isinstance(result, ToolResult) and result.ran and result.call not in met and result.call in calls:
            call, before = calls[result.call], event == "PreToolUse"
            if before or result.failed == (event == "PostToolUseFailure"):
                yield Case(Refused(call.time if before else result.time, "", "hook", "", event, call=call.id), call)


def _passed_turns(events: list[Event], event: str) -> Iterator[Case]:
    """The stops or the prompts that drew no objection."""
    prompt, objected = None, False
    for each in events:
        if isinstance(each, Refused | HookCrashed) and each.event in namesakes(event):
            prompt, objected = None, True
        elif isinstance(each, Prompt):
            prompt = each if each.expanded or event == "UserPromptSubmit" else None
        elif isinstance(each, Reply):
            if prompt and holds(event) == "prompt":
                yield Case(Refused(prompt.time, "", "hook", "" if prompt.expanded else prompt.text, event))
            prompt, objected = None, False
        elif isinstance(each, StopChecked) and event in namesakes("Stop") and not objected:
            yield Case(Refused(each.time, "", "hook", "", event))
