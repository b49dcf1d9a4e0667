"""The dashboard's bell and toast: the alerts of `watch`, remembered by this process alone."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from typing import TypeVar

from gatewatch.alerts.decide import Situation, decide
from gatewatch.alerts.triggers import Triggers
from gatewatch.config import Config
from gatewatch.model.alerts import Alert
from gatewatch.model.snapshot import Snapshot
from gatewatch.paths import Paths
from gatewatch.store import alerts, bypass_windows

Result = TypeVar("Result")


class Notifier:
    def __init__(self, paths: Paths, config: Config) -> None:
        self._database = paths.database
        self._config = config.alerts
        self._triggers = Triggers(config.alerts)
        self._told: dict[str, alerts.Told] = {}

    def reconfigure(self, config: Config) -> None:
        self._config = self._triggers.config = config.alerts

    def due(self, snapshot: Snapshot) -> list[Alert]:
        if not self._config.bell:
            return []
        triggers = self._triggers.current(snapshot)
        result = decide(
            Situation(snapshot, triggers, self._triggers.ripe, set(), self._config), self._told, self._windows
        )
        if result.alerts and (snoozed := self._read(lambda db: alerts.snoozed(db, snapshot.time))):
            result = decide(
                Situation(snapshot, triggers, self._triggers.ripe, snoozed, self._config), self._told, self._windows
            )
        self._told |= {row.occurrence: row for row in result.save}
        for occurrence in result.forget:
            self._told.pop(occurrence)
        return result.alerts

    def _windows(self, since: float) -> list[bypass_windows.BypassWindow]:
        return self._read(lambda db: bypass_windows.ended_since(db, since)) or []

    def _read(self, query: Callable[[sqlite3.Connection], Result]) -> Result | None:
        try:
            with closing(sqlite3.connect(f"{self._database.as_uri()}?mode=rw", uri=True, timeout=0.1)) as db:
                return query(db)
        except sqlite3.Error:
            return None  # Better a bell too many.
