"""Secrets that are known by the name before them: in environments, flags, queries, config files and code."""

import re
from collections.abc import Iterator
from functools import cache

from gatewatch.masking.names import STEMS, Secrecy, secrecy
from gatewatch.masking.values import MASK, Span, is_stand_in, looks_random, value_at
from gatewatch.text import lazy_pattern

_LONGEST_NAME = 80
_NAME_BACKWARDS = lazy_pattern(r"(?:[\w.-](?!\\))*+")
_LINK = lazy_pattern(
    r"""(?P<paired>\\?["']?,?(?:\s|\\n){0,40}+(?:-- ?|\\?["'])?(?i:(?:parameter)?value)\\?["']?(?: ?[:=] ?| )|"""
    r"""</key>\s{0,40}+<string>)"""
    r"""|(?P<block>:[ ]{1,9}[|>][-+]?\r?\n)"""
    r"""|(?P<assigned>(?:\\?["'])?\]?[ \t]{0,40}+"""
    r"""(?::[ ]?(?:str|string|String|&str)[ ]?=|:-(?=[^\s}]{1,200}+\})|[:?+]=|=>|=(?!=)|:(?!:)|%3D)[ \t]{0,40}+"""
    r"""(?:\[(?=\\?["']))?)"""
    r"""|(?P<element>>(?=[^<>\n]{1,400}+</))"""
    r"""|(?P<argument>(?:\\?["'], ?|\()(?=\\?["']))"""
    r"""|(?P<spaced>["']?[ \t]{1,40}+(?:\\\n[ \t]{0,40}+|(?:is|to):? )?(?![-<>|&#]))"""
)
_ELEMENT = lazy_pattern(r"[^<\n]*+")
_BLOCK = lazy_pattern(r"([ ]++)([^\n]*+(?:\n\1[^\n]*+)*+)")
_QUERY_VALUE = lazy_pattern(r"""[^\s"'`\\&#)]*+""")
_REST_OF_LINE = lazy_pattern(r"""(?:[^\s"'\\]++|[ ](?=[^\s#]))++(?=[ ]#|\r?\n|$)""")
_REST_OF_QUOTE = {quote: lazy_pattern(rf"(?:[^{quote}\\\s]++|[ ](?![\w.-]++=))++(?={quote})") for quote in "'\""}
_WHOLE_ARGUMENT = lazy_pattern(r"""(?:\becho|\s-e|--env|--from-literal)[ =]["']\Z""")
_SETTER = lazy_pattern(
    r"(?:\b(?:setx|setenv|ENV|set -\w{1,3}|(?:config|configure|secrets|CONFIG) (?:set|SET)(?: -[\w-]{1,9})?)"
    r"|\bgit config(?: --\w{1,9})?) [\w./:@-]{0,80}\Z"
)
_CODE = lazy_pattern(
    r"""(?:await |new )?[A-Za-z_][\w.]{0,80}+(?:\((?:\)|["']|[a-z_.]{1,40}+[,)])|\[["'])"""
    r"|(?:process\.env|self|this|config|settings|args|var|secrets)\.[A-Za-z_.]{1,80}+(?!\w)|\$[({]|\{\{|[{\[](?:\s|[\]}\"])"
)
_DEFAULT = lazy_pattern(r"\$\{\w{1,80}+:-([^\s}$]{1,200}+)\}")
_NOUNS = ("secret", "token", "credential", "credentials")
_PROSE = lazy_pattern(r"[A-Za-z][a-z]{1,11} [a-z]")
_CLOSING_QUOTE = lazy_pattern(r"""["'](?:\s|$)""")
_SOURCE = lazy_pattern(r"(?:env|file|fd):|stdin\b|id=")


