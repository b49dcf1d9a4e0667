"""Tells whether a hook log saw its hook let through the very call or stop that a transcript shows refused."""

from gatewatch.detect.log_match import LATE
from gatewatch.detect.log_tally import LogTally
from gatewatch.detect.tally import Tally

_CLOCK_GRAIN = 1.0
"""Some logs give whole seconds."""


def has_alibi(log: LogTally, tally: Tally, subagent: str | None) -> bool:
    """It concerns the tally's latest block. Not every log says which subagent called."""
    if not tally.blocks or log.event != tally.event or log.subagent not in (subagent, None):
        return False
    if own := [answer for answer in log.answers if answer.call and answer.call == tally.last_call]:
        return not any(answer.blocked for answer in own)
    refused = tally.last_block
    answers = [answer for answer in log.answers if not (answer.tool and tally.tools) or answer.tool in tally.tools]
    if any(answer.time <= refused for answer in answers) and not (tally.last_call and answers[-1].call):
        # With no call id, it is the answer between the two latest refusals, if the hook blocked nothing around then.
        previous = next((time for time, reply in reversed(tally.recent) if reply != tally.recent[-1][1]), 0.0)
        passed = max((answer.time for answer in answers if not answer.blocked and answer.time <= refused), default=0.0)
        if passed > max(previous - _CLOCK_GRAIN, refused - LATE):
            quiet_since = min(passed, previous or passed) - _CLOCK_GRAIN
            return not any(a.blocked and quiet_since <= a.time <= refused + _CLOCK_GRAIN for a in answers)
    # That answer is no longer kept, but the log ran before and after it, and has nothing but passes.
    latest = max([0.0, *log.passed.values(), *log.bypassed.values()])
    return log.first_call <= refused <= latest and not (log.max_streak or log.crashes)
