"""Long text, to scroll through."""

from collections.abc import Sequence

from textual.app import ComposeResult

from gatewatch.tui.commands import Command
from gatewatch.tui.dialogs.dialog import Dialog
from gatewatch.tui.spans import Paragraph
from gatewatch.tui.widgets.text_pane import TextPane


class Reader(Dialog):
    def __init__(self, title: str, paragraphs: Sequence[Paragraph], from_end: bool = False) -> None:
        super().__init__()
        self._heading = title
        self.pane = TextPane(follow=from_end)
        self.pane.show(paragraphs)

    def compose(self) -> ComposeResult:
        keymap = self.dashboard.keymap
        yield self.frame(
            self._heading, self.pane, self.hints(keymap.hint("back", "close"), keymap.hint("page-down", "more"))
        )

    def commands(self) -> list[Command]:
        return [*super().commands(), Command("open", self.action_close), Command("help", self.action_close)]
