"""Recovers JSON records from a line that a strict parser rejects."""

from typing import Any

import orjson

from gatewatch.collectors.base import Record
from gatewatch.text import encodable, lazy_pattern

_PADDING = lazy_pattern("[\\s\x00\ufeff]*")
_ESCAPE = lazy_pattern(r'\\(["\\/bfnrt]|u[0-9a-fA-F]{4})?')
_MOST_GUESSES = 500


def salvage(line: bytes) -> tuple[list[Record], bool]:
    """The whole records on the line, and whether anything else was lost."""
    text = line.decode("utf-8", "replace")
    records, lost = _split(text)
    if lost and "\\" in text:
        mended, still_lost = _split(_ESCAPE.sub(lambda found: found[0] if found[1] else "\\\\", text))
        if len(mended) > len(records):
            return mended, still_lost
    return records, lost


def _split(text: str) -> tuple[list[Record], bool]:
    from json import JSONDecoder

    decoder = JSONDecoder(strict=False, parse_constant=lambda _: None)
    records: list[Record] = []
    guesses = 0
    position = _after_padding(text, 0)
    while 0 <= position < len(text) and guesses < _MOST_GUESSES:
        try:
            value, end = decoder.raw_decode(text, position)
            end = _after_padding(text, end)
            # After damage, an object that `,` `}` or `]` follows is only a part of the broken record.
            if isinstance(value, dict) and not (guesses and text[end : end + 1] in (",", "}", "]")):
                records.append(_without_surrogates(value))
                position = end
                continue
        except (ValueError, RecursionError):
            pass
        guesses += 1
        position = text.find('{"', position + 1)
    return records, guesses > 0


def _after_padding(text: str, position: int) -> int:
    padding = _PADDING.match(text, position)
    return padding.end() if padding else position


def _without_surrogates(value: Any) -> Any:
    if isinstance(value, str):
        return encodable(value)
    if isinstance(value, dict):
        return {encodable(key): _without_surrogates(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_surrogates(item) for item in value]
    return value


def text_field(record: Record, name: str) -> str:
    value = record.get(name)
    return value if type(value) is str else ""


def table_of(value: Any) -> Record:
    return value if type(value) is dict else {}


def value_at(content: object, *keys: str) -> object:
    for key in keys:
        content = table_of(content).get(key)
    return content


def records(line: bytes) -> list[Record]:
    try:
        record = orjson.loads(line)
    except ValueError:
        return salvage(line)[0]
    return [record] if type(record) is dict else []
