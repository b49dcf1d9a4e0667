"""One `CODEX_HOME`."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from gatewatch.collectors.base import Format
from gatewatch.collectors.codex.daemon.served import Served
from gatewatch.collectors.codex.files import walk
from gatewatch.collectors.codex.header import is_rollout
from gatewatch.collectors.codex.presences import Presences
from gatewatch.collectors.codex.rollout import RolloutFormat
from gatewatch.collectors.foreign_setups import ForeignSetups
from gatewatch.model.process import Presence
from gatewatch.model.setup import Setup
from gatewatch.system.file_view import OURS, FileView

if TYPE_CHECKING:
    from gatewatch.collectors.codex.inventory import Inventory


class CodexCollector:
    agent = "codex"
    shim_reaches = False

    def __init__(self, home: Path, system_dir: Path = Path("/etc/codex"), daemon_log: Path | None = None) -> None:
        """Its daemon is asked only if there is a `daemon_log`, the folder for what that tells of hooks."""
        self.config_dir = str(home)
        self.format: Format = RolloutFormat()
        self._system_dir = str(system_dir)
        self._folders = (f"{home}/sessions/", f"{home}/archived_sessions/")
        self._presences = Presences(home, self.transcripts)
        self._served = daemon_log and Served(self.config_dir, daemon_log, self._presences.threads_of)
        self._inventory: Inventory | None = None
        self._foreign = ForeignSetups(self.config_dir, self._make_inventory)

    def roots(self) -> list[str]:
        return [folder.removesuffix("/") for folder in self._folders]

    def transcripts(self) -> Iterator[str]:
        for root in self.roots():
            for entry in walk(root):
                if is_rollout(entry.name) and not _is_second_copy(entry.path):
                    yield entry.path

    def owns(self, path: str) -> bool:
        return path.startswith(self._folders) and is_rollout(os.path.basename(path)) and not _is_second_copy(path)

    def presences(self) -> list[Presence]:
        found = self._presences.read()
        return self._served.add_to(found) if self._served else found

    def setup(self, project: str, presence: Presence | None) -> Setup:
        live = presence if presence and presence.alive else None
        arguments, loaded = (live.arguments, self._presences.loaded_at(live.session)) if live else ((), None)
        if presence and (elsewhere := presence.elsewhere):
            return self._foreign.setup(
                elsewhere, lambda each: each.setup(project, arguments, loaded, elsewhere.config_dir)
            )
        self._inventory = self._inventory or self._make_inventory(self.config_dir, OURS)
        return self._inventory.setup(project, arguments, loaded)

    def _make_inventory(self, home: str, view: FileView) -> "Inventory":
        # Imported late, so that people who do not use Codex do not pay for it at each start.
        from gatewatch.collectors.codex.inventory import Inventory

        return Inventory(home, self._system_dir, view)

    def resume_command(self, session: str) -> tuple[str, ...]:
        return ("codex", "resume", session)


def _is_second_copy(path: str) -> bool:
    """While Codex compresses or restores a rollout both forms exist, and the plain one is the one that grows."""
    return path.endswith(".zst") and os.path.exists(path.removesuffix(".zst"))
