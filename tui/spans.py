"""Styled text as plain data. It is never parsed as markup, and is cleaned once, as it is painted."""

from collections.abc import Iterable, Sequence
from typing import Literal, TypeAlias

from msgspec import Struct

Tone = Literal[
    "plain", "faint", "muted", "strong", "heading", "accent", "key", "ok", "attention", "stuck", "alarm", "badge", "tab"
]


class Span(Struct, frozen=True):
    text: str
    tone: Tone = "plain"
    command: str = ""
    """The binding id that a click runs."""


Line: TypeAlias = str | Span | Sequence[str | Span]


class Hanging(Struct, frozen=True):
    """A paragraph whose body wraps beside its label."""

    label: Line
    body: Line
    wrap: bool = True
    """False cuts the body to one line."""
    most: int = 0
    """A longer body is folded to this many lines; 0 is no limit."""
    more: Line = ""
    """Ends a folded body, to say how it is read whole."""


class Grid(Struct, frozen=True):
    """A small table in a text. Its cells wrap."""

    headers: Sequence[str]
    rows: Sequence[Sequence[str]]


Paragraph: TypeAlias = Line | Hanging | Grid


def spans(line: Line) -> list[Span]:
    parts = [line] if isinstance(line, str | Span) else line
    return [Span(part) if isinstance(part, str) else part for part in parts]


def plain(line: Line) -> str:
    return "".join(span.text for span in spans(line))


def joined(parts: Iterable[Line], separator: str = " · ") -> list[Span]:
    """The parts that are not empty, with a muted separator between them."""
    line: list[Span] = []
    for part in parts:
        if plain(part):
            line += [Span(separator, "muted"), *spans(part)]
    return line[1:]


def field(label: str, body: Line, width: int = 10) -> Hanging:
    """`Label     body`, for a detail pane."""
    return Hanging(Span(f"{label:<{width - 1}} ", "muted"), body)


def unfolded(paragraphs: Iterable[Paragraph]) -> list[Paragraph]:
    return [Hanging(each.label, each.body) if isinstance(each, Hanging) else each for each in paragraphs]


def matches(filter_text: str, *texts: str | None) -> bool:
    """Whether each word of the filter is in one of the texts, and each `!word` in none."""
    haystack = "\n".join(text for text in texts if text).casefold()
    return all(
        word[1:] not in haystack if word[0] == "!" else word in haystack
        for word in filter_text.casefold().split()
        if word != "!"
    )
