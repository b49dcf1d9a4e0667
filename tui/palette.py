"""The command palette's entries: all that can be done now, the themes and the sessions."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from gatewatch.config.keys import BINDINGS
from gatewatch.detect.status_word import status_word
from gatewatch.tui.host import Host
from gatewatch.tui.spans import matches

_KEYS_ONLY = ("down", "up", "page-down", "page-up", "top", "bottom", "palette", "next-pane")


class Entry(NamedTuple):
    name: str
    remark: str
    run: Callable[[], object]


class PaletteEntries:
    """Fixed as the palette opens, so that no row moves while it is being chosen."""

    def __init__(self, host: Host, jump: Callable[[str], object]) -> None:
        commands = [command for command in host.available() if command.id not in _KEYS_ONLY]
        self._entries = [
            Entry(BINDINGS[each.id].help, " ".join(host.keymap.shown(each.id)), partial(host.run_command, each.id))
            for each in sorted(commands, key=lambda command: not command.acts)
        ]
        self._entries += [
            Entry(f"Theme: {name}", "", partial(host.keep_theme, theme)) for name, theme in host.themes.by_name.items()
        ]
        self._entries += [
            Entry(f"Open {session.title}", f"{status_word(session)} {session.short_id}", partial(jump, session.id))
            for session in host.snapshot.sessions
        ]

    def matching(self, query: str) -> list[Entry]:
        """Those that start with it come first."""
        found = [entry for entry in self._entries if matches(query, entry.name, entry.remark)]
        return sorted(found, key=lambda entry: not entry.name.casefold().startswith(query.casefold()))
