"""The dashboard's bell and toast: the alerts of `watch`, remembered by this process alone."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import TypeVar

from gatewatch.alerts.decide import Situation, decide, snoozed_sessions
from gatewatch.alerts.triggers import Triggers
from gatewatch.config import Config
from gatewatch.model.alerts import Alert
from gatewatch.model.bypass_window import BypassWindow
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
        triggers, ripe = self._triggers.current(snapshot), self._triggers.ripe
        situation = Situation(snapshot, triggers, ripe, set(), self._config, self._triggers.links.current)
        result = decide(situation, self._told, self._windows)
        if result.alerts:
            stored = self._read(lambda db: alerts.snoozed(db, snapshot.time)) or set()
            if snoozed := snoozed_sessions(snapshot, stored):
                result = decide(replace(situation, snoozed=snoozed), self._told, self._windows)
        self._told |= {row.occurrence: row for row in result.save}
        for occurrence in result.forget:
            self._told.pop(occurrence)
        return result.alerts

    def _windows(self, since: float) -> list[BypassWindow]:
        return self._read(lambda db: bypass_windows.ended_since(db, since)) or []

    def _read(self, query: Callable[[sqlite3.Connection], Result]) -> Result | None:
        try:
            with closing(sqlite3.connect(f"{self._database.as_uri()}?mode=rw", uri=True, timeout=0.1)) as db:
                return query(db)
        except sqlite3.Error:
            return None  # Better a bell too many.
