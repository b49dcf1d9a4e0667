"""How long to wait before a host is tried again."""

import random

_FIRST, _LONGEST = 1.0, 60.0
_STEADY = 30.0
"""A link that has lasted this long starts it afresh."""


class Backoff:
    def __init__(self) -> None:
        self._next = _FIRST

    def pause(self, lasted: float) -> float:
        """`lasted`: the seconds from the greeting to the end, or 0 with no greeting."""
        pause = _FIRST if lasted > _STEADY else self._next
        self._next = min(pause * 2, _LONGEST)
        return pause * random.uniform(0.8, 1.2)  # So that a fleet does not come back in step.
