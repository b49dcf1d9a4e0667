"""A table's columns, and how they share its width."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from gatewatch.tui.spans import Line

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


def lay_out(columns: Sequence[Column[Row]], room: int, gap: int) -> list[tuple[Column[Row], int]]:
    """The columns that fit, each with its width."""
    kept = list(columns)

    def spare() -> int:
        return room - sum(column.width + gap for column in kept) + gap

    while spare() < 0 and any(column.drop for column in kept):
        kept.remove(max(kept, key=lambda column: column.drop))
    widths = {column: column.width for column in kept}
    for _ in range(spare()):
        growing = [column for column in kept if column.grow and widths[column] < column.most]
        if growing:
            widths[min(growing, key=lambda column: (widths[column] - column.width) / column.grow)] += 1
    for _ in range(-spare()):
        widest = max(kept, key=widths.__getitem__)
        widths[widest] = max(1, widths[widest] - 1)
    return list(widths.items())