def spans(text: str, lowered: str) -> Iterator[Span]:
    names: dict[int, int] = {}
    for stem in STEMS:
        if stem in lowered:
            for found in _rest_of_name(stem).finditer(lowered):
                names[found.end()] = found.start()
    done = 0
    for end, within in sorted(names.items()):
        if within < done:
            continue
        earlier = _NAME_BACKWARDS.match(text[max(0, within - _LONGEST_NAME) : within][::-1])
        start = within - (earlier.end() if earlier else 0)
        if (level := secrecy(text[start:end])) and (link := _LINK.match(text, end)):
            span = _secret(text, start, link, level)
            if span and not is_stand_in(text[span[0] : span[1]]):
                yield span
                done = span[1]


@cache
def _rest_of_name(stem: str) -> re.Pattern[str]:
    """The stems are common in prose. A pattern that starts with a literal finds them at the speed of `in`."""
    return re.compile(rf"{stem}(?:[\w-]|\.(?=\w)){{0,{_LONGEST_NAME}}}+")


def _secret(text: str, start: int, link: re.Match[str], level: Secrecy) -> Span | None:
    """`start` is the name's, and `link` joins the name to its value."""
    name, at, how = text[start : link.start()], link.end(), link.lastgroup
    before = text[max(0, start - 120) : start]
    if how == "block":
        return block.span(2) if level is Secrecy.SURE and (block := _BLOCK.match(text, at)) else None
    if default := _DEFAULT.match(text, at + text.startswith('"', at)):
        return default.span(1)
    if _CODE.match(text, at) or _SOURCE.match(text, at) or (name == "pass" and before.endswith("must ")):
        return None
    if _CLOSING_QUOTE.match(text, at) and text[at] not in link[0] and before.count(text[at]) % 2:
        return None  # As in `grep 'password=' file`.
    in_query = before.endswith(("?", "&")) and link[0] == "="
    if how == "spaced":
        if level is Secrecy.SURE and not _takes_next_word(name, before):
            level = Secrecy.MAYBE
    elif how == "argument" or ("." in name and link[0].startswith(":") and text[at : at + 1].isdigit()):
        level = Secrecy.MAYBE  # A list of names, or a file and its line.
    elif link[0] == "=" and (name.lower() == "pass" or name == "Pwd" or (in_query and name in ("key", "sig", "auth"))):
        level = Secrecy.SURE
    elif name.lower() in _NOUNS and link[0] == ": " and _PROSE.match(text, at):
        return None
    # A doubtful value is judged by its start, so that no long text is read once for each name in it.
    if level is Secrecy.MAYBE and not looks_random(_start_of_value(text[at : at + 200])):
        return None
    if how == "element" or link[0].endswith("<string>"):
        return _span(_ELEMENT, text, at)
    span = value_at(text, at)
    if span[0] != at or text.startswith("$", at):
        return span
    if in_query:
        return _span(_QUERY_VALUE, text, at)
    return _with_spaces(text, name, before, link) or span


def _takes_next_word(name: str, before: str) -> bool:
    return name.startswith("-") or name in ("requirepass", "aws_secret_access_key") or bool(_SETTER.search(before))


def _start_of_value(text: str) -> str:
    start, end = value_at(text, 0)
    return text[start:end].partition(" ")[0]


def _with_spaces(text: str, name: str, before: str, link: re.Match[str]) -> Span | None:
    """A bare value that runs on to the end of its argument, or of its line in a config file."""
    if link[0] == "=" and _WHOLE_ARGUMENT.search(before):
        return _span(_REST_OF_QUOTE[before[-1]], text, link.end())
    starts_line = not before.rpartition("\n")[2].strip()
    if starts_line and link[0] in (": ", " = ") and name.lower().endswith(("password", "passphrase", "mnemonic")):
        line = _span(_REST_OF_LINE, text, link.end())
        first = text[line[0] : line[1]].partition(" ")[0] if line else ""
        return line if first == MASK or not is_stand_in(first) else None
    return None


def _span(pattern: re.Pattern[str], text: str, at: int) -> Span | None:
    return found.span() if (found := pattern.match(text, at)) else None
