"""Masks likely secrets before text is stored or sent.

Each rule runs only on text that holds one of its clues, and takes time linear in the text.
"""

from functools import lru_cache
from typing import Any

from gatewatch.masking import commands, escaped, formats, named
from gatewatch.masking.values import MASK, Span
from gatewatch.text import one_line

__all__ = ["MASK", "mask", "mask_start", "mask_within", "safe", "shorten"]

_LONGEST_REMEMBERED = 4000
_MOST_ROUNDS = 6
_CONTEXT = 1000
"""How far past a cut the text is read, since what gives a secret away may follow it."""


def mask(text: str) -> str:
    """Masking twice gives the same as masking once."""
    return _mask_again(text) if len(text) <= _LONGEST_REMEMBERED else _mask(text)


def mask_start(text: str, limit: int) -> str:
    """At most `limit` characters, masked before the cut, since half a secret is no longer recognised."""
    window = limit + 2 * _CONTEXT
    while len(masked := mask(text[:window])) < limit + _CONTEXT and window < len(text):
        window *= 2  # Masking shrank it, and drew the window's own cut near.
    return masked[:limit]


def shorten(text: str, limit: int) -> str:
    """For text that is masked later, if it is kept at all. Only a text that is cut pays for masking now."""
    return text if len(text) <= limit else mask_start(text, limit)


def _mask(text: str) -> str:
    # Hiding a secret can hide a quote or a separator too, and so change how the rest reads.
    for _ in range(_MOST_ROUNDS):
        if (masked := _hide(text)) == text:
            return text
        text = masked
    return MASK


# One call or message is masked for its targets, its spelling, its digest and its stored row.
_mask_again = lru_cache(maxsize=128)(_mask)


def _find(text: str) -> list[Span]:
    lowered = text.replace("İ", "I").lower()  # The one letter that grows when lowered, which would shift positions.
    return [*formats.spans(text, lowered), *named.spans(text, lowered), *commands.spans(text, lowered)]


def _hide(text: str) -> str:
    spans = [*_find(text), *escaped.spans(text, _find)] if "\\" in text else _find(text)
    if not spans:
        return text
    pieces: list[str] = []
    done = 0
    for start, end in sorted(spans):
        if start > done or not pieces:
            pieces += (text[done:start], MASK)
        done = max(done, end)
    return "".join(pieces) + text[done:]


def mask_within(value: Any) -> Any:
    """Every text in a value, however deep."""
    if isinstance(value, list | tuple):
        return type(value)(map(mask_within, value))
    if isinstance(value, dict):
        return {key: mask_within(item) for key, item in value.items()}
    return mask(value) if isinstance(value, str) and value else value


def safe(text: str, limit: int = 400) -> str:
    """One line. Masked before it is cut, since half a secret is no longer recognised."""
    return one_line(mask(text), limit)
