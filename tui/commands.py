"""What the operator can do right now. Keys, the footer, clicks and the palette all run these."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

from textual.events import Key

from gatewatch.config.keys import BINDINGS, EVERYWHERE, resolve_keys
from gatewatch.tui.spans import Span

_SHOWN = {"escape": "esc", "down": "↓", "up": "↑", "pagedown": "pgdn", "pageup": "pgup", "comma": ","}


def _spelt(key: str) -> str:
    return _SHOWN.get(key, key).replace("ctrl+", "^")


@dataclass(frozen=True)
class Command:
    id: str
    """A binding id of `config.keys.BINDINGS`."""
    run: Callable[[], object]
    label: str = ""
    """A word or two for the footer; empty keeps it out of there."""
    acts: bool = False
    """It changes something outside the screen, so read-only mode drops it."""
    fallback: bool = False
    """It gives way to an outer command of the same id."""
    why_not: str = ""
    """With a reason, it is left out of the footer, and its key and the palette give the reason."""


class Keymap:
    def __init__(self, changes: Mapping[str, str]) -> None:
        self._keys = resolve_keys(changes)

    def triggers(self, binding: str, event: Key) -> bool:
        keys = self._keys[binding]
        return event.key in keys or (event.is_printable and event.character in keys)

    def why_idle(self, event: Key, read_only: bool, in_dialog: bool) -> str:
        """For a key that no command has taken."""
        key = event.character if event.is_printable and event.key != "space" else _spelt(event.key)
        bound = [each for name, each in BINDINGS.items() if self.triggers(name, event)]
        if in_dialog:
            return f"{key} does nothing in this dialog."
        if not bound:
            return f"{key} does nothing. {next(iter(self.shown('help')), 'Help')} lists the keys."
        if read_only and all(each.acts for each in bound):
            return f"{key} does nothing, since gatewatch was started with --read-only."
        uses = (each.help + ("" if each.place == EVERYWHERE else f" (in {each.place})") for each in bound)
        return f"{key} has nothing to act on here. Its use: {'; '.join(uses)}."

    def shown(self, binding: str) -> list[str]:
        return [_spelt(key) for key in self._keys[binding]]

    def hint(self, binding: str, label: str) -> list[Span]:
        """`b bypass`, which can be clicked."""
        key = [Span(f"{key} ", "key", binding) for key in self.shown(binding)[:1]]
        return [*key, Span(label, "plain", binding)]
