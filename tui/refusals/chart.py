"""Draws the histogram."""

import math

from gatewatch.model.history import MOST_BARS, Histogram
from gatewatch.text import short_count
from gatewatch.times import local_time, short_duration
from gatewatch.tui.spans import Line, Span

_BLOCKS = " ▁▂▃▄▅▆▇█"
_LABELS = 2 * len("12-25 03:00 ") + len("  peak 999k/23h59m")


def bars_that_fit(room: int) -> int:
    return max(10, min(room - _LABELS, MOST_BARS))


def chart(histogram: Histogram, height: int) -> list[tuple[Line, Line]]:
    """Lines for a `Bar`, with the first and the last time beside the bottom one."""
    if not histogram.total:
        return [("", "")] * height
    peak, span = max(histogram.bars), histogram.end - histogram.start
    levels = [math.ceil(count / peak * height * 8) for count in histogram.bars]
    pattern = "%Y-%m-%d " if span > 300 * 86400 else "%m-%d %H:%M"
    first, last = (local_time(max(time, 0), pattern) for time in (histogram.start, histogram.end))

    def row(floor: int) -> list[Span]:
        blocks = (_BLOCKS[max(0, min(level - floor, 8))] for level in levels)
        return [Span(block, "accent") if floor or block != " " else Span("·", "muted") for block in blocks]

    scale = Span(f"peak {short_count(peak)}/{short_duration(span / len(levels))}", "muted")
    upper: list[tuple[Line, Line]] = [([" " * 13, *row(8 * line)], "") for line in range(height - 1, 0, -1)]
    return [*upper, ([Span(f" {first} ", "muted"), *row(0), Span(f" {last}", "muted")], scale)]
