"""What widgets and views may ask of the app that they are in."""

import asyncio
import os
import threading
import time
from abc import abstractmethod
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Protocol, TypeVar, cast, runtime_checkable

from textual import events
from textual.app import App
from textual.dom import DOMNode
from textual.screen import Screen
from textual.widget import Widget

from gatewatch.config import Config
from gatewatch.errors import GatewatchError, UnknownOutcome
from gatewatch.model.snapshot import Snapshot
from gatewatch.paths import Paths
from gatewatch.themes.loader import Themes
from gatewatch.themes.theme import Theme
from gatewatch.tui.commands import Command, Keymap
from gatewatch.tui.hosts.scope import Scope
from gatewatch.tui.input_order import Overshoot, caught_up
from gatewatch.tui.messages import KEYS, Level, Messages
from gatewatch.tui.next_step import Keys, with_keys
from gatewatch.tui.paint import Inks
from gatewatch.tui.spans import plain

if TYPE_CHECKING:
    from gatewatch.tui.dialogs.dialog import Dialog
    from gatewatch.tui.feed import Feed

Result = TypeVar("Result")
PLAY_DEMO = "demo"
"""The app's result when the operator asks for the demo."""
_KEY_SECONDS = 0.12
"""For so long after a key, other work waits for it to be drawn."""


@runtime_checkable
class TakesKeys(Protocol):
    def take_key(self, event: events.Key) -> bool:
        """Sees a key before the keymap does, and returns whether it used it."""


@runtime_checkable
class KeepsFocus(Protocol):
    def restore_focus(self) -> None:
        """Gives the focus to the usual widget, if none has it."""


def explain(error: BaseException) -> str:
    return str(error) if isinstance(error, GatewatchError) else f"{type(error).__name__}: {error}"


