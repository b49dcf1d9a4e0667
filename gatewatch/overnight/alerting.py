"""The dashboard's bell and toast: the alerts of `watch`, remembered by this process alone."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from typing import TypeVar

from gatewatch.config import Config
from gatewatch.model.snapshot import Snapshot
from gatewatch.overnight.cases import Lookout
from gatewatch.overnight.reckoning import Situation, reckon
from gatewatch.overnight.wording import Alert
from gatewatch.paths import Paths
from gatewatch.store import alerts, openings

__all__ = ["Alert", "Notifier"]

Result = TypeVar("Result")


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
        result = reckon(Situation(snapshot, cases, self._lookout.ripe, set(), self._config), self._told, self._openings)
        if result.alerts and (snoozed := self._read(lambda db: alerts.snoozed(db, snapshot.time))):
            result = reckon(
                Situation(snapshot, cases, self._lookout.ripe, snoozed, self._config), self._told, self._openings
            )
        self._told |= {row.occurrence: row for row in result.save}
        for occurrence in result.forget:
            self._told.pop(occurrence)
        return result.alerts

    def _openings(self, since: float) -> list[openings.Opening]:
        return self._read(lambda db: openings.ended_since(db, since)) or []

    def _read(self, query: Callable[[sqlite3.Connection], Result]) -> Result | None:
        try:
            with closing(sqlite3.connect(f"{self._database.as_uri()}?mode=rw", uri=True, timeout=0.1)) as db:
                return query(db)
        except sqlite3.Error:
            return None  # Better a bell too many.
