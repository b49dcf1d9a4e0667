"""Edits JSON as text, so that every byte outside the edit stays as it was saved."""

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

Place = Sequence[str | int]
"""Keys and indexes that lead to a value."""

_DECODER = json.JSONDecoder()
_BETWEEN = re.compile(r"[ \t\r\n,:]*")


class _Item(NamedTuple):
    key: str | int
    start: int
    value: int
    end: int


def _skip(text: str, at: int) -> int:
    gap = _BETWEEN.match(text, at)
    return gap.end() if gap else at


def _items(text: str, opening: int) -> list[_Item]:
    items: list[_Item] = []
    start = _skip(text, opening + 1)
    while text[start] not in "]}":
        key, value = len(items), start
        if text[opening] == "{":
            key, after_key = _DECODER.raw_decode(text, start)
            value = _skip(text, after_key)
        items.append(_Item(key, start, value, _DECODER.raw_decode(text, value)[1]))
        start = _skip(text, items[-1].end)
    return items


def _index(items: list[_Item], key: str | int) -> int | None:
    """Of repeated keys the last one counts, as in the client."""
    return next((index for index in reversed(range(len(items))) if items[index].key == key), None)


def _opening(text: str, place: Place) -> int:
    at = _skip(text, 0)
    for key in place:
        items = _items(text, at)
        index = _index(items, key)
        if index is None:
            raise KeyError(key)
        at = items[index].value
    return at


def _layout(text: str) -> tuple[str, str | None]:
    """The line end and one step of indentation; None for a file on one line."""
    step = re.search(r"\n([ \t]+)\S", text)
    on_one_line = "\n" not in text.strip() and '"' in text
    return "\r\n" if "\r\n" in text else "\n", None if on_one_line else step[1] if step else "  "


def _margin(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _render(value: object, step: str | None, line_start: str) -> str:
    rendered = json.dumps(value, ensure_ascii=False, indent=step if "\n" in line_start else None)
    return re.sub("[\ud800-\udfff]", lambda lone: f"\\u{ord(lone[0]):04x}", rendered.replace("\n", line_start))


def _add(text: str, opening: int, index: int, label: str, value: object) -> str:
    items, (line_end, step) = _items(text, opening), _layout(text)
    if not items:
        outer = "" if step is None else line_end + _margin(text, opening)
        inner = outer + (step or "")
        return (
            f"{text[: opening + 1]}{inner}{label}{_render(value, step, inner)}{outer}{text[_skip(text, opening + 1) :]}"
        )
    last = items[-1].start
    lead = text[len(text[:last].rstrip(" \t\r\n")) : last]
    lead = line_end + _margin(text, last) if "\n" in lead else lead
    item = label + _render(value, step, lead)
    if index < len(items):
        return f"{text[: items[index].start]}{item},{lead}{text[items[index].start :]}"
    return f"{text[: items[-1].end]},{lead}{item}{text[items[-1].end :]}"


def put(text: str, place: Place, key: str, value: object) -> str:
    """Set a key of the object at `place`. A new key goes last."""
    opening = _opening(text, place)
    items = _items(text, opening)
    index = _index(items, key)
    if index is None:
        return _add(text, opening, len(items), f"{_render(key, None, '')}: ", value)
    return text[: items[index].value] + _render(value, None, "") + text[items[index].end :]


def insert(text: str, place: Place, index: int, value: object) -> str:
    """Into the array at `place`; at its end if `index` lies beyond."""
    return _add(text, _opening(text, place), index, "", value)


def delete(text: str, place: Place, key: str | int) -> str:
    opening = _opening(text, place)
    items = _items(text, opening)
    index = _index(items, key)
    if index is None:
        return text
    if index:
        start, end = items[index - 1].end, items[index].end
    elif len(items) > 1:
        start, end = items[0].start, items[1].start
    else:
        start, end = opening + 1, _skip(text, items[0].end)
    return text[:start] + text[end:]
