"""Lists Claude Code's hooks for the shim, and raises its alarms. With no shim, it writes nothing."""

from gatewatch.agents.claude.shim.health import shim_alarms
from gatewatch.collectors.claude.settings import SettingsReader
from gatewatch.control.shim.hook_list import ListUpkeep
from gatewatch.model.snapshot import Snapshot
from gatewatch.paths import Paths
from gatewatch.system.file_view import is_foreign


class ShimUpkeep:
    def __init__(self, paths: Paths) -> None:
        self._paths, self._list = paths, ListUpkeep(paths)
        self._readers = [SettingsReader(folder, paths.managed_dir) for folder in paths.claude_dirs]

    def enrich(self, snapshot: Snapshot) -> None:
        live = [reader.setup("", None) for reader in self._readers]
        live += [session.setup for session in snapshot.sessions if session.alive and not is_foreign(session)]
        snapshot.notices += shim_alarms(self._paths, live, snapshot.sessions)
        self._list.refresh(snapshot, [*live, *(each.setup for each in snapshot.sessions if each.setup.hooks)])
