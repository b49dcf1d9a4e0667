"""One `.gemini` folder.

Known limits:

- A headless run records no text of an API error, and a Stop hook's `continue: false` looks like a pass.
- A headless run hangs on a hook's `ask`, and shows as stalled. So does an approval prompt for a web or MCP tool.
- A Stop hook's crash in the TUI is counted only at the next prompt.
- An editor's session has no pid, and its second prompt can be taken for a blocked stop. So can that of a TUI's
  transcript which was copied without logs.json.
- Variables from .env files and from extensions' settings are not filled into a hook's command.
- A streak is counted across at most 50 clears of the context.
"""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from gatewatch.collectors.base import Format
from gatewatch.collectors.foreign_setups import ForeignSetups
from gatewatch.collectors.gemini.chat import ChatFormat
from gatewatch.collectors.gemini.files import find
from gatewatch.model.process import Presence
from gatewatch.model.setup import Setup
from gatewatch.system.file_view import OURS, FileView

if TYPE_CHECKING:
    from gatewatch.collectors.gemini.inventory import Inventory
    from gatewatch.collectors.gemini.presences import Presences
    from gatewatch.collectors.gemini.sources import Launch

_TRANSCRIPT = re.compile(r"[^/]+/chats/(?:session-|[^/]+/)[^/]+\.jsonl")


class GeminiCollector:
    """Its parts are imported late, so that people who do not use Gemini CLI do not pay for it at each start."""

    agent = "gemini-cli"
    shim_reaches = False

    def __init__(self, home: Path) -> None:
        self.config_dir = str(home)
        self.format: Format = ChatFormat()
        self._root = f"{home}/tmp"
        self._presences: Presences | None = None
        self._inventory: Inventory | None = None
        self._foreign = ForeignSetups(self.config_dir, _make_inventory)

    def roots(self) -> list[str]:
        return [self._root]

    def transcripts(self) -> Iterator[str]:
        yield from find(self._root, "*/chats/session-*.jsonl")
        yield from find(self._root, "*/chats/*/*.jsonl")

    def owns(self, path: str) -> bool:
        return path.startswith(f"{self._root}/") and bool(_TRANSCRIPT.fullmatch(path, len(self._root) + 1))

    def presences(self) -> list[Presence]:
        if self._presences is None and os.path.isdir(self._root):
            from gatewatch.collectors.gemini.presences import Presences

            self._presences = Presences(self.config_dir)
        return self._presences.read() if self._presences else []

    def launch_of(self, session: str) -> "Launch | None":
        """None if no client was seen to run it at the last `presences`."""
        from gatewatch.collectors.gemini.sources import Launch

        if not (client := self._presences and self._presences.client_of(session)):
            return None
        chosen = (name.strip().lower() for value in client.values("--extensions") for name in value.split(","))
        return Launch(client.env, client.started, bool(client.values("--skip-trust")), tuple(filter(None, chosen)))

    def setup(self, project: str, presence: Presence | None) -> Setup:
        session = presence.session if presence else ""
        launch = self.launch_of(session) if presence and presence.alive else None
        if presence and presence.elsewhere:
            return self._foreign.setup(presence.elsewhere, lambda each: each.setup(project, session, launch))
        self._inventory = self._inventory or _make_inventory(self.config_dir, OURS)
        return self._inventory.setup(project, session, launch)

    def resume_command(self, session: str) -> tuple[str, ...]:
        return ("gemini", "--resume", session)


def _make_inventory(home: str, view: FileView) -> "Inventory":
    from gatewatch.collectors.gemini.inventory import Inventory

    return Inventory(home, view)
