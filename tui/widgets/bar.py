"""Fixed lines with a left and a right side: the header, the banners and the footer."""

from collections.abc import Sequence

from textual import events
from textual.strip import Strip
from textual.widget import Widget

from gatewatch.tui.app_base import dashboard_of
from gatewatch.tui.paint import command_at, fit, flat, width_of
from gatewatch.tui.spans import Line, Span


class Bar(Widget):
    """When a line is too long, its left side is cut. With no lines it takes no room."""

    def __init__(self, id: str | None = None) -> None:
        super().__init__(id=id)
        self._lines: Sequence[tuple[Line, Line]] = ()

    @property
    def room(self) -> int:
        return self.app.size.width - self.styles.gutter.width

    def show(self, lines: Sequence[tuple[Line, Line]]) -> None:
        if lines != self._lines:
            if len(lines) != len(self._lines):
                self.styles.height = len(lines)
            self._lines = lines
            self.refresh()

    def _spans(self, y: int) -> list[Span]:
        if y >= len(self._lines):
            return []
        left, right = self._lines[y][0], flat(self._lines[y][1])
        taken = width_of(right)
        return [*fit(left, max(0, self.size.width - taken - 2 * bool(taken))), Span("  " * bool(taken)), *right]

    def render_line(self, y: int) -> Strip:
        return dashboard_of(self).inks.strip(self._spans(y), self.rich_style, self.size.width)

    def on_click(self, event: events.Click) -> None:
        if (place := event.get_content_offset(self)) is not None:
            dashboard_of(self).run_command(command_at(self._spans(place.y), place.x))
