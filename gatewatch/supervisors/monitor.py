"""Adds supervisors to each snapshot."""

import sqlite3
from typing import TYPE_CHECKING

from gatewatch.config import Config
from gatewatch.model.snapshot import Notice, Snapshot
from gatewatch.paths import Paths
from gatewatch.supervisors.suggest import suggestions

if TYPE_CHECKING:
    from gatewatch.supervisors.watch import Watch


class Monitor:
    def __init__(self, paths: Paths, config: Config, db: sqlite3.Connection, read_only: bool) -> None:
        """Probing is watching, so it goes on under `read_only`."""
        self._config = config
        self._watches: list[Watch] = []
        if config.supervisor:
            from gatewatch.supervisors import watch  # Most runs have no supervisor, and should not pay for probes.

            self._watches = [watch.Watch(paths, supervisor, db) for supervisor in config.supervisor]

    def enrich(self, snapshot: Snapshot, once: bool) -> None:
        for watch in self._watches:
            watch.ask(snapshot, once)
        for watch in self._watches:
            watch.add_to(snapshot)
        for found in suggestions(snapshot, self._config):
            text = f"{found.label} may depend on a daemon. `gatewatch supervisor status` drafts its config block."
            snapshot.notices = [*snapshot.notices, Notice(text, "info")]

    def close(self) -> None:
        for watch in self._watches:
            watch.close()
