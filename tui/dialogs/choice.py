"""Picks one of a few things."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

from textual.app import ComposeResult

from gatewatch.tui.app_base import AppBase
from gatewatch.tui.commands import Command
from gatewatch.tui.dialogs.dialog import Dialog
from gatewatch.tui.spans import Line
from gatewatch.tui.widgets.columns import Column
from gatewatch.tui.widgets.table import Table

Value = TypeVar("Value")


class ChoiceDialog(Dialog, Generic[Value]):
    ASKS = True
    CANCELLED = "Nothing was chosen."

    def __init__(self, title: str, options: Sequence[tuple[Line, Value]], then: Callable[[Value], object]) -> None:
        super().__init__()
        self._heading, self._options, self._then = title, options, then
        self.table: Table[int] = Table([Column("", lambda index: options[index][0], 10, grow=1)], key=int)

    @property
    def value(self) -> Value:
        return self._options[self.table.selected or 0][1]

    def compose(self) -> ComposeResult:
        keymap = self.dashboard.keymap
        yield self.frame(
            self._heading, self.table, self.hints(keymap.hint("open", "choose"), keymap.hint("back", "cancel"))
        )

    def on_mount(self) -> None:
        self.table.show(range(len(self._options)))

    def commands(self) -> list[Command]:
        return [*super().commands(), Command("open", self.on_table_opened)]

    def on_table_opened(self) -> None:
        if self.app.screen is self:
            self.app.pop_screen()
            self._then(self.value)


def choose(
    dashboard: AppBase,
    title: str,
    options: Sequence[tuple[Line, Value]],
    then: Callable[[Value], object],
    always: bool = False,
) -> None:
    if len(options) == 1 and not always:
        then(options[0][1])
    elif options:
        dashboard.open(ChoiceDialog(title, options, then))
    else:
        dashboard.toast("There is none to choose from.", title, "warning")
