"""When a following engine reads, rescans and makes a snapshot. Its cost, and the screen's, follow these."""

import math
from time import monotonic

from gatewatch.engine.pipeline import Urgency

_SHORTEST_PASS = 0.1
_ROUTINE_SNAPSHOT = 0.5
_SNAPSHOT = 1.0
_QUIET_SNAPSHOT = 2.0
_QUIET_AFTER = 10.0
_POLL = 0.25
_RESCAN = 120.0
_POLLING_RESCAN = 3.0
_SOONEST_RESCAN = 1.0


class Pace:
    def __init__(self) -> None:
        self._began = self._scanned = self._active = monotonic()
        self._shown = -math.inf
        self._rescan_wanted = self._polling = self._unshown_news = False

    def begin(self, events_missed: bool, polling: bool) -> bool:
        """Start a pass, and say whether it should look at every file."""
        self._began, self._polling = monotonic(), polling
        self._rescan_wanted |= events_missed
        pause = _SOONEST_RESCAN if self._rescan_wanted else _POLLING_RESCAN if polling else _RESCAN
        if self._began - self._scanned < pause:
            return False
        self._scanned, self._rescan_wanted = self._began, False
        return True

    def snapshot_due(self, news: Urgency) -> bool:
        if news is not Urgency.NONE:
            self._active, self._unshown_news = self._began, True
        return news is Urgency.URGENT or monotonic() >= self._next_snapshot()

    def shown(self, counting_down: bool) -> None:
        self._shown, self._unshown_news = self._began, False
        if counting_down:
            self._active = self._began

    def shortest_wait(self) -> float:
        return self._began + _SHORTEST_PASS - monotonic()

    def longest_wait(self) -> float:
        return min(self._next_snapshot(), self._began + _POLL if self._polling else math.inf) - monotonic()

    def _next_snapshot(self) -> float:
        if self._unshown_news:
            return self._shown + _ROUTINE_SNAPSHOT
        return self._shown + (_QUIET_SNAPSHOT if self._shown - self._active > _QUIET_AFTER else _SNAPSHOT)
