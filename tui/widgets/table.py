"""A table for any number of rows: only those on screen are formatted, and only those that changed are painted."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from itertools import chain, compress, count
from typing import Any, Generic

from textual import events
from textual.geometry import Size
from textual.message import Message
from textual.strip import Strip

from gatewatch.model.carrying import carried, gaps
from gatewatch.tui.app_base import dashboard_of
from gatewatch.tui.commands import Command
from gatewatch.tui.paint import command_at, fit, flat, width_of, wrap
from gatewatch.tui.spans import Line, Paragraph, Span, plain
from gatewatch.tui.widgets.columns import Column, Row, lay_out
from gatewatch.tui.widgets.pane import Pane

_MARGIN = 2
_ROOMY = 120
_MEASURED = 60


class TableMessage(Message):
    def __init__(self, table: "Table[Any]") -> None:
        super().__init__()
        self.table = table

    @property
    def control(self) -> "Table[Any]":
        return self.table


class Table(Pane, Generic[Row]):
    """The selection belongs to a row's key, so it follows that row when rows move."""

    class Moved(TableMessage):
        """The operator selected another row. `show` never sends it."""

    class Opened(TableMessage):
        """Enter, or a double click."""

    class Clicked(TableMessage):
        """A single click on a row, which is now selected."""

    def __init__(
        self,
        columns: Sequence[Column[Row]],
        key: Callable[[Row], Hashable],
        title: str = "",
        *,
        below: Callable[[Row], Sequence[Row]] | None = None,
        settled: Callable[[Row], bool] = lambda row: False,
        id: str | None = None,
        classes: str | None = None,
    ) -> None:
        """`below` gives the rows that stay under a row, whatever the order. A `settled` row is ranked only once."""
        super().__init__(title, id, classes)
        self._columns, self._key, self._below = columns, key, below
        self._settled = settled
        self._ranked: tuple[Column[Row] | None, Sequence[Row], list[Any]] = (None, (), [])
        """The rows that were last sorted, each with its rank if it is settled."""
        self._given: Sequence[Row] = ()
        self.rows: Sequence[Row] = ()
        """In the order shown."""
        self.cursor = 0
        self.touched = False
        """Whether the operator has chosen a row."""
        self._empty: Sequence[Paragraph] = ()
        self._wrapped: tuple[Sequence[Paragraph], int, list[list[Span]]] = ((), 0, [])
        self._sorted_by: Column[Row] | None = None
        self._inverted = False
        self._widths: list[tuple[Column[Row], int]] = []
        self._laid_out_for = -1
        self._needs: dict[Column[Row], int] = {}
        self._measured: dict[int, Row] = {}
        self._worked_out: dict[int, list[tuple[Line, int, bool]]] = {}
        """The cells of the rows in sight, by index, until the rows, the layout or the time change."""
        self._worked_from = 0.0
        self._painted: dict[int, object] = {}

    @property
    def selected(self) -> Row | None:
        return self.rows[self.cursor] if self.rows else None

    def set_columns(self, columns: Sequence[Column[Row]]) -> None:
        """Drops the rows and the order too; call `show` next."""
        self._columns, self._sorted_by, self._inverted, self._laid_out_for = columns, None, False, -1
        self._given = self.rows = ()
        self.cursor = 0
        self.refresh()

    def show(self, rows: Sequence[Row], empty: Sequence[Paragraph] = ()) -> None:
        """`rows` come in their natural order. `empty` says why there are none, and what to do next."""
        selected, before, self._worked_out = self.selected, len(self.rows), {}
        self._given, self.rows = rows, self._ordered(rows)
        if len(self.rows) != before:
            self.virtual_size = Size(0, len(self.rows) + 1)
        found = None if selected is None else self._index_of(self._key(selected))
        self._place_cursor(self.cursor if found is None else found)
        self._measure(afresh=len(self.rows) != before, anew=True)
        if bool(before) != bool(rows) or (not rows and empty != self._empty):
            self.refresh()
        self._empty = empty

    def select(self, key: Hashable) -> bool:
        index = self._index_of(key)
        if index is not None:
            self.move(index - self.cursor)
        return index is not None

    def move(self, lines: int) -> None:
        self.touched = True
        self._place_cursor(self.cursor + lines)
        self._reveal_cursor()
        self._measure()
        self.post_message(self.Moved(self))

    def rewind(self) -> None:
        self._place_cursor(0)

    def _index_of(self, key: Hashable) -> int | None:
        if self.cursor < len(self.rows) and self._key(self.rows[self.cursor]) == key:
            return self.cursor
        near = range(max(0, self.cursor - _MEASURED), min(len(self.rows), self.cursor + _MEASURED))
        return next((index for index in chain(near, range(len(self.rows))) if self._key(self.rows[index]) == key), None)

    def _place_cursor(self, index: int) -> None:
        before, self.cursor = self.cursor, max(0, min(index, len(self.rows) - 1))
        if self.cursor != before:
            self._reveal_cursor()
        for y, painted in list(self._painted.items()):
            if 0 < y < self.size.height and painted != self._state_of(y):
                self.repaint_line(y)

    def _measure(self, afresh: bool = False, anew: bool = False) -> None:
        """Names near the cursor set their columns' widths. Those only grow, unless rows come or go.

        A row is measured when it comes near, and with `anew` also while it is in sight.
        """
        rows = self.rows[max(0, self.cursor - _MEASURED) : self.cursor + _MEASURED]
        before, known, self._measured = {} if afresh else self._needs, self._measured, {id(row): row for row in rows}
        names = (each for each in self._columns if each.claim and (each.shown is None or each.shown()))
        needs = {each: max(each.width, before.get(each, 0)) for each in names}
        top = self.scroll_offset.y
        in_sight = set(map(id, self.rows[top : top + self.size.height])) if anew else ()
        unknown = [row for row in rows if id(row) in in_sight or id(row) not in known]
        for column in needs:
            if widest := max(map(column.need, unknown if column in before else rows), default=0):
                needs[column] = max(needs[column], widest, len(column.title))
        if needs != self._needs:
            self._needs, self._laid_out_for = needs, -1
            self.refresh()

    def _reveal_cursor(self) -> None:
        if self.size.height > 1:
            top = max(min(self.scroll_offset.y, self.cursor), self.cursor - self.size.height + 2)
            self.scroll_to(y=top, animate=False, force=True)

    def _ordered(self, rows: Sequence[Row]) -> Sequence[Row]:
        if column := self._sorted_by:
            ranks = self._ranks(column, rows)
            order = sorted(range(len(rows)), key=ranks.__getitem__, reverse=column.right != self._inverted)
            rows = list(map(rows.__getitem__, order))
        elif self._inverted:
            rows = rows[::-1]
        if self._below is None:
            return rows
        shown, taken = list[Row](), 0
        for end in compress(count(1), map(self._below, rows)):
            shown += [*rows[taken:end], *self._below(rows[end - 1])]
            taken = end
        return [*shown, *rows[taken:]] if shown else rows

    def _ranks(self, column: Column[Row], rows: Sequence[Row]) -> list[Any]:
        rank = column.sort or (lambda row: plain(column.cell(row)).casefold())
        by, before, known = self._ranked
        known = carried(before if by is column else (), known if by is column else [], rows, None)
        ranks, self._ranked = known.copy(), (column, list(rows), known)
        for index in gaps(known):
            ranks[index] = rank(rows[index])
            known[index] = ranks[index] if self._settled(rows[index]) else None
        return ranks

    def _sort(self, column: Column[Row] | None, inverted: bool = False) -> None:
        self._sorted_by, self._inverted, self._ranked = column, inverted, (None, (), [])
        self.show(self._given, self._empty)
        self.repaint_line(0)

    def _step_sort(self, step: int) -> None:
        choices = [None, *(column for column, _ in self._layout_now())]
        current = choices.index(self._sorted_by) if self._sorted_by in choices else 0
        self._sort(choices[(current + step) % len(choices)])

    def commands(self) -> list[Command]:
        return [
            *super().commands(),
            Command("open", lambda: self.rows and self.post_message(self.Opened(self)), fallback=True),
            Command("sort-next", lambda: self._step_sort(1)),
            Command("sort-previous", lambda: self._step_sort(-1)),
            Command("sort-reverse", lambda: self._sort(self._sorted_by, not self._inverted)),
        ]

    @property
    def _gap(self) -> int:
        return 2 if self.room >= _ROOMY else 1

    def _layout_now(self) -> list[tuple[Column[Row], int]]:
        if self._laid_out_for != (room := self.room):
            self._laid_out_for, self._worked_out = room, {}
            self._widths = lay_out(self._columns, self.room - _MARGIN, self._gap, self._needs)
        return self._widths

    def _state_of(self, y: int) -> tuple[bool, list[tuple[Line, int, bool]]] | None:
        """Whether the row on line `y` is selected, and its cells."""
        index = y - 1 + self.scroll_offset.y
        if index >= len(self.rows):
            return None
        self._layout_now()
        if (now := dashboard_of(self).snapshot.time) != self._worked_from or len(self._worked_out) > 2 * _MEASURED:
            self._worked_from, self._worked_out = now, {}
        if index not in self._worked_out:
            self._worked_out[index] = list(self._cells(self.rows[index]))
        return index == self.cursor, self._worked_out[index]

    def _cells(self, row: Row) -> Iterator[tuple[Line, int, bool]]:
        """Each with its width, and whether it is set to the right."""
        layout = list(self._widths)
        while layout:
            column, width = layout.pop(0)
            cell = column.cell(row)
            if column.spill and (limit := column.spill(row)):
                while layout and layout[0][0].title != limit and width_of(flat(cell)) > width:
                    width += self._gap + layout.pop(0)[1]
            elif column.squeeze and width_of(flat(cell)) > width:
                cell = column.squeeze(row, width)
            yield cell, width, column.right

    def _header(self) -> list[Span]:
        """The sorted column's arrow takes the gap before its title."""
        line = [Span(" " * (_MARGIN - self._gap))]
        for column, width in self._layout_now():
            title = Span(" " + column.title, "heading")
            if column is self._sorted_by:
                title = Span(("▼" if column.right != self._inverted else "▲") + column.title, "key")
            line += [Span(" " * (self._gap - 1)), *fit(title, width + 1, column.right)]
        return line

    def _empty_line(self, y: int) -> list[Span]:
        if self._wrapped[:2] != (self._empty, room := self.room):
            self._wrapped = self._empty, room, [line for each in self._empty for line in wrap(each, min(room - 2, 76))]
        lines = self._wrapped[2]
        index = y - max(0, (self.size.height - len(lines)) * 2 // 5)
        if not 0 <= index < len(lines):
            return []
        return [Span(" " * ((room - max(map(width_of, lines))) // 2)), *lines[index]]

    def render_line(self, y: int) -> Strip:
        if not self.rows:
            return self.paint(self._empty_line(y))
        if y == 0:
            return self.paint(self._header())
        state = self._painted[y] = self._state_of(y)
        if state is None:
            return self.blank()
        selected, cells = state
        line, gap = [Span("▶ " if selected else "  ", "accent")], Span(" " * self._gap)
        for cell in cells:
            line += [*fit(*cell), gap]
        inks = dashboard_of(self).inks
        return self.paint(line, (inks.selection if self.has_focus else inks.resting_selection) if selected else None)

    def on_resize(self) -> None:
        self._reveal_cursor()

    def on_show(self) -> None:
        self._reveal_cursor()

    def on_click(self, event: events.Click) -> None:
        place = event.get_content_offset(self)
        if place is None:
            return
        if not self.rows:
            dashboard_of(self).run_command(command_at(self._empty_line(place.y), place.x))
        elif place.y == 0:
            self._click_header(place.x)
        elif (index := place.y - 1 + self.scroll_offset.y) < len(self.rows):
            self.move(index - self.cursor)
            self.post_message(self.Opened(self) if event.chain == 2 else self.Clicked(self))

    def _click_header(self, x: int) -> None:
        for column, width in self._layout_now():
            x -= width + self._gap
            if x < _MARGIN - self._gap:
                self._sort(column, column is self._sorted_by and not self._inverted)
                return
