"""Keeps each input to the screen that it was meant for. In Textual, every widget has a queue of its own."""

import asyncio
from contextlib import suppress

from textual import events
from textual.widget import Widget

_PATIENCE = 1.0


async def caught_up(target: Widget | None) -> None:
    """Waits until it has handled what it was sent, and so has each widget to which that bubbles."""
    with suppress(TimeoutError):
        async with asyncio.timeout(_PATIENCE):
            for node in target.ancestors_with_self if target else ():
                if isinstance(node, Widget):
                    await _drained(node)
                    await _drained(node)  # What it has sent to itself meanwhile, as a button does.


async def _drained(widget: Widget) -> None:
    done = asyncio.Event()
    # The widgets of a closed dialog may end before they answer.
    if widget.is_attached and widget.screen in widget.app.screen_stack and widget.call_later(done.set):
        await done.wait()


class Overshoot:
    """The rest of a double click whose first click opened or closed a dialog. It was not aimed at what is there now."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._press: events.MouseDown | None = None
        self._aimed_at: object = None

    def includes(self, event: events.Event, screen: object) -> bool:
        if isinstance(event, events.Key):
            self._press = None
        elif isinstance(event, events.MouseDown):
            last, self._press = self._press, event
            if not (last and last.screen_offset == event.screen_offset and event.time - last.time <= self._seconds):
                self._aimed_at = screen
        return isinstance(event, events.MouseDown | events.MouseUp) and screen is not self._aimed_at
