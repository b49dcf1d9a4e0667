"""Moves times from one machine's clock to another's."""

import time
from collections import deque
from typing import Any, TypeVar, cast

from msgspec import Struct

from gatewatch.times import LATEST

Value = TypeVar("Value")

_TIMES = {
    "time", "since", "until", "started", "ended", "created", "expires", "born", "now", "start", "end",
    "last_activity", "last_block", "last_pass", "last_bypass", "last_open", "first_open", "limit_resets",
    "pid_started", "updated", "snoozed", "activity",
}  # fmt: skip
"""A field of one of these names is an epoch time in whatever struct it stands. A test holds that."""
_AGREEMENT = 2.0
"""Clocks that are closer than this cannot be told from a slow link."""
_SAMPLES = 5


def is_time(name: str) -> bool:
    return name in _TIMES


def shifted(name: str, value: Any, seconds: float) -> Any:
    """0 and None mean never, and stay."""
    if name == "activity":  # Counts by epoch minute.
        counts = ((minute + round(seconds / 60), count) for minute, count in value.items())
        return {minute: min(max(count, 0), 10**9) for minute, count in counts if 0 < minute < LATEST / 60}
    if isinstance(value, dict):
        return {key: shifted(name, each, seconds) for key, each in value.items()}
    return value and max(1.0, min(value + seconds, LATEST))


def on_far_clock(value: Value, ahead: float) -> Value:
    """For a request or a query."""
    if ahead and isinstance(value, list | tuple):
        return cast(Value, type(value)(on_far_clock(each, ahead) for each in value))
    if not (ahead and isinstance(value, Struct)):
        return value
    kind, values = type(value), ((name, getattr(value, name)) for name in value.__struct_fields__)
    return kind(*(shifted(name, it, ahead) if is_time(name) else on_far_clock(it, ahead) for name, it in values))


class FarClock:
    """A message is only ever late, so the least late of the latest few tells the most.

    The samples compare monotonic clocks, so that a step of either wall clock counts at once.
    """

    def __init__(self) -> None:
        self.ahead = 0.0
        self._samples: deque[float] = deque(maxlen=_SAMPLES)

    def hear(self, far_time: float, far_monotonic: float) -> bool:
        """Whether `ahead` has moved, as after a sleep or a step of either clock."""
        far_time, far_monotonic = (max(-LATEST, min(each, LATEST)) for each in (far_time, far_monotonic))
        self._samples.append(sample := far_monotonic - time.monotonic())
        seen = far_time - time.time() + max(self._samples) - sample
        if abs(seen - self.ahead) < _AGREEMENT:
            return False
        self.ahead = seen if abs(seen) >= _AGREEMENT else 0.0
        return True
