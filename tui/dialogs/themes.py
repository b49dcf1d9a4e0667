"""Picks a theme, showing each as the selection passes it."""

from gatewatch.themes.loader import Themes
from gatewatch.themes.theme import Theme
from gatewatch.tui.dialogs.choice import ChoiceDialog
from gatewatch.tui.host import Host


class ThemeDialog(ChoiceDialog[Theme]):
    def __init__(self, host: Host) -> None:
        self._before = host.chosen_theme
        ordered = sorted(host.themes.by_name.items(), key=lambda item: item[0] != self._before.name)
        super().__init__("Theme", ordered, host.keep_theme)

    def on_table_moved(self) -> None:
        if self.app.screen is self:
            self.host.use_theme(self.value)

    def action_close(self) -> None:
        self.host.use_theme(self._before)
        super().action_close()


def choose_theme(host: Host) -> None:
    """The files are read again, so a new or edited theme needs no restart."""
    host.themes = Themes(host.paths)
    if host.themes.problems:
        host.toast("\n".join(host.themes.problems), level="warning")
    host.open(ThemeDialog(host))
