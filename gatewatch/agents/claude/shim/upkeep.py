"""Keeps the shim's list of hooks whole, and raises its alarms. With no shim, it writes nothing."""

import os

from gatewatch.agents.claude.shim.files import list_hooks
from gatewatch.agents.claude.shim.health import shim_alarms
from gatewatch.collectors.claude.settings import SettingsReader
from gatewatch.collectors.shim_log import hook_list_folder
from gatewatch.model.setup import Setup
from gatewatch.model.snapshot import Notice, Snapshot
from gatewatch.paths import Paths
from gatewatch.system.file_view import is_foreign
from gatewatch.system.files import explain


class ShimUpkeep:
    def __init__(self, paths: Paths) -> None:
        self._paths, self._list = paths, str(hook_list_folder(paths))
        self._readers = [SettingsReader(folder, paths.managed_dir) for folder in paths.claude_dirs]
        self._listed: dict[int, Setup] = {}
        self._list_stamp = 0

    def enrich(self, snapshot: Snapshot) -> None:
        live = [reader.setup("", None) for reader in self._readers]
        live += [session.setup for session in snapshot.sessions if session.alive and not is_foreign(session)]
        snapshot.notices += shim_alarms(self._paths, live, snapshot.sessions)
        try:
            self._refresh_list([*live, *(session.setup for session in snapshot.sessions if session.setup.hooks)])
        except OSError as error:
            snapshot.notices.append(Notice(f"new hooks go unlogged, as the shim's list cannot grow: {explain(error)}"))

    def _refresh_list(self, setups: list[Setup]) -> None:
        try:
            stamp = os.stat(self._list).st_mtime_ns
        except OSError:
            return
        known = self._listed if stamp == self._list_stamp else {}
        current = {id(setup): setup for setup in setups}
        list_hooks(self._paths, (hook for key, setup in current.items() if key not in known for hook in setup.hooks))
        self._listed, self._list_stamp = current, stamp
