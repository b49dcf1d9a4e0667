"""What a session was asked to do: the first of its prompts that says so."""

import re

from msgspec import Struct

from gatewatch.detect.client_names import CLIENTS
from gatewatch.masking import mask_start
from gatewatch.text import OWN_MARK, lazy_pattern, one_line

_LONGEST = 200
_SMALL_TALK, _BARE_COMMAND, _WORDS = 1, 2, 3
_TAGGED_COMMAND = lazy_pattern(r"<command-name>/?([^<]*)</command-name>(?:.*?<command-args>(.*)</command-args>)?", re.S)
_COMMAND = lazy_pattern(r"/(?:[\w.-]+:)?([\w.:-]+)(?:\s+(.*)|$)", re.S)
_ABOUT_THE_CLIENT = frozenset(
    "add-dir agents clear compact config context cost doctor effort exit fast help hooks login logout mcp memory model"  # noqa: SIM905
    " permissions plugin reload-plugins rename resume status theme usage".split()
)
# Editors and wrappers put their context before the words, in tags such as `ide_selection`.
_CONTEXT = lazy_pattern(r"\s*(?:<([a-z]+[_-][\w-]+)[^>]{0,200}>.*?</\1>|\[Image[^\]]{0,300}\])", re.S)
_REQUEST = lazy_pattern(r"^## My request(?: for \w+)?:", re.M)
_OPENING = lazy_pattern(r"\s*(?:Implement the following plan:\s*)?(?:<[a-z]+>\s*)?(?:#+ +(?:Plan: )?)?")
_SAYS_NOTHING = lazy_pattern(
    rf"(?:\W*(?:hi|hello|hey|there|{CLIENTS}|yes|y|no|ok|okay|sure|thanks|please|test|ping|warmup|continue|proceed"
    r"|resume|retry|try|again|go|on|ahead|carry|keep|going|do|it|from where you left off|\d)\b)*\W*",
    re.I,
)


class Task(Struct, omit_defaults=True):
    """Later prompts are mostly answers and corrections, and a row that changed its name would not be recognised."""

    words: str = ""
    weight: int = 0

    def hear(self, prompt: str) -> None:
        if self.weight < _WORDS:
            weight, words = _weigh(prompt)
            if weight > self.weight:
                self.weight, self.words = weight, one_line(mask_start(words, _LONGEST * 8), _LONGEST)


def _weigh(prompt: str) -> tuple[int, str]:
    text = _own_words(prompt)
    if not text or text.startswith(OWN_MARK):
        return 0, ""
    if command := _COMMAND.match(text):
        if command[1] in _ABOUT_THE_CLIENT:
            return 0, ""
        return (_WORDS, f"/{command[1]} {command[2]}") if command[2] else (_BARE_COMMAND, f"/{command[1]}")
    return _SMALL_TALK if len(text) < 60 and _SAYS_NOTHING.fullmatch(text) else _WORDS, text


def _own_words(text: str) -> str:
    if text.startswith("<command-") and (tagged := _TAGGED_COMMAND.search(text)):
        return f"/{tagged[1]} {tagged[2] or ''}".strip()
    start = request.end() if text.lstrip().startswith("# ") and (request := _REQUEST.search(text)) else 0
    while context := _CONTEXT.match(text, start):
        start = context.end()
    opening = _OPENING.match(text, start)
    return text[opening.end() if opening else start :].partition("<system-reminder>")[0].strip()
