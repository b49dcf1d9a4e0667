"""Reads a hook's answer as Claude Code does."""

from contextlib import suppress
from typing import Any, Literal

import msgspec
import orjson
from msgspec import Struct

from gatewatch.collectors.base import Record
from gatewatch.collectors.claude.denials import is_crash
from gatewatch.collectors.records import table_of, text_field
from gatewatch.control.hook_runner import Ran
from gatewatch.control.hook_verdict import HookVerdict, failed, json_refusal
from gatewatch.hook_events import answers, holds
from gatewatch.model.setup import HookDef


class _Specific(Struct, rename="camel"):
    hook_event_name: str
    permission_decision: Literal["allow", "deny", "ask", "defer"] = "allow"
    permission_decision_reason: str = ""
    additional_context: str = ""
    updated_input: dict[str, Any] = {}


class _Answer(Struct, rename="camel"):
    """The client drops a whole answer, refusal and all, for one field of the wrong type."""

    goes_on: bool = msgspec.field(default=True, name="continue")
    suppress_output: bool = False
    stop_reason: str = ""
    decision: Literal["approve", "block"] = "approve"
    reason: str = ""
    system_message: str = ""
    hook_specific_output: _Specific | msgspec.UnsetType = msgspec.UNSET


def verdict_of(hook: HookDef, ran: Ran) -> HookVerdict:
    text = ran.output.lstrip("\ufeff").strip()
    if ran.failure:
        return failed(hook, ran)
    if _goes_to_the_background(text) and not hook.rewakes:
        return HookVerdict(ran)
    try:
        answer, flaw = _answer(text, hook.event), ""
    except (ValueError, msgspec.ValidationError) as error:
        answer, flaw = {}, f"the client rejects its JSON ({error})"
    if holds(hook.event) == "stop" and answer.get("continue") is False:
        return HookVerdict(ran)  # That ends the turn, whatever else it says.
    if refusal := json_refusal(answer, hook.event):
        return HookVerdict(ran, refusal[0], refusal[1] or text_field(answer, "systemMessage"))
    if ran.status == 2 and ("exit" in answers(hook.event) or hook.rewakes):
        crashed = is_crash(hook.event, hook.command, ran.errors.strip())
        return HookVerdict(ran, "exit", ran.errors, "it failed with exit status 2" * crashed)
    return failed(hook, ran, flaw) if flaw or (ran.status and not answer) else HookVerdict(ran)


def _goes_to_the_background(text: str) -> bool:
    with suppress(ValueError):
        return table_of(orjson.loads(text.partition("\n")[0])).get("async") is True
    return False


def _answer(text: str, event: str) -> Record:
    """Empty for plain text, even if that has JSON in it."""
    if not (text.startswith("{") and text.endswith("}")):
        return {}
    answer = table_of(orjson.loads(text))
    specific = msgspec.convert(answer, _Answer).hook_specific_output
    if specific and specific.hook_event_name != event:
        raise ValueError(f"its hookEventName is {specific.hook_event_name}, not {event}")
    return answer
