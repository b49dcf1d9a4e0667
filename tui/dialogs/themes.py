"""Picks a theme, showing each as the selection passes it."""

from gatewatch.themes.loader import Themes
from gatewatch.themes.theme import Theme
from gatewatch.tui.app_base import AppBase
from gatewatch.tui.dialogs.choice import ChoiceDialog


class ThemeDialog(ChoiceDialog[Theme]):
    def __init__(self, dashboard: AppBase) -> None:
        self._before = dashboard.chosen_theme
        ordered = sorted(dashboard.themes.by_name.items(), key=lambda item: item[0] != self._before.name)
        super().__init__("Theme", ordered, dashboard.keep_theme)

    def on_table_moved(self) -> None:
        if self.app.screen is self:
            self.dashboard.use_theme(self.value)

    def action_close(self) -> None:
        self.dashboard.use_theme(self._before)
        super().action_close()


def choose_theme(dashboard: AppBase) -> None:
    """The files are read again, so a new or edited theme needs no restart."""
    dashboard.themes = Themes(dashboard.paths)
    if dashboard.themes.problems:
        dashboard.toast("\n".join(dashboard.themes.problems), level="warning")
    dashboard.open(ThemeDialog(dashboard))
