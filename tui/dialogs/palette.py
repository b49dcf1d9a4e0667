"""The command palette. Textual's own searches and closes in the background, and cannot keep up with fast input."""

from textual import events
from textual.app import ComposeResult

from gatewatch.tui.commands import Command
from gatewatch.tui.dialogs.dialog import Dialog
from gatewatch.tui.editing import after_key, after_paste
from gatewatch.tui.palette import MenuItem, PaletteEntries
from gatewatch.tui.spans import Span
from gatewatch.tui.widgets.bar import Bar
from gatewatch.tui.widgets.columns import Column
from gatewatch.tui.widgets.table import Table


class PaletteDialog(Dialog):
    CHROME = 9

    def __init__(self, entries: PaletteEntries) -> None:
        super().__init__()
        self._entries, self._query = entries, ""
        self._line = Bar()
        column: Column[MenuItem] = Column(
            "", lambda entry: [entry.name, Span(f"  {entry.remark}", "muted")], 10, grow=1
        )
        self._table = Table([column], key=id)

    def compose(self) -> ComposeResult:
        hints = self.hints(
            [Span("enter ", "key", "open"), Span("run", command="open")], self.dashboard.keymap.hint("back", "cancel")
        )
        yield self.frame("Menu", self._line, self._table, hints)

    def on_mount(self) -> None:
        self._search("")

    def commands(self) -> list[Command]:
        return [*super().commands(), Command("open", self.on_table_opened)]

    def take_key(self, event: events.Key) -> bool:
        """Letters are typed here, so these keys work whatever the keymap says."""
        if event.key in ("up", "down"):
            self._table.move(1 if event.key == "down" else -1)
        elif event.key == "enter":
            self.on_table_opened()
        elif (query := after_key(self._query, event)) is not None:
            self._search(query)
        else:
            return False
        return True

    def on_paste(self, event: events.Paste) -> None:
        self._search(after_paste(self._query, event))

    def _search(self, query: str) -> None:
        self._query = query
        prompt = Span("" if query else " A command or a session…", "muted")
        self._line.show([([Span(f"  {query}", "strong"), Span("█", "accent"), prompt], "")])
        self._table.show(self._entries.matching(query), [Span("Nothing matches", "muted")])
        self._table.rewind()

    def on_table_opened(self) -> None:
        if (entry := self._table.selected) and self.app.screen is self:
            self.action_close()
            entry.run()
            self.dashboard.redraw()

    def on_table_clicked(self) -> None:
        self.on_table_opened()
