"""Adds supervisors to each snapshot."""

import sqlite3

from gatewatch.config import Config
from gatewatch.model.snapshot import Notice, Snapshot
from gatewatch.paths import Paths
from gatewatch.supervisors.suggest import suggestions


class Monitor:
    def __init__(self, paths: Paths, config: Config, db: sqlite3.Connection, read_only: bool) -> None:
        """Probing is watching, so it goes on under `read_only`."""
        self._config = config
        self._states = []
        if config.supervisor:
            # Most runs have no supervisor, and should not pay for probes.
            from gatewatch.supervisors.state import SupervisorState

            self._states = [SupervisorState(paths, config, supervisor, db) for supervisor in config.supervisor]

    def enrich(self, snapshot: Snapshot, once: bool) -> None:
        for state in self._states:
            state.ask(snapshot, once)
        for state in self._states:
            state.add_to(snapshot)
        snapshot.suggestions = suggestions(snapshot, self._config)
        for found in snapshot.suggestions:
            text = f"{found.label} may depend on a daemon. `gatewatch supervisor status` drafts its config block."
            snapshot.notices = [*snapshot.notices, Notice(text, "info")]

    def close(self) -> None:
        for state in self._states:
            state.close()
