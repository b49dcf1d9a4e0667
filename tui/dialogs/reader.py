"""Long text, to scroll through."""

from collections.abc import Sequence

from textual.app import ComposeResult

from gatewatch.tui.commands import Command
from gatewatch.tui.dialogs.dialog import Dialog
from gatewatch.tui.spans import Paragraph, joined
from gatewatch.tui.widgets.bar import Bar
from gatewatch.tui.widgets.text_pane import TextPane


class Reader(Dialog):
    def __init__(self, title: str, paragraphs: Sequence[Paragraph], from_end: bool = False) -> None:
        super().__init__()
        self._heading = title
        self.pane = TextPane(follow=from_end)
        self.pane.show(paragraphs)

    def compose(self) -> ComposeResult:
        yield self.frame(self._heading, self.pane, self.hints(self.dashboard.keymap.hint("back", "close")))

    def on_mount(self) -> None:
        self.watch(self.pane, "show_vertical_scrollbar", self._show_hints)

    def _show_hints(self, scrolls: bool) -> None:
        hint = self.dashboard.keymap.hint
        hints = [hint("back", "close"), *[hint("page-down", "more")] * scrolls]
        self.query_one("#hints", Bar).show([("", ""), (joined(hints, "   "), "")])

    def commands(self) -> list[Command]:
        return [*super().commands(), *(Command(name, self.action_close) for name in ("open", "help", "read"))]
