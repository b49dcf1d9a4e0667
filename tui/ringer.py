"""The bell and the toast for alerts. A burst gets one of each, so that it never buries the screen."""

import math
import time

from gatewatch.model.alerts import Alert
from gatewatch.text import plural
from gatewatch.tui.app_base import AppBase
from gatewatch.tui.messages import ALERTS

_BURST_SECONDS = 6


class Ringer:
    def __init__(self, dashboard: AppBase) -> None:
        self._dashboard = dashboard
        self._burst: list[Alert] = []
        self._began = -math.inf

    def ring(self, alerts: list[Alert]) -> None:
        if not alerts:
            return
        if time.monotonic() - self._began > _BURST_SECONDS:
            self._burst, self._began = [], time.monotonic()
        if _any_raised(alerts) and not _any_raised(self._burst):
            self._dashboard.bell()
        self._burst += alerts
        cleared = sum(alert.cleared for alert in self._burst)
        raised = len(self._burst) - cleared
        if len(self._burst) == 1:
            title, text = ("Alert" if raised else "Cleared"), self._burst[0].title.removeprefix("Cleared: ")
        else:
            first = sorted(self._burst, key=lambda alert: alert.cleared)
            counts = [plural(raised, "alert") if raised else "", f"{cleared} cleared" if cleared else ""]
            title, text = ", ".join(filter(None, counts)), "\n".join(alert.title for alert in first)
        self._dashboard.toast(text, title, "warning" if raised else "information", slot=ALERTS)


def _any_raised(alerts: list[Alert]) -> bool:
    return not all(alert.cleared for alert in alerts)
