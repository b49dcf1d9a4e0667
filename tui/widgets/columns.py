"""A table's columns, and how they share its width."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from rich.cells import cell_len

from gatewatch.tui.spans import Line, plain

Row = TypeVar("Row")


@dataclass(frozen=True, eq=False)
class Column(Generic[Row]):
    title: str
    cell: Callable[[Row], Line]
    """Called for visible rows only."""
    width: int
    """The least that it needs."""
    grow: int = 0
    """Its share of the spare width."""
    most: int = 1000
    """The widest that it grows."""
    right: bool = False
    """For numbers, which also sort largest first."""
    drop: int = 0
    """When the table is too narrow, the highest goes first; 0 stays."""
    sort: Callable[[Row], Any] | None = None
    """By default, the cell's text."""
    claim: int = 0
    """For names: what they need, up to this, comes before any column that can be dropped."""
    squeeze: Callable[[Row, int], Line] | None = None
    """The cell for a width that is too small, where cutting its end would lose the most."""
    spill: Callable[[Row], str] | None = None
    """The title of a later column, up to which this row's cell may run over the others."""
    shown: Callable[[], bool] | None = None
    """For a column of names with no least width: whether it is there at all."""
    snug: bool = False
    """It grows no wider than its names."""

    def need(self, row: Row) -> int:
        """A cell that spills asks for two thirds, and finds the rest beside it."""
        return cell_len(plain(self.cell(row))) * (2 if self.spill and self.spill(row) else 3) // 3


def lay_out(
    columns: Sequence[Column[Row]], room: int, gap: int, needs: Mapping[Column[Row], int]
) -> list[tuple[Column[Row], int]]:
    """The columns that fit, each with its width. `needs` has the widest cell of each column of names."""
    claims = {column: max(column.width, min(needs.get(column, 0), column.claim)) for column in columns}
    kept = [column for column in columns if claims[column]]

    def spare(widths: Mapping[Column[Row], int]) -> int:
        return room - sum(widths[column] + gap for column in kept) + gap

    while spare(claims) < 0 and any(column.drop for column in kept):
        kept.remove(max(kept, key=lambda column: column.drop))
    widths = {column: column.width for column in kept}
    of_use = {column: needs.get(column, column.most) for column in kept}
    widest_allowed = {column: claims[column] if column.snug else column.most for column in kept}
    for limits in (claims, of_use, widest_allowed):
        for _ in range(spare(widths)):
            growing = [column for column in kept if column.grow and widths[column] < limits[column]]
            if not growing:
                break
            widths[min(growing, key=lambda each: (widths[each] - each.width * (not each.claim)) / each.grow)] += 1
    for _ in range(-spare(widths)):
        widest = max(kept, key=widths.__getitem__)
        widths[widest] = max(1, widths[widest] - 1)
    return list(widths.items())
