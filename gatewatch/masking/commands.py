"""Secrets that are known by the command that is given them, as an argument or on its standard input.

A command may stand anywhere in a text, as in a message or inside another's quotes, so it is read from its name on.
"""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from gatewatch.masking.programs import READS_SECRET, SECRET_FILE, USAGES, VALUE_FLAGS, Usage
from gatewatch.masking.values import Span, is_stand_in, looks_random, value_at
from gatewatch.text import lazy_pattern

_BY_PROGRAM: dict[bytes, list[Usage]] = {}
for _usage in USAGES:
    for _program in _usage.programs.split():
        _BY_PROGRAM.setdefault(_program.encode(), []).append(_usage)
_PRINTERS = (b"echo", b"printf", b"yes")
_CLUES = frozenset((*_BY_PROGRAM, *_PRINTERS))
_ONLY_WORDS = bytes(code if code < 128 and chr(code).isalnum() else 32 for code in range(256))
_NEAR = 300
_MOST_WORDS = 60

# A quote that is never closed belongs to the text around the command, unless it opens a word that was cut short.
_WORD = lazy_pattern(
    r"""(?:[ \t]|\\\n)*+((?:(?!\d>)[^\s;&|<>()`'"\\]|\$?\([^()\n]{0,200}+\)|\\"(?:[^"\\\n]|\\[^"])*+\\"|\\[^\n"]"""
    r"""|'[^']*+'(?!(?<=\s')\w)|"(?:[^"\\]|\\.)*+"(?!(?<=\s")\w)|(?<=\s)['"][^\s'"]++\Z)++)"""
)
# A password and its confirmation may be printed by a group of commands.
_PIPE = lazy_pattern(
    r"(?:(?:(?:;| ?&&) ?(?:echo|sleep) [^;|)}\n]{0,100}+){1,4};? ?[)}])?"
    r"(?:\s|\\\n|[;)}]){0,40}+\|(?!\|)(?:\s|\\\n){0,40}+"
)
_REST_OF_COMMAND = lazy_pattern(r"(?:[^\n;&|\\]|\\.|\|(?!\|))*+", re.S)
_END_OF_COMMAND = lazy_pattern(r"\n|;|&&|\|\|")
_HERE = lazy_pattern(r"""<<<[ \t]{0,9}|<<-?[ \t]{0,9}\\?["']?([A-Za-z_]\w{0,40}+)[^\n]{0,300}+\n""")
_SETTING = lazy_pattern(r"""(?:--from-literal=)?["']?\w[\w.-]*+=""")
_SWITCHES_THEN_U = lazy_pattern(r"-[fsSLkvi]+u")
_LOGIN = lazy_pattern(r"[^:%,\s]*+[:%,]")
_ONLY_PLACEHOLDERS = lazy_pattern(r"(?:%s|\\n|[:\s])*")


class _Word(NamedTuple):
    text: str
    start: int

    def value(self, skip: int = 0) -> Span:
        """Without the quotes around it, or around the whole word."""
        rest = self.text[skip:]
        start, end = value_at(rest, 0)
        if not start:
            end = len(rest.rstrip("'\"").removesuffix("\\"))
        return self.start + skip + start, self.start + skip + end


def spans(text: str, lowered: str) -> Iterator[Span]:
    found: list[Span] = []
    for program in _CLUES.intersection(lowered.encode(errors="replace").translate(_ONLY_WORDS).split()):
        if program in _PRINTERS and "|" not in text and ">" not in text:
            continue
        done = 0
        for name in _name(program).finditer(lowered):
            if name.start() >= done:
                words = _words(text, name.end())
                end = words[-1].start + len(words[-1].text) if words else name.end()
                if program in _PRINTERS:
                    found += _printed(text, words, end)
                for usage in _BY_PROGRAM.get(program, ()):
                    found += _arguments(usage, words, text[name.end() : end], name.end())
                # Quotes may hold a command of their own.
                done = next((word.start for word in words if f"{name[0]} " in word.text), end)
    if "<<" in text:
        found += _here_texts(text)
    return (span for span in found if span[0] < span[1] and not is_stand_in(text[span[0] : span[1]]))


