"""The base of the scrolling panes, which paint line by line and repaint only the lines that changed."""

from abc import abstractmethod

from rich.style import Style
from textual.geometry import Region
from textual.scroll_view import ScrollView
from textual.strip import Strip

from gatewatch.tui.app_base import dashboard_of
from gatewatch.tui.commands import Command
from gatewatch.tui.paint import content
from gatewatch.tui.spans import Span


class Pane(ScrollView, can_focus=True, inherit_bindings=False):
    ALLOW_SELECT = False

    def __init__(self, title: str, id: str | None, classes: str | None) -> None:
        super().__init__(id=id, classes=classes)
        self._heading, self._paper = "", (Style(), 0)
        self.set_title(title)

    def set_title(self, title: str, subtitle: str = "") -> None:
        """Use this and never `border_title`, which reads markup."""
        wanted = " · ".join(filter(None, (title, subtitle)))
        if wanted != self._heading:
            self._heading = wanted
            self._draw_title()

    @property
    def heading(self) -> str:
        return self._heading

    def _draw_title(self) -> None:
        margin = 0 if self.styles.border_left[0] else 1  # Textual leaves a margin only beside a corner.
        self.border_title = content(self._heading).pad(margin, margin) if self._heading else None

    def on_resize(self) -> None:
        self._draw_title()

    def on_show(self) -> None:
        """While it was hidden it had no lines to repaint, so what Textual has cached is stale."""
        self._draw_title()
        self.refresh()

    def watch_show_vertical_scrollbar(self, shown: bool) -> None:
        # Textual does not tell a scrollbar of the scrolling that was done before it appeared.
        if shown:
            self.vertical_scrollbar.position = self.scroll_y

    @property
    def room(self) -> int:
        """Cells for text in a line."""
        return self.scrollable_content_region.width

    @abstractmethod
    def move(self, lines: int) -> None:
        """Go down, or up if negative, as far as there is room."""

    def commands(self) -> list[Command]:
        page, far = max(1, self.size.height - 2), self.virtual_size.height
        return [
            Command("down", lambda: self.move(1)),
            Command("up", lambda: self.move(-1)),
            Command("page-down", lambda: self.move(page)),
            Command("page-up", lambda: self.move(-page)),
            Command("top", lambda: self.move(-far)),
            Command("bottom", lambda: self.move(far)),
        ]

    def repaint_line(self, y: int) -> None:
        self.refresh(Region(0, y, self.size.width, 1))

    def render_lines(self, crop: Region) -> list[Strip]:
        self._paper = self.rich_style, self.size.width  # Both are slow to ask for, at each line.
        return super().render_lines(crop)

    def blank(self) -> Strip:
        style, width = self._paper
        return Strip.blank(width, style)

    def paint(self, line: list[Span], over: Style | None = None) -> Strip:
        style, width = self._paper
        return dashboard_of(self).inks.strip(line, style + over, width)
