"""The dashboard: takes the feed's news, and keeps the screen, the bell and the theme up to date."""

import asyncio
import os
import signal
import time
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING

from gatewatch.config import Config
from gatewatch.model.snapshot import Snapshot
from gatewatch.paths import Paths
from gatewatch.themes.loader import Themes
from gatewatch.themes.theme import Theme
from gatewatch.times import short_duration
from gatewatch.tui.commands import Command
from gatewatch.tui.dialogs.dialog import Dialog
from gatewatch.tui.feed import Feed
from gatewatch.tui.grants import changed_results
from gatewatch.tui.host import PLAY_DEMO, Host
from gatewatch.tui.main_screen import MainScreen
from gatewatch.tui.paint import Inks
from gatewatch.tui.palette import PaletteEntries
from gatewatch.tui.terminal import read_keys_from_terminal, require_terminal
from gatewatch.tui.theming import colourless_theme, textual_theme

if TYPE_CHECKING:
    from gatewatch.overnight.alerting import Alert, Notifier

_FRAME_SECONDS = 0.12
_SILENT_SECONDS = 10
_MOST_TOASTS = 3


class Dashboard(Host):
    CSS_PATH = "dashboard.tcss"
    TITLE = "gatewatch"
    ENABLE_COMMAND_PALETTE = False  # It is opened through the keymap instead.
    COMMANDS = {PaletteEntries}
    ALLOW_SELECT = False
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (120, "-wide")]
    VERTICAL_BREAKPOINTS = [(0, "-short"), (32, "-tall")]

    def __init__(self, paths: Paths, config: Config, feed: Feed, read_only: bool = False, demo: bool = False) -> None:
        super().__init__(paths, config, feed, read_only, demo)
        self.animation_level = "none"
        self.themes = Themes(paths)
        self.use_theme(self.themes.starting(config.ui.theme))
        self.main = MainScreen()
        self._drawn = self._heard = time.monotonic()

    def get_default_screen(self) -> MainScreen:
        return self.main

    def use_theme(self, theme: Theme) -> None:
        self.chosen_theme = theme
        self.inks = Inks(None if self.no_color else theme)
        converted = colourless_theme() if self.no_color else textual_theme(theme)
        self.register_theme(converted)
        self.theme = converted.name

    def on_mount(self) -> None:
        self.feed.subscribe(lambda: self.from_thread(self._news_arrived))
        self._take_news()
        self.set_interval(_SILENT_SECONDS / 2, self._check_for_silence)
        for problem in self.themes.problems:
            self.toast(problem, level="warning")
        if not self.is_headless:
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self.exit)

    def _news_arrived(self) -> None:
        """The first change is drawn at once; those that follow it closely are drawn together."""
        wait = self._drawn + _FRAME_SECONDS - time.monotonic()
        if wait > 0:
            self.set_timer(wait, self._take_news)
        else:
            self._take_news()

    def _take_news(self) -> None:
        if not (news := self.feed.take()):
            return
        self._drawn = self._heard = time.monotonic()
        self.trouble = news.trouble
        if news.snapshot:
            for title, text, level in changed_results(self.snapshot, news.snapshot):
                self.toast(text, title, level)
            self.snapshot = news.snapshot
        self._ring(news.alerts)
        self.redraw()

    def _ring(self, alerts: list["Alert"]) -> None:
        if not all(alert.cleared for alert in alerts):
            self.bell()
        if len(alerts) > _MOST_TOASTS:
            self.toast("\n".join(alert.title for alert in alerts[:_MOST_TOASTS]), f"{len(alerts)} alerts", "warning")
            return
        for alert in alerts:
            self.toast(alert.body.partition("\n")[0], alert.title, "information" if alert.cleared else "warning")

    def _check_for_silence(self) -> None:
        silence = time.monotonic() - self._heard
        if silence > _SILENT_SECONDS and (not self.trouble or self.trouble.startswith("Nothing")):
            self.trouble = f"Nothing has been read for {short_duration(silence)}, so this is stale. Is a disk hanging?"
            self.redraw()

    def redraw(self) -> None:
        if not self.screen_stack:  # A job may finish while the app closes.
            return
        self.main.redraw()
        if isinstance(self.screen, Dialog):
            self.screen.redraw()

    def commands(self) -> list[Command]:
        return [Command("quit", self.exit, "quit")]


def _alerts(paths: Paths, config: Config) -> Callable[[Snapshot], list["Alert"]]:
    """The notifier is built on the engine's thread, and only once there is an incident."""

    @cache
    def notifier() -> "Notifier":
        from gatewatch.overnight.alerting import Notifier

        return Notifier(paths, config)

    return lambda snapshot: notifier().due(snapshot) if snapshot.incidents or notifier.cache_info().currsize else []


def run_dashboard(paths: Paths, config: Config, read_only: bool = False, demo: bool = False) -> bool:
    """Returns whether the operator asked for the demo."""
    from gatewatch.runtime import open_engine

    require_terminal(paths)
    if os.environ.get("NO_COLOR") == "":
        del os.environ["NO_COLOR"]  # Empty means unset, but Textual would obey it.
    feed = Feed(open_engine(paths, config, read_only=read_only), _alerts(paths, config))
    read_keys_from_terminal()
    feed.start()
    try:
        app = Dashboard(paths, config, feed, read_only, demo)
        result = app.run()
    finally:
        feed.close()
    if app.return_code:
        raise SystemExit(app.return_code)
    return result == PLAY_DEMO
