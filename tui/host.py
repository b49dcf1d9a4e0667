"""What widgets and views may ask of the app that they are in."""

import sqlite3
import threading
from collections.abc import Callable
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Literal, TypeVar, cast

from textual import events
from textual.app import App
from textual.dom import DOMNode

from gatewatch.config import Config
from gatewatch.errors import GatewatchError
from gatewatch.model.snapshot import Snapshot
from gatewatch.paths import Paths
from gatewatch.text import clean, one_line
from gatewatch.tui.commands import Command, Keymap
from gatewatch.tui.paint import Inks

if TYPE_CHECKING:
    from gatewatch.tui.feed import Feed

Result = TypeVar("Result")
Level = Literal["information", "warning", "error"]


def explain(error: BaseException) -> str:
    return str(error) if isinstance(error, GatewatchError) else f"{type(error).__name__}: {error}"


class Host(App[str], inherit_bindings=False):
    inks: Inks

    def __init__(self, paths: Paths, config: Config, feed: "Feed", read_only: bool) -> None:
        super().__init__()
        self.paths, self.config, self.feed, self.read_only = paths, config, feed, read_only
        self.keymap = Keymap(config.keys)
        self.snapshot = Snapshot(time=0)
        """Its time is 0 until the engine has answered."""
        self.jobs = 0
        """Background jobs whose result has not been handled yet."""

    def available(self) -> list[Command]:
        """The commands of the focused widget and of all that holds it; the innermost wins an id."""
        found: dict[str, Command] = {}
        for node in (self.focused or self.screen).ancestors_with_self:
            for command in getattr(node, "commands", list)():
                if not (command.acts and self.read_only):
                    found.setdefault(command.id, command)
        return list(found.values())

    def run_command(self, binding: str) -> None:
        for command in self.available():
            if command.id == binding:
                command.run()

    async def on_event(self, event: events.Event) -> None:
        # Keys are run here, in order, so that text typed right after `/` is never taken for commands.
        if isinstance(event, events.Key) and not event.is_forwarded and not self._is_typing(event):
            for command in self.available():
                if self.keymap.triggers(command.id, event):
                    command.run()
                    return
        await super().on_event(event)

    def _is_typing(self, event: events.Key) -> bool:
        takes_text = self.focused is not None and self.focused.check_consume_key("a", "a")
        return takes_text and event.key not in ("escape", "ctrl+c")

    def toast(self, text: str, title: str = "", level: Level = "information") -> None:
        seconds = 6 if level == "information" else 12
        self.notify(clean(text[:600]), title=one_line(title), severity=level, timeout=seconds, markup=False)

    def in_background(
        self,
        work: Callable[[], Result],
        then: Callable[[Result], object],
        failed: Callable[[str], object] | None = None,
        *,
        must_finish: bool = False,
    ) -> None:
        """Run `work` in a thread, then one of the callbacks on the UI's. By default a failure is a toast."""
        report = failed or (lambda cause: self.toast(cause, level="error"))

        def finish(callback: Callable[[], object]) -> None:
            self.jobs -= 1
            callback()

        def run() -> None:
            try:
                result = work()
            except Exception as error:
                cause = explain(error)
                self.from_thread(lambda: finish(lambda: report(cause)))
            else:
                self.from_thread(lambda: finish(lambda: then(result)))

        self.jobs += 1
        threading.Thread(target=run, daemon=not must_finish).start()

    def from_thread(self, callback: Callable[[], object]) -> None:
        def run() -> None:
            callback()  # Its result is dropped, or Textual would wait on a screen or a mount that it returns.

        with suppress(RuntimeError):  # The app has closed.
            self.call_later(run)

    def with_database(self, work: Callable[[sqlite3.Connection], Result]) -> Result:
        """For a background thread."""
        from gatewatch.store.database import connect

        with closing(connect(self.paths.database)) as db:
            return work(db)


def host_of(node: DOMNode) -> Host:
    return cast(Host, node.app)
