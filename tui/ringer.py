"""The bell and the toast for alerts. A burst gets one of each, so that it never buries the screen."""

import math
import time
from typing import TYPE_CHECKING

from gatewatch.text import one_line
from gatewatch.tui.host import Host

if TYPE_CHECKING:
    from gatewatch.overnight.alerting import Alert

_BURST_SECONDS = 6
_MOST_LINES = 2


class Ringer:
    def __init__(self, host: Host) -> None:
        self._host = host
        self._burst: list[Alert] = []
        self._began = -math.inf

    def ring(self, alerts: list["Alert"]) -> None:
        if not alerts:
            return
        if time.monotonic() - self._began > _BURST_SECONDS:
            self._burst, self._began = [], time.monotonic()
        if _any_raised(alerts) and not _any_raised(self._burst):
            self._host.bell()
        self._burst += alerts
        raised, count = _any_raised(self._burst), len(self._burst)
        if count == 1:
            title, text = ("Alert" if raised else "Cleared"), self._burst[0].title
        else:
            first = sorted(self._burst, key=lambda alert: alert.cleared)[:_MOST_LINES]
            title, text = f"{count} alerts", "\n".join(one_line(alert.title, 48) for alert in first)
        self._host.toast(text, title, "warning" if raised else "information", slot="alerts")


def _any_raised(alerts: list["Alert"]) -> bool:
    return not all(alert.cleared for alert in alerts)
