"""Draws the conclusions that depend on the process: a quiet transcript may be finished, or only waiting for a hook."""

from typing import Literal

import msgspec

from gatewatch.detect.tracker import Tracker
from gatewatch.events import TurnEnded
from gatewatch.hook_events import holds
from gatewatch.model.session import Cap, Unchecked
from gatewatch.text import OWN_MARK

Activity = Literal["running", "idle", "gone", "killed"]

_LEAST_WAIT = 3.0

_encode = msgspec.msgpack.Encoder().encode
_decode = msgspec.msgpack.Decoder(Tracker).decode


def wake_deadline(tracker: Tracker) -> float:
    """When a background hook that keeps waking the agent has been silent for long enough to have passed, or 0."""
    awaited = tracker.gates.awaited
    return awaited and awaited + max(_LEAST_WAIT, 3 * tracker.turn.slowest_wake)


def settle(
    tracker: Tracker, activity: Activity, configured_cap: int | None, ended: float = 0.0, now: float = 0.0
) -> tuple[Tracker, Cap]:
    """A copy with its open stop decided. The stored tracker is left as it is, since more may be written.

    `ended` is when the shim last ended this thread's turn. Not every client records that for a subagent.
    """
    limit = _limit(tracker, configured_cap)
    if tracker.stop == "no" and not tracker.gates.open and not tracker.cut_off and not ended:
        return tracker, Cap(tracker.cap_count, limit, bool(tracker.turn.overridden))
    thread = _decode(_encode(tracker))
    thread.unchecked += [Unchecked(time, "cap") for time, count in thread.cut_off if limit and count == limit + 1]
    if activity in ("idle", "gone") and thread.turn.ending is None:
        if ended and ended >= thread.last_time:
            thread.feed(TurnEnded(thread.last_time, "halted", OWN_MARK))
        elif thread.stop in ("maybe", "tried"):
            thread.feed(TurnEnded(thread.last_time))
        elif thread.stop == "blocked" and limit and thread.cap_count == limit + 1:
            thread.override(thread.last_block_time())
    if ended:
        _own_the_end(thread, ended)
    if thread.gates.awaited and thread.turn.ending == "done":
        if activity == "gone" or (activity != "killed" and now >= wake_deadline(thread)):
            thread.gates.no_wake_came()
        elif activity != "killed" and thread.gates.storm:
            thread.turn.ending = None
    finished = activity in ("idle", "gone") or thread.turn.ending is not None
    if thread.stop == "blocked":
        if finished:
            thread.close_stop(thread.last_time, passed=False)
        else:
            # Its other hooks may still be running, so their silence is no pass yet.
            thread.gates.close_stop(thread.last_time, thread.at, others_passed=thread.stop_answered)
    if finished:
        thread.gates.close_reply()
    if thread.gates.storm_has_wakes() and not thread.turn.overridden:
        return thread, Cap(thread.turn.wakes, limit if thread.caps_wakes else None)
    return thread, Cap(thread.cap_count, limit, bool(thread.turn.overridden))


def _own_the_end(thread: Tracker, ended: float) -> None:
    """Some clients record a turn that the shim ended as one whose stop passed."""
    if thread.turn.ending == "done" and thread.turn.started <= ended and thread.last_reply <= ended + 1:
        thread.feed(TurnEnded(thread.turn.ended, "halted", OWN_MARK))
        for tally in thread.gates.tallies.values():
            if holds(tally.event) == "stop" and tally.last_pass >= thread.last_reply:
                tally.last_pass = 0.0
    elif ended < thread.turn.started and all(mark.cause != "operator" for mark in thread.unchecked):
        thread.unchecked.append(Unchecked(ended, "operator"))


def _limit(tracker: Tracker, configured: int | None) -> int | None:
    """What the client was seen to do beats what its settings say now."""
    if tracker.default_cap == 0:
        return None
    if tracker.turn.overridden:
        return tracker.cap_announced
    limit = configured if configured is not None else tracker.cap_announced or tracker.default_cap
    return limit if limit and (configured is not None or tracker.cap_honoured <= limit) else None
