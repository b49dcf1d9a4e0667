"""Makes untrusted text safe to show, and comparable."""

import codecs
import re
from typing import Any, cast


class _Deferred:
    def __init__(self, pattern: str, flags: int) -> None:
        self._source = (pattern, flags)

    def __getattr__(self, name: str) -> Any:
        # Kept as an attribute, so that later calls go straight to the compiled pattern.
        found = getattr(re.compile(*self._source), name)
        setattr(self, name, found)
        return found


def lazy_pattern(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Compiled on first use, since most runs use few patterns. Call its methods; `re`'s functions do not take it."""
    return cast("re.Pattern[str]", _Deferred(pattern, flags))


OWN_MARK = "(gatewatch)"
"""Starts, on a line of its own, all that gatewatch says to an agent, so that it never counts as a refusal."""

_UNSAFE = lazy_pattern("[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_SURROGATE = lazy_pattern("[\ud800-\udfff]")
_PATH = lazy_pattern(r"(?<![\w/])(?:~|\.{1,2})?/[^\s'\"`,;:)\]]+|(?<![\w.-])[\w.-]+/[^\s'\"`,;:)\]]+")
_NUMBER = lazy_pattern(r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b(?=[a-f]*\d)[0-9a-f]{7,}\b|\d+(?:\.\d+)*")


def without_controls(text: str) -> str:
    """Replace whatever a terminal would obey: control, bidi and surrogate characters. Newlines and tabs stay."""
    return _UNSAFE.sub("\ufffd", text.replace("\r\n", "\n"))


def clean(text: str) -> str:
    """`without_controls`, and with spaces for tabs."""
    return without_controls(text.replace("\t", "    "))


def one_line(text: str, limit: int = 200) -> str:
    """`clean`, with white space folded, cut to `limit` characters."""
    line = clean(" ".join(text[: limit * 8].split()))
    return line if len(line) <= limit else line[: limit - 1] + "…"


def encodable(text: str) -> str:
    """Replace lone surrogates, which neither SQLite nor JSON can hold."""
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def without_own_words(message: str) -> str:
    """A refusal as its gate wrote it, less any note that gatewatch added."""
    if message.lstrip().startswith(OWN_MARK):
        return ""
    return message.partition("\n" + OWN_MARK)[0].strip()


def normalise(message: str) -> str:
    """A refusal's wording with paths and numbers blanked, so that repeats compare equal."""
    return " ".join(_NUMBER.sub("N", _PATH.sub("PATH", message[:1000])).split())[:300]


def plural(count: int, noun: str, many: str = "") -> str:
    return f"{count:,} {noun if count == 1 else many or noun + 's'}"


def short_count(count: float) -> str:
    """1_900_000 as `1.9M`."""
    for size, suffix in ((1e9, "G"), (1e6, "M"), (1e3, "k")):
        if count >= size * 0.9995:
            return f"{count / size:.{1 if count < size * 9.95 else 0}f}{suffix}"
    return str(int(count))


def decode_saved(data: bytes, errors: str = "strict") -> str:
    """UTF-8, or UTF-16 with its mark. Line ends become `\\n`. A UnicodeError names the line and the fix."""
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if utf16 else "utf-8-sig", errors)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise UnicodeError(f"line {line} is not UTF-8; save the file as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")
