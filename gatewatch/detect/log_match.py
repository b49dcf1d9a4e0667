"""Pairs the blocks in hook logs with the refusals in transcripts, so that each counts once."""

from bisect import bisect_left
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from gatewatch.detect.labels import hook_label
from gatewatch.detect.log_tally import BLOCKS_ONLY, LoggedBlock
from gatewatch.hook_events import holds, namesakes
from gatewatch.text import normalise

EARLY = 0.25
"""A hook logs before the client writes, give or take rounding."""
_PROMPT = 3.0
LATE = 600.0
"""The client may first wait for a slower hook."""


class Candidate(NamedTuple):
    id: str
    time: float
    subagent: str | None
    event: str
    hook: str | None
    tool: str | None
    call: str
    message: str
    gate: str


Likeness = Callable[[LoggedBlock, Candidate], bool]


def match_blocks(
    blocks: Sequence[LoggedBlock],
    candidates: Sequence[Candidate],
    different: Callable[[str, str], bool],
    waking: Collection[str] = (),
) -> dict[str, Candidate]:
    """One to one, for one log: the surest likeness first, and then in order of time.

    `different` says that two names are known to be two hooks. `waking` are the hooks that wake the agent, whose
    blocks a transcript books as stops if it does not have their event.
    """
    free = sorted(candidates, key=lambda candidate: candidate.time)
    matched: dict[str, Candidate] = {}

    def same_hook(block: LoggedBlock, candidate: Candidate) -> bool:
        return candidate.hook == block.hook

    def same_label(block: LoggedBlock, candidate: Candidate) -> bool:
        return candidate.hook is not None and hook_label(candidate.hook) == hook_label(block.hook)

    def same_words(block: LoggedBlock, candidate: Candidate) -> bool:
        return bool(block.message) and normalise(block.message) == normalise(candidate.message)

    likenesses: tuple[Likeness, ...] = (same_hook, same_label, same_words, lambda block, candidate: True)
    for delay in (_PROMPT, LATE):
        for alike in likenesses:
            for block in blocks:
                if block.id in matched:
                    continue
                first = bisect_left(free, block.time - EARLY, key=lambda candidate: candidate.time)
                for index in range(first, len(free)):
                    candidate = free[index]
                    if candidate.time > block.time + delay:
                        break
                    if _could_be(block, candidate, different, waking) and alike(block, candidate):
                        matched[block.id] = free.pop(index)
                        break
    return matched


def _open_alike(one: str, other: str) -> bool:
    """Either may have lost its end, if only its full stop."""
    shorter, longer = sorted(map(normalise, (one, other)), key=len)
    return longer.startswith(shorter)


def _could_be(
    block: LoggedBlock, candidate: Candidate, different: Callable[[str, str], bool], waking: Collection[str]
) -> bool:
    if candidate.event not in namesakes(block.event) and not (
        block.hook in waking and holds(candidate.event) == "stop"
    ):
        return False
    for logged, written in ((block.call, candidate.call), (block.tool, candidate.tool)):
        if logged and written and logged != written:
            return False
    # A refusal in one of the log's gaps must not take the name of an earlier block.
    if block.source == BLOCKS_ONLY and not _open_alike(block.message, candidate.message):
        return False
    if block.subagent and block.subagent != candidate.subagent:
        return False
    return candidate.hook is None or not different(block.hook, candidate.hook)
