"""What the Refusals, Audit and Report tabs share about hosts: the column, and the line that says who is missing."""

from collections.abc import Callable, Iterable, Sequence

from gatewatch.model.gathered import Gap
from gatewatch.model.hosts import host_label
from gatewatch.text import one_line, plural
from gatewatch.tui.hosts.wording import short_name
from gatewatch.tui.spans import Line, Span
from gatewatch.tui.widgets.columns import Column, Row

PATIENCE = 2.0
"""Seconds for which a slow host may hold back the rows of the others."""


def with_host(columns: Sequence[Column[Row]], label: Callable[[Row], str], at: int = 1) -> list[Column[Row]]:
    def squeezed(row: Row, width: int) -> str:
        names = label(row).split(", ")
        return plural(len(names), "host") if names[1:] else short_name(names[0], width)

    return [*columns[:at], Column("HOST", label, 7, grow=1, most=24, claim=10, squeeze=squeezed), *columns[at:]]


def gap_lines(gaps: Iterable[Gap]) -> list[tuple[Line, Line]]:
    """For a `Bar`. All are named first, since the end of the line may be cut."""
    causes = {host_label(gap.host): one_line(gap.why, 300) for gap in gaps}
    if not causes:
        return []
    why = "; ".join(f"{host}: {cause}" if len(causes) > 1 else cause for host, cause in causes.items())
    return [([Span(f" ! Incomplete for {', '.join(causes)}: ", "attention"), why], "")]


def none_found(what: str, only: str, gaps: Sequence[Gap]) -> Span | None:
    """The title of an empty table, where it does not stand for all hosts."""
    if only and gaps:
        return Span(f"The {what} of {only} are not known", "strong")
    if only or gaps:
        return Span(f"No {what} on {only or 'the hosts that answered'}", "strong")
    return None