class AppBase(App[str], inherit_bindings=False):
    inks: Inks
    themes: Themes
    chosen_theme: Theme

    def __init__(self, paths: Paths, config: Config, feed: "Feed", read_only: bool, demo: bool) -> None:
        # Without `ansi_color`, Textual answers NO_COLOR with shades of grey.
        super().__init__(ansi_color=True if "NO_COLOR" in os.environ else None)
        self.paths, self.config, self.feed, self.host = paths, config, feed, feed.host
        self.read_only, self.demo = read_only, demo
        self.keymap = Keymap(config.keys)
        self.snapshot = Snapshot(time=0)
        """Its time is 0 until the engine has answered."""
        self.with_dismissed = self.snapshot
        """For the audit trail and the report, from which a dismissal takes nothing."""
        self.only_host = ""
        """The `host_label` of the one host that every tab shows; empty for all."""
        self._scope = Scope(self.snapshot, "")
        self.trouble = ""
        """Why the screen cannot be trusted, if so."""
        self.running_plans: list[str] = []
        """Titles of the actions that are being carried out."""
        self.awaited: dict[str, float] = {}
        """Grants whose effect the operator has yet to be told, each with when it was last known to be open."""
        self.jobs = 0
        """Background jobs whose result has not been handled yet."""
        self.messages = Messages()
        self._key_drawn_by = 0.0
        self._mounting: list[asyncio.Task[None]] = []
        self._overshoot = Overshoot(self.CLICK_CHAIN_TIME_THRESHOLD)

    @property
    def scope(self) -> Scope:
        """What `only_host` leaves of the snapshot."""
        if self._scope.whole is not self.snapshot or self._scope.only_host != self.only_host:
            self._scope = Scope(self.snapshot, self.only_host)
        return self._scope

    @property
    def key_in_hand(self) -> float:
        """Seconds for which the latest key still goes before other work."""
        return max(0.0, self._key_drawn_by - time.monotonic())

    def with_keys(self, text: str) -> str:
        """Beside other hosts, the key that installs goes by the selected row, and a message may mean another host."""
        return with_keys(text, self.keymap, installs=not (self.read_only or self.snapshot.hosts))

    @abstractmethod
    def redraw(self) -> None:
        """Draw the latest snapshot again, after something else that the screen shows has changed."""

    @abstractmethod
    def draw_messages(self) -> None:
        """Draw the message line of the screen that is in front."""

    @abstractmethod
    def use_theme(self, theme: Theme) -> None:
        """Switch to it, without remembering it."""

    def keep_theme(self, theme: Theme) -> None:
        self.use_theme(theme)
        if self.no_color:
            self.toast("NO_COLOR is set, so the theme will show once it is unset.")
        try:
            self.themes.remember(theme.name, self.config.ui.theme)
        except OSError as error:
            self.toast(f"The theme could not be remembered: {error}", level="warning")

    def available(self, screen: Screen[Any] | None = None) -> list[Command]:
        """The commands of the focused widget and of all that holds it; the innermost wins an id."""
        found: dict[str, Command] = {}
        screen = screen or self.screen
        for node in (screen.focused or screen).ancestors_with_self:
            for command in getattr(node, "commands", list)():
                taken = command.id in found and not found[command.id].fallback
                if not taken and not (command.acts and self.read_only):
                    found.pop(command.id, None)
                    found[command.id] = command
        return list(found.values())

    def run_command(self, binding: str) -> None:
        for command in (available := self.available()):
            if command.id == binding:
                if command.why_not:
                    keys = Keys(self.keymap, [each.id for each in available if not each.why_not])
                    self.toast(plain(keys.reword(command.why_not)), "This cannot be done", "warning", KEYS)
                else:
                    command.run()
                self.redraw()

    async def on_event(self, event: events.Event) -> None:
        if not isinstance(event, events.InputEvent | events.Paste):
            await super().on_event(event)
        elif not event.is_forwarded:  # One that comes back unused would meet a later screen than it was meant for.
            await self._take_input(event)

    async def _take_input(self, event: events.InputEvent | events.Paste) -> None:
        """Inputs are run one by one, so that each meets the screen that the one before it left."""
        while self._mounting:
            await self._mounting.pop()
        if self._overshoot.includes(event, self.screen):
            return
        if isinstance(event, events.Key):
            self._key_drawn_by = time.monotonic() + _KEY_SECONDS
            self.feed.rest_until(self._key_drawn_by)
            if self.messages.drop(KEYS):
                self.draw_messages()
            if isinstance(self.screen, KeepsFocus):
                self.screen.restore_focus()
            if self._take_key(event) or await self._run_binding(event):
                await caught_up(self.focused)
                return
            if not self._text_field():
                self.toast(self.keymap.why_idle(event, self.read_only, len(self.screen_stack) > 1), slot=KEYS)
        await super().on_event(event)
        if isinstance(event, events.MouseUp):
            await caught_up(self._mouse_down_widget)
        elif not isinstance(event, events.MouseEvent):
            await caught_up(self.focused)

    async def _run_binding(self, event: events.Key) -> bool:
        """Of Textual's own widgets. It would run them only after all the input that is already waiting."""
        bound = self.active_bindings.get(event.key)
        return bound is not None and await self.run_action(bound.binding.action, bound.node)

    def _text_field(self) -> Widget | None:
        return self.focused if self.focused and self.focused.check_consume_key("a", "a") else None

    def _take_key(self, event: events.Key) -> bool:
        for node in (self.focused, self.screen):
            if isinstance(node, TakesKeys) and node.take_key(event):
                return True
        if self._text_field() and event.key not in ("escape", "ctrl+c"):
            return False
        binding = next((each.id for each in self.available() if self.keymap.triggers(each.id, event)), "")
        self.run_command(binding)
        return bool(binding)

    def hold_keys_for(self, mount: Awaitable[object], then: Callable[[], object]) -> None:
        async def wait() -> None:
            await mount
            then()

        self._mounting.append(asyncio.create_task(wait()))

    def open(self, dialog: "Dialog") -> None:
        self.hold_keys_for(self.push_screen(dialog), dialog.restore_focus)

    def toast(self, text: str, title: str = "", level: Level = "information", slot: str = "") -> None:
        """Say it in the message line, where it replaces what was said in the same slot."""
        message = self.messages.add(self.with_keys(text), title, level, slot)

        def expire() -> None:
            self.messages.expire(message)
            self.draw_messages()

        self.set_timer(message.seconds, expire)
        self.draw_messages()

    def in_background(
        self,
        work: Callable[[], Result],
        then: Callable[[Result], object],
        failed: Callable[[str], object] | None = None,
        *,
        must_finish: bool = False,
        unknown: Callable[[str], object] | None = None,
    ) -> None:
        """Run `work` in a thread, then one of the callbacks on the UI's. By default a failure is a toast.

        `unknown` is for an order whose answer was lost, which is no failure.
        """
        report = failed or (lambda cause: self.toast(cause, level="error"))

        def finish(callback: Callable[[], object]) -> None:
            self.jobs -= 1
            callback()

        def run() -> None:
            try:
                result = work()
            except Exception as error:
                cause, tell = explain(error), unknown if unknown and isinstance(error, UnknownOutcome) else report
                self.from_thread(lambda: finish(lambda: tell(cause)))
            else:
                self.from_thread(lambda: finish(lambda: then(result)))

        self.jobs += 1
        threading.Thread(target=run, daemon=not must_finish).start()

    def from_thread(self, callback: Callable[[], object]) -> None:
        def run() -> None:
            callback()  # Its result is dropped, or Textual would wait on a screen or a mount that it returns.

        with suppress(RuntimeError):  # The app has closed.
            self.call_later(run)


def dashboard_of(node: DOMNode) -> AppBase:
    return cast(AppBase, node.app)
