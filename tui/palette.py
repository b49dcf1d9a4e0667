"""The command palette's entries: all that can be done now, the themes and the sessions."""

from collections.abc import Callable, Iterator
from functools import partial

from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.content import Content

from gatewatch.config.keys import BINDINGS
from gatewatch.detect.status_word import status_word
from gatewatch.tui.host import host_of
from gatewatch.tui.paint import content
from gatewatch.tui.spans import matches
from gatewatch.tui.view import View

_KEYS_ONLY = ("down", "up", "page-down", "page-up", "top", "bottom", "palette", "next-pane")
_MOST_HITS = 60


class PaletteEntries(Provider):
    def _entries(self) -> Iterator[tuple[str, str, Callable[[], object]]]:
        """A name, a remark and what it runs."""
        host = host_of(self.screen)
        commands = [command for command in host.available(self.screen) if command.id not in _KEYS_ONLY]
        for command in sorted(commands, key=lambda command: not command.acts):
            keys = " ".join(host.keymap.shown(command.id))
            yield BINDINGS[command.id].help, keys, partial(host.run_command, command.id)
        for name, theme in host.themes.by_name.items():
            yield f"Theme: {name}", "", partial(host.keep_theme, theme)
        for session in host.snapshot.sessions:
            jump = partial(self.screen.post_message, View.Jump(session.id))
            yield f"Open {session.title}", f"{status_word(session)} {session.short_id}", jump

    async def discover(self) -> Hits:
        for _, (name, remark, run) in zip(range(_MOST_HITS), self._entries(), strict=False):
            yield DiscoveryHit(_label(name, remark), run, name)

    async def search(self, query: str) -> Hits:
        found = (entry for entry in self._entries() if matches(query, *entry[:2]))
        for rank, (name, remark, run) in zip(range(_MOST_HITS), found, strict=False):
            yield Hit(
                (1 if name.casefold().startswith(query.casefold()) else 0.5) - rank / 1000,
                _label(name, remark),
                run,
                name,
            )


def _label(name: str, remark: str) -> Content:
    # Textual's fuzzy matcher and its plain-text entries both read markup, so neither is used.
    return Content.assemble(content(name), "  ", content(remark).stylize("not bold dim"))
