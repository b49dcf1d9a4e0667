"""The command palette's entries: all that can be done now, the themes and the sessions."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from gatewatch.config.keys import BINDINGS
from gatewatch.detect.status_word import status_word
from gatewatch.model.session import Session
from gatewatch.text import one_line
from gatewatch.tui.app_base import AppBase
from gatewatch.tui.hosts.wording import title_of
from gatewatch.tui.spans import matches

_KEYS_ONLY = ("down", "up", "page-down", "page-up", "top", "bottom", "palette", "next-pane")


class MenuItem(NamedTuple):
    name: str
    remark: str
    run: Callable[[], object]


def _remark(session: Session) -> str:
    return " ".join(filter(None, ("stale" * session.stale, status_word(session), session.short_id, session.container)))


class PaletteEntries:
    """Fixed as the palette opens, so that no row moves while it is being chosen."""

    def __init__(self, dashboard: AppBase, jump: Callable[[str], object]) -> None:
        commands = [command for command in dashboard.available() if command.id not in _KEYS_ONLY]
        self._entries = [
            MenuItem(
                BINDINGS[each.id].help,
                one_line(each.why_not) or " ".join(dashboard.keymap.shown(each.id)),
                partial(dashboard.run_command, each.id),
            )
            for each in sorted(commands, key=lambda command: (bool(command.why_not), not command.acts))
        ]
        self._entries += [
            MenuItem(f"Theme: {name}", "", partial(dashboard.keep_theme, theme))
            for name, theme in dashboard.themes.by_name.items()
        ]
        self._entries += [
            MenuItem(f"Open {title_of(dashboard.snapshot, session)}", _remark(session), partial(jump, session.id))
            for session in dashboard.snapshot.sessions
        ]

    def matching(self, query: str) -> list[MenuItem]:
        """Those that start with it come first."""
        found = [entry for entry in self._entries if matches(query, entry.name, entry.remark)]
        return sorted(found, key=lambda entry: not entry.name.casefold().startswith(query.casefold()))
