"""Adds supervisors to each snapshot."""

import sqlite3
from typing import TYPE_CHECKING

from gatewatch.config import Config
from gatewatch.model.snapshot import Notice, Snapshot
from gatewatch.paths import Paths
from gatewatch.supervisors.suggest import suggestions

if TYPE_CHECKING:
    from gatewatch.supervisors.prober import Known

Health = dict[tuple[str, str], "Known"]
"""By name and probe. One monitor leaves it to the next, so that a reload does not make a daemon `unknown`."""


class Monitor:
    def __init__(
        self, paths: Paths, config: Config, db: sqlite3.Connection, read_only: bool, health: Health | None = None
    ) -> None:
        """Probing is watching, so it goes on under `read_only`."""
        self._config, self._health = config, {} if health is None else health
        self._states = []
        if config.supervisor:
            # Most runs have no supervisor, and should not pay for probes.
            from gatewatch.supervisors.state import SupervisorState

            self._states = [SupervisorState(paths, config, supervisor, db) for supervisor in config.supervisor]
        for prober in (state.prober for state in self._states):
            prober.known = self._health.get((prober.config.name, prober.config.probe), prober.known)
        self._health.clear()

    def enrich(self, snapshot: Snapshot, once: bool) -> None:
        for state in self._states:
            state.ask(snapshot, once)
        for state in self._states:
            state.add_to(snapshot)
        snapshot.suggestions = suggestions(snapshot, self._config)
        for found in snapshot.suggestions:
            text = f"{found.label} may depend on a daemon. Set it up with `c`, or see `gatewatch supervisor status`."
            snapshot.notices = [*snapshot.notices, Notice(text, "info")]

    def close(self) -> None:
        for state in self._states:
            state.close()
            self._health[state.prober.config.name, state.prober.config.probe] = state.prober.known
