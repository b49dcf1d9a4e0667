"""Turns spans into terminal cells. All text passes through `clean` here."""

import re
from collections.abc import Iterator, Sequence
from itertools import groupby, islice, zip_longest

from rich.cells import cell_len, chop_cells, set_cell_size
from rich.segment import Segment
from rich.style import Style
from textual.content import Content
from textual.strip import Strip

from gatewatch.text import clean, one_line
from gatewatch.themes.theme import Theme
from gatewatch.tui.spans import Grid, Hanging, Line, Paragraph, Span, Tone, plain, spans

_PIECES = re.compile(r"\n| +|[^ \n]+")


class Inks:
    """A theme's style for each tone. With no theme, for NO_COLOR, weight and reverse video do the work."""

    def __init__(self, theme: Theme | None) -> None:
        bold = Style(bold=True)
        self.tones: dict[Tone, Style] = {"plain": Style(), "strong": bold}
        if theme is None:
            inverse = Style(bold=True, reverse=True)
            self.tones |= {"faint": Style(dim=True), "muted": Style(dim=True), "accent": Style(), "ok": Style()}
            self.tones |= {"heading": bold, "key": bold, "attention": bold, "stuck": bold}
            self.tones |= {"alarm": inverse, "badge": bold, "tab": inverse}
            self.selection, self.resting_selection = Style(reverse=True), Style()
            return
        self.tones |= {
            "faint": Style(color=theme.border),
            "muted": Style(color=theme.muted),
            "accent": Style(color=theme.accent),
            "ok": Style(color=theme.ok),
            "heading": Style(color=theme.muted, bold=True),
            "key": Style(color=theme.accent, bold=True),
            "attention": Style(color=theme.attention, bold=True),
            "stuck": Style(color=theme.stuck, bold=True),
            "alarm": Style(color=theme.background, bgcolor=theme.stuck, bold=True),
            "badge": Style(color=theme.background, bgcolor=theme.accent, bold=True),
            "tab": Style(color=theme.foreground, bgcolor=theme.selection, bold=True, underline=True),
        }
        self.selection, self.resting_selection = Style(bgcolor=theme.selection), Style(bgcolor=theme.bar)

    def _style(self, base: Style, tone: Tone) -> Style:
        """In reverse video, dim text would show as a patch."""
        return base if base.reverse and self.tones[tone].dim else base + self.tones[tone]

    def strip(self, line: list[Span], base: Style, width: int) -> Strip:
        """`line` must come from `flat`, `fit` or `wrap`."""
        runs = groupby((span for span in line if span.text), lambda span: span.tone)
        segments = [Segment("".join(span.text for span in run), self._style(base, tone)) for tone, run in runs]
        return Strip(segments).adjust_cell_length(width, base)


def _shown(text: str) -> str:
    """Terminals disagree on the width of an emoji with a variation selector, and agree without."""
    return clean(text).replace("\ufe0f", "")


def content(text: str, limit: int = 200) -> Content:
    """One safe line, for Textual's own widgets and border titles."""
    return Content(_shown(one_line(text, limit)))


def flat(line: Line) -> list[Span]:
    return [Span(_shown(span.text[:2000]).replace("\n", " "), span.tone, span.command) for span in spans(line)]


def width_of(line: list[Span]) -> int:
    return sum(cell_len(span.text) for span in line)


def fit(line: Line, width: int, right: bool = False) -> list[Span]:
    """Exactly `width` cells: padded, or cut with an ellipsis."""
    parts = flat(line)
    spare = width - width_of(parts)
    if spare >= 0:
        return [Span(" " * spare), *parts] if right else [*parts, Span(" " * spare)]
    kept, room = [], width - 1
    for span in parts if width > 0 else ():
        if cell_len(span.text) > room:
            kept.append(Span(set_cell_size(span.text, room) + "…", span.tone, span.command))
            break
        kept.append(span)
        room -= cell_len(span.text)
    return kept


