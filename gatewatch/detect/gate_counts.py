"""Fills in a gate's figures from its records, so that what two of them saw counts once."""

import os
from collections.abc import Iterable, Sequence
from itertools import pairwise

from gatewatch.detect.alibi import has_alibi
from gatewatch.detect.evidence import Evidence
from gatewatch.detect.log_tally import BLOCKS_ONLY, LoggedBlock, LogTally
from gatewatch.detect.tally import Tally
from gatewatch.detect.tracker import Tracker
from gatewatch.detect.trials import standing_trial
from gatewatch.model.gate import Gate, RunningHook
from gatewatch.model.trial import Settled
from gatewatch.system.file_view import FileView
from gatewatch.text import one_line

_ONE_TRY = 0.05
"""Logged blocks this close together are parallel calls."""
_DEFAULT_TIMEOUT = 600.0


def count(evidence: Evidence, now: float, started: float | None, view: FileView, trials: Sequence[Settled]) -> None:
    """`started` is when the client did, if it is running."""
    _count_blocks(evidence)
    _count_crashes(evidence, started, view)
    _count_calls(evidence, now, started is not None)
    if trials:
        _add_trial(evidence, trials)


def _latest(times: Iterable[dict[str, float]], tools: list[str]) -> float:
    """A call of another tool ends no streak."""
    return max(
        (t for by_tool in times for tool, t in by_tool.items() if not (tool and tools) or tool in tools), default=0
    )


def _count_blocks(evidence: Evidence) -> None:
    gate, thread, tallies, extra = evidence.gate, evidence.thread, evidence.tallies.values(), evidence.extra_blocks
    gate.blocks = sum(tally.blocks for tally in tallies) + len(extra)
    gate.last_block = max([0.0, *(tally.last_block for tally in tallies), *(block.time for block in extra[-1:])])
    holding = [tally for tally in tallies if tally.streak]
    ended = max((tally.streak_ended for tally in tallies), default=0.0)
    extra = [block for block in extra if block.time > ended]
    tools = [*(tool for tally in holding or tallies for tool in tally.tools), *(block.tool for block in extra)]
    gate.tools = list(dict.fromkeys(filter(None, tools)))
    # Where the transcript shows a call refused that a log let through, the log is about some other hook.
    logs = [log for log in evidence.logs if not any(has_alibi(log, tally, gate.subagent) for tally in holding)]
    passed = _latest((log.passed for log in logs), gate.tools)
    gate.last_bypass = _latest((log.bypassed for log in logs), gate.tools)
    # In a transcript a bypass looks like a pass. Whatever logs bypasses logs the real passes too.
    gate.last_pass = passed if gate.last_bypass else max([passed, *(tally.last_pass for tally in tallies)])
    opened = max(passed, gate.last_bypass)
    extra = [block for block in extra if block.time > opened and _last_run(thread, block) < block.time]
    _count_streak(gate, holding, extra, opened, thread.at.tokens)
    gate.max_streak = max([gate.streak, *(tally.max_streak for tally in tallies)])
    if evidence.extra_blocks:
        streaks = (log.max_streak for log in evidence.logs if log.source != BLOCKS_ONLY)
        gate.max_streak = min(gate.blocks, max([gate.max_streak, *streaks]))
    latest = max(tallies, key=lambda tally: tally.last_block, default=None)
    gate.message = latest.message if latest else next((log.message for log in evidence.logs if log.message), "")
    if not (gate.hook or gate.label):
        gate.label = f'"{one_line(gate.message or (latest.crash_message if latest else ""), 38)}"'
    evidence.deny_is_crash = latest is not None and latest.deny_is_crash
    evidence.blocked_this_turn = any(tally.block_turn == thread.at.turn for tally in holding) or any(
        block.time >= thread.turn.started for block in extra
    )


def _last_run(thread: Tracker, block: LoggedBlock) -> float:
    """Where no pass is ever logged, any tool that ran may have been one."""
    if block.source == BLOCKS_ONLY:
        return max(thread.last_run.values(), default=0)
    return thread.last_run.get(block.tool, 0)


