"""Finds the tool calls in a code-mode script without running it."""

import re
from typing import NamedTuple

from gatewatch.text import lazy_pattern

_STRING = r"""(?:"[^"\\\n]*(?:\\.[^"\\\n]*)*"|'[^'\\\n]*(?:\\.[^'\\\n]*)*'|`[^`\\]*(?:\\.[^`\\]*)*`)"""
_TOKEN = lazy_pattern(
    rf"{_STRING}|//[^\n]*|/\*.*?(?:\*/|\Z)"
    r"|(?P<awaited>\bawait\s+)?\btools\.(?P<tool>\w+)\s*\("
    r"|(?P<branch>\b(?:try|catch|if|for|while|switch|function|return|exit|throw|Promise)\b|=>|&&|\|\||\?)",
    re.S,
)
_BRACKET = lazy_pattern(rf"{_STRING}|[()]", re.S)
_LITERAL = lazy_pattern(rf"\s*({_STRING})\s*\Z", re.S)
_FIELD = lazy_pattern(
    rf"""[{{,]\s*["']?(cmd|command|workdir|path)["']?\s*:\s*({_STRING})\s*(?=[,}}])|{_STRING}""", re.S
)
_ESCAPE = lazy_pattern(r"\\(u[0-9a-fA-F]{4}|.)", re.S)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "\n": ""}
_MOST_CALLS = 32


class WrittenCall(NamedTuple):
    name: str
    raw: str
    """The argument: the value of a lone string, or else its source."""
    arguments: dict[str, str]
    """Those that are plain strings."""


def scan(source: str) -> tuple[list[WrittenCall], bool]:
    """The calls in source order, and whether the script is straight.

    A straight script awaits each call in turn and catches nothing, so it completes only if all of them ran.
    """
    calls: list[WrittenCall] = []
    straight = True
    for token in _TOKEN.finditer(source):
        if token["branch"] or (token["tool"] and not token["awaited"]):
            straight = False
        if token["tool"] and len(calls) < _MOST_CALLS:
            calls.append(_call(token["tool"], _argument(source, token.end())))
    return calls, straight


def _argument(source: str, start: int) -> str:
    depth = 1
    for token in _BRACKET.finditer(source, start):
        depth += {"(": 1, ")": -1}.get(token[0], 0)
        if not depth:
            return source[start : token.start()]
    return source[start:]


def _call(name: str, argument: str) -> WrittenCall:
    if literal := _LITERAL.match(argument):
        return WrittenCall(name, _value(literal[1]), {})
    fields = {field[1]: _value(field[2]) for field in _FIELD.finditer(argument) if field[1] and _is_fixed(field[2])}
    return WrittenCall(name, argument, fields)


def _is_fixed(literal: str) -> bool:
    return literal[0] != "`" or "${" not in literal


def _value(literal: str) -> str:
    text = _ESCAPE.sub(lambda e: chr(int(e[1][1:], 16)) if e[1][1:] else _ESCAPED.get(e[1], e[1]), literal[1:-1])
    # Two escapes may spell one character.
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
