"""Reads inside JSON strings, where a command's quotes and line ends are escaped. An MCP call is stored that way."""

from bisect import bisect_left
from collections.abc import Callable, Iterator

from gatewatch.masking.values import Span
from gatewatch.text import lazy_pattern

_STRING = lazy_pattern(r'"((?:[^"\\]++|\\.)*+)"?')
_ESCAPE = lazy_pattern(r'\\(["\\nt])')


def spans(text: str, find: Callable[[str], list[Span]]) -> Iterator[Span]:
    """What `find` finds in each string once it is unescaped, by its place in `text`."""
    for string in _STRING.finditer(text):
        if "\\" in string[1] and (found := find(_unescaped(string[1]))):
            shrunk_at = [escape.start() - count for count, escape in enumerate(_ESCAPE.finditer(string[1]))]
            for span in found:
                start, end = (string.start(1) + place + bisect_left(shrunk_at, place) for place in span)
                yield start, end


def _unescaped(string: str) -> str:
    parts = string.split("\\\\")
    return "\\".join([part.replace('\\"', '"').replace("\\n", "\n").replace("\\t", "\t") for part in parts])
