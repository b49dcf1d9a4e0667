"""Wrapped, scrolling text."""

from collections.abc import Sequence

from textual import events
from textual.geometry import Size
from textual.strip import Strip

from gatewatch.tui.app_base import dashboard_of
from gatewatch.tui.folding import fold_to_fit
from gatewatch.tui.paint import command_at, wrap
from gatewatch.tui.spans import Paragraph, Span, unfolded
from gatewatch.tui.widgets.pane import Pane


class TextPane(Pane):
    """Call `show` as often as you like: equal text costs a comparison."""

    def __init__(
        self, title: str = "", *, follow: bool = False, id: str | None = None, classes: str | None = None
    ) -> None:
        """With `follow`, it stays at the end as text is added, unless it has been scrolled away."""
        super().__init__(title, id, classes)
        self._follow = follow
        self._at_end = True
        self._subject: object = None
        self._paragraphs: list[Paragraph] = []
        self._lines: list[list[Span]] = []
        self._wrapped_at = self._folded_at = self._keep = 0
        self._wanted_height = 0

    def show(self, paragraphs: Sequence[Paragraph], subject: object = None, keep: int = 0) -> None:
        """A new `subject`, such as another row's key, resets the scrolling. The first `keep` are folded to fit."""
        if subject != self._subject:
            self._subject, self._at_end = subject, True
            if not self._follow:
                self.scroll_to(y=0, animate=False)
        if (list(paragraphs), keep) != (self._paragraphs, self._keep):
            self._paragraphs, self._keep = list(paragraphs), keep
            if keep and self.styles.is_auto_height:
                self._fit_height()
            self._rewrap(self.room)

    @property
    def whole(self) -> list[Paragraph]:
        return unfolded(self._paragraphs)

    def _fit_height(self) -> None:
        """Folded lines always fill the present height, so their number does not tell that more are wanted."""
        if (wanted := self.get_content_height(self.size, self.size, self.size.width)) != self._wanted_height:
            self._wanted_height = wanted
            self.refresh(layout=True)

    def _rewrap(self, width: int) -> None:
        before, self._wrapped_at = self._lines, width
        if width <= 0:  # It is hidden, and wraps when it is shown.
            return
        self._folded_at, keep = self.size.height, self._keep
        paragraphs = [*fold_to_fit(self._paragraphs[:keep], width, self._folded_at), *self._paragraphs[keep:]]
        self._lines = [line for paragraph in paragraphs for line in wrap(paragraph, width)]
        if len(before) != len(self._lines):
            self.virtual_size = Size(0, len(self._lines))
            self.refresh(layout=self.styles.is_auto_height)
        else:
            top = self.scroll_offset.y
            for y in range(top, min(top + self.size.height, len(before))):
                if before[y] != self._lines[y]:
                    self.repaint_line(y - top)
        self._keep_to_end()

    def _keep_to_end(self) -> None:
        if self._follow and self._at_end:
            self.scroll_to(y=self.max_scroll_y, animate=False, force=True)

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        room = width - self.styles.scrollbar_size_vertical
        return sum(len(wrap(paragraph, room)) for paragraph in self._paragraphs)

    def on_resize(self) -> None:
        if self.room != self._wrapped_at or (self._keep and self.size.height != self._folded_at):
            self._rewrap(self.room)
        self._keep_to_end()

    def on_show(self) -> None:
        self.on_resize()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self._at_end = new_value >= self.max_scroll_y

    def move(self, lines: int) -> None:
        self.scroll_to(y=self.scroll_offset.y + lines, animate=False)

    def render_line(self, y: int) -> Strip:
        index = y + self.scroll_offset.y
        return self.paint(self._lines[index]) if index < len(self._lines) else self.blank()

    def on_click(self, event: events.Click) -> None:
        place = event.get_content_offset(self)
        if place is not None and (index := place.y + self.scroll_offset.y) < len(self._lines):
            dashboard_of(self).run_command(command_at(self._lines[index], place.x))
