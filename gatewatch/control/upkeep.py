"""What every running gatewatch does for the interventions. With no shim and no grant, it writes nothing."""

import os
import sqlite3

from msgspec.structs import replace

from gatewatch.agents.registry import drivers
from gatewatch.config import Config
from gatewatch.control.shim.hook_list import ListUpkeep
from gatewatch.control.unchecked_stops import mark_unchecked_stops
from gatewatch.model.snapshot import Snapshot
from gatewatch.paths import Paths


class Upkeep:
    """It closes grants that are due even when read-only, since that only ever shuts a gate."""

    def __init__(self, paths: Paths, config: Config, db: sqlite3.Connection, read_only: bool) -> None:
        self._paths, self._db, self._drivers = paths, db, drivers(paths, config)
        self._list = ListUpkeep(paths)
        self._grant_folders = [str(paths.journal_dir), f"{paths.state_dir}/rechecks", f"{paths.data_dir}/grants"]

    def enrich(self, snapshot: Snapshot, once: bool) -> None:
        # Of thousands of old sessions, only one that has met a gate can tell of what is installed.
        telling = replace(
            snapshot, sessions=[each for each in snapshot.sessions if each.state != "ended" or each.gates]
        )
        for driver in self._drivers:
            driver.keep_up(telling)
        snapshot.notices = telling.notices
        for driver in self._drivers:
            driver.follow_up(self._db, snapshot)
        setups = [setup for driver in self._drivers for setup in driver.user_setups()]
        self._list.refresh(snapshot, [*setups, *(each.setup for each in snapshot.sessions if each.setup.hooks)])
        if any(map(_has_entries, self._grant_folders)):
            from gatewatch.control.grants.reconcile import review_grants  # Rarely needed, and slow to import.

            review_grants(self._paths, self._db, snapshot, once)
        mark_unchecked_stops(snapshot, self._db)

    def close(self) -> None:
        self._drivers.clear()


def _has_entries(folder: str) -> bool:
    try:
        return any(not name.startswith(".") for name in os.listdir(folder))
    except OSError:
        return False