def cut(text: str, width: int, tail: int = 0) -> str:
    """At most `width` cells, of which the last `tail` are its end."""
    if cell_len(text) <= width:
        return text
    end = set_cell_size(text[::-1], tail).rstrip()[::-1]
    return f"{set_cell_size(text, width - cell_len(end) - 1).rstrip()}…{end}" if width > 0 else ""


def share(wanted: Sequence[int], room: int, weights: Sequence[int] = ()) -> list[int]:
    """Widths that add up to at most `room`. The widest for its weight gives way first."""
    widths, weights = [min(each, max(0, room)) for each in wanted], weights or [1] * len(wanted)
    for _ in range(sum(widths) - max(0, room)):
        widths[max(range(len(widths)), key=lambda place: widths[place] / weights[place])] -= 1
    return widths


def wrap(paragraph: Paragraph, width: int) -> list[list[Span]]:
    if isinstance(paragraph, Grid):
        return list(_grid_lines(paragraph, width))
    if not isinstance(paragraph, Hanging):
        return list(_wrap_line(paragraph, max(width, 2)))
    label = flat(paragraph.label)
    indent = width_of(label)
    room = max(width - indent, 8)
    body = _folded(paragraph, room) if paragraph.wrap else [fit(paragraph.body, room)]
    return [[*([Span(" " * indent)] if number else label), *line] for number, line in enumerate(body)]


def _folded(paragraph: Hanging, room: int) -> list[list[Span]]:
    most, lines = paragraph.most, _wrap_line(paragraph.body, room)
    if not most:
        return list(lines)
    kept = list(islice((line for line in lines if plain(line).strip()), most + 1))
    if len(kept) <= most:
        return kept
    more = flat(paragraph.more)
    joint = Span("" if plain(kept[most - 1]).endswith(" ") else " ")
    rest = [*kept[most - 1], joint, *kept[most], Span(" …", "muted")]
    last = fit(rest, max(1, room - width_of(more) - bool(more)))
    return [*kept[: most - 1], [*last, Span(" " * bool(more)), *more]]


def _grid_lines(grid: Grid, width: int) -> Iterator[list[Span]]:
    rows: list[Sequence[str]] = [[header.upper() for header in grid.headers], *grid.rows]
    wanted = [max(cell_len(_shown(cell)) for cell in column) for column in zip(*rows, strict=True)]
    gaps = len(wanted) - 1
    gap = 1 if gaps <= width - sum(wanted) < 2 * gaps else 2
    widths = [max(2, each) for each in share(wanted, width - gap * gaps)]
    for number, row in enumerate(rows):
        tone: Tone = "plain" if number else "muted"
        cells = (_wrap_line(Span(cell, tone), room) for cell, room in zip(row, widths, strict=True))
        for parts in zip_longest(*cells, fillvalue=[]):
            yield [span for part, room in zip(parts, widths, strict=True) for span in fit(part, room + gap)]


def _wrap_line(line: Line, width: int) -> Iterator[list[Span]]:
    current: list[Span] = []
    used = 0
    for span in spans(line):
        text = ""
        for piece in _pieces(_shown(span.text), width):
            size = cell_len(piece)
            if piece == "\n" or used + size > width:
                if piece[0] == " ":
                    used = width
                    continue
                yield [*current, Span(text, span.tone, span.command)]
                current, text, used = [], "", 0
            if piece != "\n":
                text += piece
                used += size
        current.append(Span(text, span.tone, span.command))
    yield current


def _pieces(text: str, width: int) -> Iterator[str]:
    for piece in _PIECES.findall(text):
        yield from filter(None, chop_cells(piece, width)) if cell_len(piece) > width else (piece,)


def command_at(line: list[Span], x: int) -> str:
    """The command of the span that covers cell `x`."""
    for span in line:
        x -= cell_len(span.text)
        if x < 0:
            return span.command
    return ""
