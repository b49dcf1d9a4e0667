"""One `COPILOT_HOME`.

Known limits:

- A fork reads as ended until its first prompt.
- Hooks that `disabledHooks` switches off are listed as running.
- Versions without `session.usage_record` give only output tokens.
- Policy files are read as Copilot's documentation describes them, and were not tested on the client.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from gatewatch.collectors.base import Format
from gatewatch.collectors.copilot.event_log import EventLogFormat
from gatewatch.collectors.copilot.launch import Launch
from gatewatch.collectors.copilot.presences import Presences
from gatewatch.collectors.copilot.workspace import LOG, SESSIONS
from gatewatch.collectors.foreign_setups import ForeignSetups
from gatewatch.model.process import Presence
from gatewatch.model.setup import Setup
from gatewatch.system.file_view import OURS, FileView

if TYPE_CHECKING:
    from gatewatch.collectors.copilot.inventory import Inventory


class CopilotCollector:
    agent = "copilot-cli"
    shim_reaches = False

    def __init__(self, home: Path, system_dir: Path = Path("/etc/github-copilot")) -> None:
        self.config_dir = str(home)
        self.format: Format = EventLogFormat()
        self._system_dir, self._root = str(system_dir), f"{home}/{SESSIONS}"
        self._presences = Presences(self.config_dir)
        self._inventory: Inventory | None = None
        self._foreign = ForeignSetups(self.config_dir, self._make_inventory)

    def roots(self) -> list[str]:
        return [self._root]

    def transcripts(self) -> Iterator[str]:
        with suppress(OSError), os.scandir(self._root) as entries:
            for entry in entries:
                path = entry.path if entry.name.endswith(".jsonl") else f"{entry.path}/{LOG}"
                if os.path.isfile(path):
                    yield path

    def owns(self, path: str) -> bool:
        folder, name = os.path.split(path)
        return (
            os.path.dirname(folder) == self._root if name == LOG else folder == self._root and name.endswith(".jsonl")
        )

    def presences(self) -> list[Presence]:
        return self._presences.read()

    def setup(self, project: str, presence: Presence | None) -> Setup:
        live = self._presences.registered.get(presence.session) if presence and presence.alive else None
        run = (live.launch, live.loaded, presence.session) if live and presence else (Launch(), 0.0, "")
        if presence and presence.elsewhere:
            return self._foreign.setup(presence.elsewhere, lambda each: each.setup(project, *run))
        self._inventory = self._inventory or self._make_inventory(self.config_dir, OURS)
        return self._inventory.setup(project, *run)

    def _make_inventory(self, home: str, view: FileView) -> "Inventory":
        # Imported late, so that people who do not use Copilot do not pay for it at each start.
        from gatewatch.collectors.copilot.inventory import Inventory

        return Inventory(home, self._system_dir, view)

    def resume_command(self, session: str) -> tuple[str, ...]:
        return ("copilot", f"--resume={session}")