def _count_streak(gate: Gate, holding: list[Tally], extra: list[LoggedBlock], opened: float, tokens: int) -> None:
    """`opened` is when a log last saw the gate let a call through."""
    starts, replies = [block.time for block in extra[:1]], set[int]()
    for tally in holding:
        recent = [(time, reply) for time, reply in tally.recent if time > opened]
        whole = len(recent) == len(tally.recent)
        gate.streak += tally.streak if whole else len(recent)
        gate.tries += tally.tries - len({reply for _, reply in recent}) if whole else 0
        replies.update(reply for _, reply in recent)
        starts += [tally.since] if whole else [time for time, _ in recent[:1]]
        gate.tokens = max(gate.tokens, tokens - tally.tokens_at_start if whole else 0)
    gate.streak += len(extra)
    times = [0.0, *(block.time for block in extra)]
    gate.tries += len(replies) + sum(later - earlier > _ONE_TRY for earlier, later in pairwise(times))
    gate.since = min(starts, default=0.0)


def _count_crashes(evidence: Evidence, started: float | None, view: FileView) -> None:
    gate, thread, tallies = evidence.gate, evidence.thread, evidence.tallies.values()
    gate.crashes = max([sum(tally.crashes for tally in tallies), *(log.crashes for log in evidence.logs)])
    answered = max((log.last_answer for log in evidence.logs), default=0.0)
    witnesses: list[Tally | LogTally] = [*tallies, *evidence.logs]
    crashing = [seen for seen in witnesses if seen.crash_streak and seen.last_crash > answered]
    # A hook that crashed and blocked, as `onFailure` makes it, is still enforcing.
    crashing = [seen for seen in crashing if seen.last_crash > gate.last_block]
    crashing = [seen for seen in crashing if not (isinstance(seen, Tally) and _can_start_again(seen, started, view))]
    if crashing:
        gate.crash_streak = max(seen.crash_streak for seen in crashing)
        evidence.cannot_start = any(isinstance(seen, Tally) and seen.missing for seen in crashing)
        evidence.crash_since = min(seen.crash_since for seen in crashing)
        evidence.crashed_this_turn = any(
            seen.crash_turn == thread.at.turn or (bool(seen.missing) and seen.last_missed >= thread.turn.started)
            if isinstance(seen, Tally)
            else seen.last_crash >= thread.turn.started
            for seen in crashing
        )
    gate.crash_message = next((seen.crash_message for seen in witnesses if seen.crash_message), "")


def _can_start_again(tally: Tally, started: float | None, view: FileView) -> bool:
    """A new client would have recorded the failure anew."""
    if not tally.missing or started is None:
        return False
    return started > tally.last_crash or os.path.exists(view.locate(tally.missing))


def _count_calls(evidence: Evidence, now: float, alive: bool) -> None:
    if not (complete := [log for log in evidence.logs if log.source != BLOCKS_ONLY]):
        return
    gate = evidence.gate
    gate.through_shim = any(log.source == "shim" for log in evidence.logs)
    fullest = max(complete, key=lambda log: (log.passes, log.timed))
    logs = [log for log in evidence.logs if log.source == fullest.source]
    gate.passes = sum(log.passes for log in logs)
    if timed := sum(log.timed for log in logs):
        gate.mean_seconds = sum(log.seconds for log in logs) / timed
        gate.max_seconds = max(log.max_seconds for log in logs)
    timeout = (gate.definition and gate.definition.timeout) or _DEFAULT_TIMEOUT
    running = [(since, pid) for log in evidence.logs for pid, since in log.running.items()] if alive else []
    gate.running = [RunningHook(since, pid or None) for since, pid in running if now - since < timeout + 5]


def _add_trial(evidence: Evidence, trials: Sequence[Settled]) -> None:
    calls = (each.spelled for each in reversed(evidence.thread.tries.refused) if each.gate in evidence.tallies)
    if trial := standing_trial(trials, evidence.gate, next(calls, "")):
        evidence.trial, evidence.gate.tested = trial, "passes" if trial.passes else "fails"
