"""The dashboard: takes the feed's news, and keeps the screen, the bell and the theme up to date."""

import asyncio
import os
import signal
import sys
import time
from contextlib import suppress

from gatewatch.config import Config
from gatewatch.config.live import InForce, LiveConfig
from gatewatch.errors import ConfigError
from gatewatch.hosts.host import Host
from gatewatch.paths import Paths
from gatewatch.themes.loader import Themes
from gatewatch.themes.theme import Theme, in_256_colours
from gatewatch.times import local_time
from gatewatch.tui.actions.verdicts import Verdicts
from gatewatch.tui.app_base import PLAY_DEMO, AppBase
from gatewatch.tui.commands import Command, Keymap
from gatewatch.tui.dialogs.dialog import Dialog
from gatewatch.tui.feed import Feed
from gatewatch.tui.main_screen import MainScreen
from gatewatch.tui.paint import Inks
from gatewatch.tui.ringer import Ringer
from gatewatch.tui.terminal import read_keys_from_terminal
from gatewatch.tui.theming import colourless_theme, textual_theme

_FRAME_SECONDS = 0.15
_THREAD_TURN = 0.03
"""Longer than Python's own, so that a frame is drawn in few turns. The engine soon gives way, at a system call."""


class Dashboard(AppBase):
    CSS_PATH = "dashboard.tcss"
    TITLE = "gatewatch"
    ENABLE_COMMAND_PALETTE = False  # Textual's own; `dialogs.palette` takes its place.
    ALLOW_SELECT = False
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (120, "-wide")]
    VERTICAL_BREAKPOINTS = [(0, "-short"), (32, "-tall")]
    patience = 10.0
    """Seconds without a snapshot after which the screen says that it is stale."""

    def __init__(
        self,
        paths: Paths,
        config: Config,
        feed: Feed,
        read_only: bool = False,
        demo: bool = False,
        live: LiveConfig | None = None,
    ) -> None:
        super().__init__(paths, config, feed, read_only, demo)
        self.animation_level = "none"
        self.themes = Themes(paths)
        self.use_theme(self.themes.starting(config.ui.theme))
        self.main = MainScreen()
        self._verdicts, self._ringer = Verdicts(self), Ringer(self)
        self._drawn = self._heard = time.monotonic()
        self._live, self._failure = live, ""
        if live:
            live.checks.append(lambda paths, config: Themes(paths).starting(config.ui.theme))

    def get_default_screen(self) -> MainScreen:
        return self.main

    def use_theme(self, theme: Theme) -> None:
        self.chosen_theme = theme
        if self.console.color_system == "256":
            theme = in_256_colours(theme)
        self.inks = Inks(None if self.no_color else theme)
        converted = colourless_theme() if self.no_color else textual_theme(theme)
        self.register_theme(converted)
        self.theme = converted.name

    def on_mount(self) -> None:
        self.feed.subscribe(lambda: self.from_thread(self._news_arrived))
        self._take_news()
        self.call_after_refresh(self.feed.wake)
        self.set_interval(self.patience / 2, self._check_for_silence)
        if self.themes.problems:
            self.toast("\n".join(self.themes.problems), level="warning")
        if not self.is_headless:
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, self.exit)

    def _news_arrived(self) -> None:
        """The first change is drawn at once; those that follow it closely are drawn together."""
        wait = self._drawn + _FRAME_SECONDS - time.monotonic()
        if wait > 0:
            self.set_timer(wait, self._take_news_after_key)
        else:
            self._take_news_after_key()

    def _take_news_after_key(self) -> None:
        """It waits for one key only, so that a key that is held down cannot keep the screen stale."""
        if wait := self.key_in_hand:
            self.set_timer(wait, self._take_news)
        else:
            self._take_news()

    def _take_news(self) -> None:
        if not (news := self.feed.take()):
            return
        self._drawn = self._heard = time.monotonic()
        self._failure = news.trouble
        self.trouble = news.trouble or (self._live.problem if self._live else "")
        if self._live and self._live.current.config is not self.config:
            self._adopt(self._live.current)
        if news.snapshot:
            self.with_dismissed = news.snapshot
            self.snapshot = news.snapshot if self.feed.everything else news.snapshot.without_dismissed()
            self._drop_lost_pick()
            self._verdicts.review()
        self._ringer.ring(news.alerts)
        self.redraw()

    def _drop_lost_pick(self) -> None:
        if self.only_host and not (self.scope.hosts and self.snapshot.several_hosts):
            self.toast(f"The hosts have changed, so the tabs no longer show only {self.only_host}.")
            self.only_host = ""

    def _adopt(self, new: InForce) -> None:
        theme_changed = new.config.ui.theme != self.config.ui.theme
        self.paths, self.config, self.keymap = new.paths, new.config, Keymap(new.config.keys)
        if theme_changed:
            self.themes = Themes(new.paths)
            with suppress(ConfigError):  # Its file has gone since the check.
                self.use_theme(self.themes.starting(new.config.ui.theme))
        if not new.asked_for:
            self.toast(new.news, level="warning" if new.acts else "information", slot="config")

    def _check_for_silence(self) -> None:
        silence = time.monotonic() - self._heard
        if silence > self.patience and not self._failure:
            self._failure = f"The screen is stale: nothing has been read since {local_time(time.time() - silence)}."
            self.trouble = self._failure
            self.redraw()

    def redraw(self) -> None:
        if not self.screen_stack:  # A job may finish while the app closes.
            return
        self.main.redraw()
        if isinstance(self.screen, Dialog):
            self.screen.redraw()

    def draw_messages(self) -> None:
        for screen in self.screen_stack:
            if isinstance(screen, MainScreen | Dialog):
                screen.draw_foot()

    def commands(self) -> list[Command]:
        return [Command("quit", self.exit, "quit")]


def run_dashboard(host: Host, live: LiveConfig, read_only: bool, demo: bool) -> bool:
    """Returns whether the operator asked for the demo."""
    if os.environ.get("NO_COLOR") == "":
        del os.environ["NO_COLOR"]  # Empty means unset, but Textual would obey it.
    feed, (paths, config, *_) = Feed(host), live.current
    read_keys_from_terminal()
    sys.setswitchinterval(_THREAD_TURN)
    feed.start()
    try:
        app = Dashboard(paths, config, feed, read_only, demo, live)
        result = app.run()
    finally:
        feed.close()
    if app.return_code:
        raise SystemExit(app.return_code)
    return result == PLAY_DEMO
