"""The line in which a filter is typed. It takes each key at once, so fast typing never spills into commands."""

from collections.abc import Callable

from textual import events

from gatewatch.tui.editing import after_key, after_paste
from gatewatch.tui.spans import Span
from gatewatch.tui.widgets.bar import Bar


class FilterLine(Bar):
    def __init__(self, edited: Callable[[str], object], finished: Callable[[], object]) -> None:
        super().__init__("filter")
        self._edited, self._finished = edited, finished
        self._text = ""

    def begin(self) -> None:
        self.can_focus = True
        self._draw()
        self.screen.set_focus(self)

    def rest(self, text: str) -> None:
        """Stop editing, and show `text`, or nothing if it is empty."""
        self.can_focus, self._text = False, text
        self._draw()

    def take_key(self, event: events.Key) -> bool:
        if event.key in ("enter", "escape", "tab", "up", "down"):
            self._edit("" if event.key == "escape" else self._text)
            self.rest(self._text.strip())
            self._finished()
        elif (text := after_key(self._text, event)) is not None:
            self._edit(text)
        else:
            return False
        return True

    def on_paste(self, event: events.Paste) -> None:
        self._edit(after_paste(self._text, event))

    def _edit(self, text: str) -> None:
        self._text = text
        self._draw()
        self._edited(self._text.strip())

    def _draw(self) -> None:
        line = [Span("/ ", "key", "filter"), Span(self._text, "strong", "filter"), Span("█" * self.can_focus, "accent")]
        self.show([(line, "")] if self.can_focus or self._text else [])