@cache
def _name(program: bytes) -> re.Pattern[str]:
    word = program.decode()
    return re.compile(rf"{word}(?<![\w.-]{word})(?=[ \t_-])")


def _words(text: str, at: int) -> list[_Word]:
    words: list[_Word] = []
    while len(words) < _MOST_WORDS and (word := _WORD.match(text, at)):
        words.append(_Word(word[1], word.start(1)))
        at = word.end()
    return words


def _arguments(usage: Usage, words: list[_Word], line: str, line_start: int) -> Iterator[Span]:
    when = re.search(usage.when, line[: 4 * _NEAR].replace("\\\n", "  "))
    if when is None:
        return
    if usage.programs == "sshpass":
        words = words[: 2 if words[0].text == "-p" else 1]  # The rest is another command.
    if not usage.settings:
        yield from (word.value(skip) for word, skip in _flag_values(usage.flags, words))
    for word, skip in _flag_values(usage.logins, words):
        start, end = word.value(skip)
        if user := _LOGIN.match(word.text, start - word.start, end - word.start):
            # With no password, the user's name is a key.
            yield (word.start + user.end(), end) if word.start + user.end() < end else (start, end - 1)
    later = [word for word in words if word.start >= line_start + when.end()]
    if usage.settings:
        yield from (word.value(name.end()) for word in later if (name := _SETTING.match(word.text)))
    if usage.operand:
        taken = [word for flag, word in pairwise(later) if VALUE_FLAGS.fullmatch(flag.text)]
        operands = [word for word in later if not word.text.startswith("-") and word not in taken]
        yield from (word.value() for word in operands[usage.operand - 1 : usage.operand])


def _flag_values(flags: str, words: list[_Word]) -> Iterator[tuple[_Word, int]]:
    """Each word that holds a value, and how much of it is the flag."""
    for flag in flags.split():
        joined = flag + "=" if flag.startswith("--") else flag.removesuffix("+")
        for place, word in enumerate(words):
            if word.text == flag or (flag == "-u" and _SWITCHES_THEN_U.fullmatch(word.text)):
                yield from ((value, 0) for value in words[place + 1 : place + 2] if not value.text.startswith("-"))
            elif word.text.startswith(joined) and (len(joined) == 2 or joined.endswith("=")):
                yield word, len(joined)


def _printed(text: str, words: list[_Word], end: int) -> Iterator[Span]:
    after = text[end : end + _NEAR]
    pipe = _PIPE.match(after)
    rest = _REST_OF_COMMAND.match(after, pipe.end() if pipe else 0)
    receiver = rest[0].strip() if rest else ""
    sure = (pipe and READS_SECRET.search(receiver)) or SECRET_FILE.search(receiver)
    if sure or (pipe and receiver.startswith("base64") and " -d" not in receiver):
        for word in words:
            start, stop = word.value()
            value = text[start:stop]
            if not (word.text in ("-n", "-e", "-ne", "-en", "--") or _ONLY_PLACEHOLDERS.fullmatch(value)) and (
                (sure and not is_stand_in(value.partition(":")[2] or value)) or (not sure and looks_random(value))
            ):
                yield start, stop


def _here_texts(text: str) -> Iterator[Span]:
    done = 0
    for here in _HERE.finditer(text):
        if here.start() < done:
            continue
        before = _END_OF_COMMAND.split(text[max(0, here.start() - _NEAR) : here.start()].replace("\\\n", " "))[-1]
        after = _END_OF_COMMAND.split(text[here.start() : here.start() + _NEAR])[0]
        done = here.start() + len(after)
        if READS_SECRET.search(before + after) or SECRET_FILE.search(before + after):
            if here[1]:
                last = re.compile(rf"^\t*{here[1]}\b", re.M).search(text, here.end())
                span = (here.end(), last.start() - 1 if last else len(text))
            else:
                span = value_at(text, here.end())
            yield span
            done = span[1]
