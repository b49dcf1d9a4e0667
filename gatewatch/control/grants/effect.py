"""Reads from a transcript whether what a gate refused has gone through. Another gate may refuse it just the same."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple
from zlib import crc32

from gatewatch.collectors.transcript_end import latest_events
from gatewatch.control.grants.journal import Watched
from gatewatch.control.grants.means import Call
from gatewatch.detect.hook_names import hook_name
from gatewatch.events import (
    AFTER_THE_TOOL,
    Event,
    Passed,
    Prompt,
    Refused,
    Reply,
    StopChecked,
    Thread,
    ToolCall,
    ToolResult,
    TurnEnded,
)
from gatewatch.hook_events import HOOK_EVENTS, holds
from gatewatch.masking import mask
from gatewatch.model.gate import Gate
from gatewatch.model.session import Session
from gatewatch.text import encodable, one_line

_CALLS_UNDER_WAY = 256 << 10
"""How far before a grant the calls that it meets may have been written, in bytes."""
_KEPT_CALLS = 200


class Effect(NamedTuple):
    through: bool = False
    refusal: str = ""
    """Who refused it after the gate had let it go, and why."""
    other_calls: int = 0
    """Calls that went through and that had not been refused."""


def _digest(call: ToolCall | None) -> int:
    return crc32(encodable(f"{call.tool} {mask(call.input)}").encode()) if call else 0


def _is_wake(event: Event) -> bool:
    return isinstance(event, Refused) and event.effect == "wake"


def watch(session: Session, gate: Gate, only: ToolCall | None = None) -> Watched:
    """A gate, with what it has refused, or with the `only` call that is to go through."""
    watched = Watched(session.id, gate.key, gate.event, gate.hook, gate.subagent, gate.blocks, format=session.format)
    watched.transcript = session.files.get(gate.subagent or "", "")
    with suppress(OSError):
        watched.offset = os.path.getsize(watched.transcript)
    events = latest_events(watched.transcript, watched.format, session.id, gate.subagent)
    calls = {event.id: event for event in events if isinstance(event, ToolCall)}
    refusals = [event for event in events if isinstance(event, Refused) and event.event == gate.event]
    own = [refusal for refusal in refusals if refusal.hook and mask(refusal.hook) == gate.hook] or refusals
    woke = gate.definition and gate.definition.rewakes and any(map(_is_wake, events))
    watched.effect = "wake" if woke else own[-1].effect if own else ""
    if only:
        watched.refused = [_digest(only)]
        return watched
    watched.refused = list(dict.fromkeys(_digest(calls.get(refusal.call)) for refusal in own))[-_KEPT_CALLS:]
    running = [
        call for refusal in own if gate.streak and refusal.time >= gate.since if (call := calls.get(refusal.call))
    ]
    if len(set(map(_digest, running))) > 1:
        watched.tools = sorted({call.tool for call in running})
    return watched


def refused_again(watched: Watched, since: float) -> bool:
    events = latest_events(watched.transcript, watched.format, watched.session, watched.subagent, watched.offset)
    calls = {event.id: _digest(event) for event in events if isinstance(event, ToolCall) and event.time >= since}
    return any(isinstance(event, Refused) and calls.get(event.call) in watched.refused for event in events)


def effect_on(watched: Watched, since: float, passed: Sequence[Call] | None, turn_done: bool) -> Effect:
    """`passed` are the calls that the shim let go, or None where it has no part."""
    start = max(0, watched.offset - _CALLS_UNDER_WAY)
    events = latest_events(watched.transcript, watched.format, watched.session, watched.subagent, start)
    if passed is not None:
        since = min(call.time for call in passed) - 0.05  # The client rounds its times.
    known = HOOK_EVENTS.get(watched.event)
    if watched.effect == "wake":
        # Its stop is recorded as passed whatever the hook goes on to say, so only the lack of a wake shows anything.
        others = _on_stops([event for event in events if not _is_wake(event)], since, turn_done)
        return Effect(turn_done and others.through, others.refusal)
    if watched.effect == "stop" or holds(watched.event) == "stop":
        return _on_stops(events, since, turn_done)
    if known and known.per_tool:
        ids = {call.call for call in passed or ()}
        return _on_calls(watched, events, since, ids if ids and "" not in ids else None)
    later = [event for event in events if not isinstance(event, Thread) and event.time >= since]
    if known and known.pass_recorded:
        return _on_passes(watched, later)
    if holds(watched.event) == "other":
        return Effect(passed is not None)  # No transcript shows these, so only the shim can tell.
    # Without the shim's word, a reply counts only after something that the gate was asked about.
    asked = [at for at, event in enumerate(later) if passed is not None or _meets(watched.event, event)]
    refusal = next((event for event in later if isinstance(event, Refused) and event.event == watched.event), None)
    replied = bool(asked) and any(isinstance(event, Reply) for event in later[asked[0] :])
    return Effect(refusal=_said(refusal)) if refusal else Effect(replied)


def _meets(hook_event: str, event: Event) -> bool:
    if holds(hook_event) == "result":
        return isinstance(event, ToolResult)
    return hook_event != "UserPromptExpansion" or (isinstance(event, Prompt) and event.expanded)


def _on_passes(watched: Watched, later: Sequence[Event]) -> Effect:
    if any(isinstance(event, Passed) and (event.event, event.hook) == (watched.event, None) for event in later):
        return Effect(True)
    refusals = [event for event in later if isinstance(event, Refused) and event.event == watched.event]
    others = [refusal for refusal in refusals if not refusal.hook or mask(refusal.hook) != watched.hook]
    return Effect(refusal=_said(others[-1]) if others else "")


def _said(refusal: Refused) -> str:
    others = {"hook": "another hook", "rule": "a permission rule", "classifier": "the classifier"}
    who = hook_name(refusal.hook) if refusal.hook else others.get(refusal.kind, "the client")
    return f"{who} refused it: {one_line(mask(refusal.message), 200)}"


def _on_calls(watched: Watched, events: list[Event], since: float, ids: set[str] | None) -> Effect:
    calls = {event.id: event for event in events if isinstance(event, ToolCall)}
    before = holds(watched.event) == "call"
    # A hook that follows a tool reports after the result, but before the next reply.
    last_reply = max((at for at, event in enumerate(events) if isinstance(event, Reply)), default=0)

    def counts(event: Refused | ToolResult) -> bool:
        return event.call in calls and (event.time >= since if ids is None else event.call in ids)

    refusals = [
        event
        for event in events
        if isinstance(event, Refused) and counts(event) and (event.event in AFTER_THE_TOOL) != before
    ]
    stopped = {refusal.call for refusal in refusals}
    ran = [
        calls[event.call]
        for event in (events if before else events[:last_reply])
        if isinstance(event, ToolResult) and event.ran and counts(event) and event.call not in stopped
    ]
    if any(not watched.refused or _digest(call) in watched.refused for call in ran):
        return Effect(True)
    again = [refusal for refusal in refusals if _digest(calls[refusal.call]) in watched.refused]
    # Where the gate refused one call after another, an agent seldom repeats any, so the next of that tool stands in.
    if not (again and ids) and any(call.tool in watched.tools for call in ran):
        return Effect(True)
    alike = again or [refusal for refusal in refusals if calls[refusal.call].tool in watched.tools]
    return Effect(refusal=_said(alike[-1]) if alike else "", other_calls=len(ran))


def _on_stops(events: Iterable[Event], since: float, turn_done: bool) -> Effect:
    blocked, cut_short, refusal = False, False, ""
    for event in events:
        if isinstance(event, Reply):
            blocked = cut_short = False
        elif isinstance(event, Refused) and (holds(event.event) == "stop" or event.effect == "stop"):
            blocked, refusal = True, _said(event) if event.time >= since else ""
        elif isinstance(event, TurnEnded) and event.cause != "done":
            cut_short = True
        elif isinstance(event, StopChecked | TurnEnded | Prompt) and event.time >= since and not (blocked or cut_short):
            return Effect(True)
    return Effect(True) if turn_done and not (blocked or cut_short) else Effect(refusal=refusal)
