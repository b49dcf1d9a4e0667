"""Runs the dashboard on hand-built snapshots."""

import asyncio
import re
import subprocess
import time
from contextlib import asynccontextmanager
from pathlib import Path

from textual import events
from textual.geometry import Size
from textual.keys import _character_to_key

from gatewatch.config import Config
from gatewatch.tui.app import Dashboard
from gatewatch.tui.feed import News


class HandFeed:
    """A feed with no engine behind it."""

    everything = False

    def __init__(self, snapshot):
        self.news = News(snapshot) if snapshot else None
        self.announce = None

    def subscribe(self, announce):
        self.announce = announce

    def take(self):
        news, self.news = self.news, None
        return news

    def show_everything(self, wanted):
        self.everything = wanted

    def wake(self):
        """There is nothing to wake."""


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
            await asyncio.sleep(0.02)

    async def settle(self):
        await self.pilot.pause()
        await self.until(lambda: not self.app.jobs, "background jobs")
        await self.pilot.pause()

    async def press(self, *keys):
        await self.pilot.press(*keys)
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
        self.app.feed.news = News(snapshot, list(alerts))
        self.app.feed.announce()
        await self.until(lambda: self.app.snapshot is snapshot, "the snapshot")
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
async def dashboard(paths, snapshot, config=None, size=(80, 24), read_only=False, feed=None, patience=3600):
    app = Dashboard(paths, config or Config(), feed or HandFeed(snapshot), read_only)
    app.patience = patience
    async with app.run_test(size=size, notifications=True) as pilot:
        driver = Driver(app, pilot)
        await driver.settle()
        yield driver
