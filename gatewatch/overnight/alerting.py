"""The dashboard's bell and toast: the alerts of `watch`, remembered by this process alone."""

import sqlite3
from contextlib import closing

from gatewatch.config import Config
from gatewatch.model.snapshot import Snapshot
from gatewatch.overnight.cases import Lookout
from gatewatch.overnight.reckoning import Situation, reckon
from gatewatch.overnight.wording import Alert
from gatewatch.paths import Paths
from gatewatch.store import alerts

__all__ = ["Alert", "Notifier"]


class Notifier:
    def __init__(self, paths: Paths, config: Config) -> None:
        self._database = paths.database
        self._config = config.alerts
        self._lookout = Lookout(config.alerts)
        self._told: dict[str, alerts.Told] = {}

    def due(self, snapshot: Snapshot) -> list[Alert]:
        if not self._config.bell:
            return []
        cases = self._lookout.current(snapshot)
        result = reckon(Situation(snapshot, cases, self._lookout.ripe, set(), self._config), self._told)
        if result.alerts and (snoozed := self._snoozed(snapshot.time)):
            result = reckon(Situation(snapshot, cases, self._lookout.ripe, snoozed, self._config), self._told)
        self._told |= {row.occurrence: row for row in result.save}
        for occurrence in result.forget:
            self._told.pop(occurrence)
        return result.alerts

    def _snoozed(self, now: float) -> set[str]:
        try:
            with closing(sqlite3.connect(f"{self._database.as_uri()}?mode=rw", uri=True, timeout=0.1)) as db:
                return alerts.snoozed(db, now)
        except sqlite3.Error:
            return set()  # Better a bell too many.
