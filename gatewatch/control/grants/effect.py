"""Reads from a transcript whether what a gate refused has gone through. Another gate may refuse it just the same."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple
from zlib import crc32

from gatewatch.collectors.transcript_end import latest_events
from gatewatch.control.grants.journal import Watched
from gatewatch.control.grants.means import Call
from gatewatch.detect.labels import hook_label
from gatewatch.events import (
    AFTER_THE_TOOL,
    BEFORE_THE_TOOL,
    STOP_EVENTS,
    Event,
    Prompt,
    Refused,
    Reply,
    StopChecked,
    ToolCall,
    ToolResult,
    TurnEnded,
)
from gatewatch.masking import mask
from gatewatch.model.session import Gate, Session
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


def watch(session: Session, gate: Gate) -> Watched:
    """A gate, with what it has refused."""
    watched = Watched(session.id, gate.key, gate.event, gate.hook, gate.subagent, gate.blocks, format=session.format)
    watched.transcript = session.files.get(gate.subagent or "", "")
    with suppress(OSError):
        watched.offset = os.path.getsize(watched.transcript)
    events = latest_events(watched.transcript, watched.format, session.id, gate.subagent)
    calls = {event.id: event for event in events if isinstance(event, ToolCall)}
    refusals = [event for event in events if isinstance(event, Refused) and event.event == gate.event]
    own = [refusal for refusal in refusals if refusal.hook and mask(refusal.hook) == gate.hook] or refusals
    watched.refused = list(dict.fromkeys(_digest(calls.get(refusal.call)) for refusal in own))[-_KEPT_CALLS:]
    running = [
        call for refusal in own if gate.streak and refusal.time >= gate.since if (call := calls.get(refusal.call))
    ]
    if len(set(map(_digest, running))) > 1:
        watched.tools = sorted({call.tool for call in running})
    return watched


def effect_on(watched: Watched, since: float, passed: Sequence[Call] | None, turn_done: bool) -> Effect:
    """`passed` are the calls that the shim let go, or None where it has no part."""
    start = max(0, watched.offset - _CALLS_UNDER_WAY)
    events = latest_events(watched.transcript, watched.format, watched.session, watched.subagent, start)
    if passed is not None:
        since = min(call.time for call in passed) - 0.05  # The client rounds its times.
    if watched.event in (*BEFORE_THE_TOOL, *AFTER_THE_TOOL):
        ids = {call.call for call in passed or ()}
        return _on_calls(watched, events, since, ids if ids and "" not in ids else None)
    if watched.event in STOP_EVENTS:
        return _on_stops(events, since, turn_done)
    later = [event for event in events if isinstance(event, Refused | Reply) and event.time >= since]
    refusal = next((event for event in later if isinstance(event, Refused) and event.event == watched.event), None)
    return Effect(refusal=_said(refusal)) if refusal else Effect(any(isinstance(event, Reply) for event in later))


def _said(refusal: Refused) -> str:
    others = {"hook": "another hook", "rule": "a permission rule", "classifier": "the classifier"}
    who = hook_label(mask(refusal.hook)) if refusal.hook else others.get(refusal.kind, "the client")
    return f"{who} refused it: {one_line(mask(refusal.message), 200)}"


def _on_calls(watched: Watched, events: list[Event], since: float, ids: set[str] | None) -> Effect:
    calls = {event.id: event for event in events if isinstance(event, ToolCall)}
    before = watched.event in BEFORE_THE_TOOL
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
        elif isinstance(event, Refused) and event.event in STOP_EVENTS:
            blocked, refusal = True, _said(event) if event.time >= since else ""
        elif isinstance(event, TurnEnded) and event.cause != "done":
            cut_short = True
        elif isinstance(event, StopChecked | TurnEnded | Prompt) and event.time >= since and not (blocked or cut_short):
            return Effect(True)
    return Effect(True) if turn_done and not (blocked or cut_short) else Effect(refusal=refusal)
