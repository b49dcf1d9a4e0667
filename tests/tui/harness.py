"""Runs the dashboard on hand-built snapshots, with its host at the far end of a wire."""

import asyncio
import queue
import re
import subprocess
import time
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from pathlib import Path

from textual import events
from textual.geometry import Size
from textual.keys import _character_to_key
from textual.widgets import Input, TextArea

from gatewatch.config import Config
from gatewatch.hosts.local import LocalHost
from gatewatch.hosts.queries import NewAlerts
from gatewatch.model.alerts import Alert
from gatewatch.tui.app import Dashboard
from gatewatch.tui.feed import Feed
from tests.support.wire import Wire
from tests.tui.haste import haste, loop_at_rest


class HandHost(LocalHost):
    """Its snapshots and alerts are handed to it. It plans, executes and answers as the real one does."""

    def __init__(self, paths, config, read_only):
        super().__init__(paths, config, read_only)
        self.handed, self.everything = 0, False
        self._waiting, self._alerts = queue.SimpleQueue(), []

    def hand(self, snapshot, alerts=()):
        self.handed += 1
        self._waiting.put((snapshot, list(alerts)))

    def follow(self, stop):
        while not stop.is_set():
            with suppress(queue.Empty):
                self.snapshot, self._alerts = self._waiting.get(timeout=0.02)
                yield self.snapshot

    def wake(self, everything):
        self.everything = everything

    def ask(self, query):
        return self._alerts if isinstance(query, NewAlerts) else super().ask(query)


@contextmanager
def wired_app(paths, snapshot, config, read_only=False, host=None, patience=3600, live=None):
    far_end = host or HandHost(paths, config, read_only)
    if snapshot:
        far_end.hand(snapshot)
    with haste(), closing(Feed(Wire(far_end))) as feed:
        feed.start()
        app = Dashboard(paths, config, feed, read_only, live=live)
        app.patience, app.far_end = patience, far_end
        yield app


def alert(title, cleared=False):
    return Alert(title, "", "cleared" if cleared else "stuck", 0)


def key(name):
    if len(name) == 1:
        return events.Key(_character_to_key(name), name)
    return events.Key(name, {"enter": "\r", "tab": "\t", "space": " "}.get(name))


def mouse(kind, x, y, button=1):
    return kind(None, x, y, 0, 0, button, False, False, False, x, y)


def clicks(x, y, times=1):
    return [mouse(kind, x, y) for _ in range(times) for kind in (events.MouseDown, events.MouseUp)]


def resize(width, height):
    return events.Resize(Size(width, height), Size(width, height))


class Driver:
    def __init__(self, app, pilot):
        self.app, self.pilot = app, pilot

    async def until(self, condition, what=""):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline, f"Waited in vain for {what or condition}:\n{self.text()}"
            await asyncio.sleep(0.01)

    async def settle(self):
        await self.pilot.pause()
        while self.app.jobs:
            await self.until(lambda: not self.app.jobs, "background jobs")
            await self.pilot.pause()

    async def press(self, *keys):
        """Each key meets the screen that the one before it has left, with its background jobs done."""
        for name in keys:
            if len(name) == 1 and isinstance(self.app.focused, Input | TextArea):
                self.send(key(name))  # Typed text needs no frame for each letter.
                await loop_at_rest(ahead=0)
            else:
                await self.pilot.press(name)
            if self.app.jobs:
                await self.settle()
        await self.settle()

    def send(self, *inputs):
        """As a terminal does, with no pause between them. The pilot waits after each, and so hides races."""
        for event in inputs:
            if isinstance(event, events.Resize):
                self.app._driver._size = event.size
            self.app.post_message(event)

    async def burst(self, *inputs):
        """Returns once the app has taken them all."""
        taken = asyncio.Event()
        self.send(*inputs)
        self.app.post_message(events.Callback(taken.set))
        await self.until(lambda: taken.is_set() or self.app.return_code, "the app to take its input")
        assert not self.app.return_code, "The app has crashed"

    async def push(self, snapshot, alerts=()):
        self.app.far_end.hand(snapshot, alerts)
        await self.caught_up()

    async def caught_up(self):
        def shown():
            count, latest = self.app.host.delivered
            return count == self.app.far_end.handed and self.app.snapshot is latest

        await self.until(shown, "the snapshot")
        await self.settle()

    async def sees(self, text):
        await self.until(lambda: text in self.text(), repr(text))

    def text(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())

    def line(self, text):
        return next(line for line in self.text().splitlines() if text in line)

    def place(self, text):
        line = self.line(text)
        return line.index(text), self.text().splitlines().index(line)

    async def click(self, text, times=1):
        await self.sees(text)
        await self.pilot.click(offset=self.place(text), times=times)
        await self.settle()

    def png(self, path):
        svg = re.sub(r"font-family: [^;]*;", "font-family: DejaVu Sans Mono;", self.app.export_screenshot())
        svg = svg.replace("<svg ", '<svg xml:space="preserve" ', 1)
        Path(path).write_bytes(
            subprocess.run(["rsvg-convert"], input=svg.encode(), capture_output=True, check=True).stdout
        )


@asynccontextmanager
async def dashboard(paths, snapshot, config=None, size=(80, 24), **options):
    with wired_app(paths, snapshot, config or Config(), **options) as app:
        async with app.run_test(size=size, notifications=True) as pilot:
            driver = Driver(app, pilot)
            try:
                await (driver.caught_up() if snapshot else driver.settle())
                yield driver
            finally:
                # As the operator does. `run_test` alone takes the screens apart while jobs and timers still reach them.
                Dashboard.exit(app, app.return_value, app.return_code or 0)  # A test may have replaced `app.exit`.
                await app._task
