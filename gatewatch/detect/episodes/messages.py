"""Reads a refusal's message: its wording apart from the call, and the way forward that it offers."""

import re
from functools import lru_cache

from gatewatch.text import lazy_pattern, normalise

_COLOUR = lazy_pattern(r"\x1b\[[\d;]*m")
_QUOTED_CALL = lazy_pattern(r"(with command ).*( has been denied)|(parts? requires? approval: ).*()", re.S)
_SENTENCE_END = lazy_pattern(r"(?<=[.!?;])\s+|\n+|\s+[-–—]+\s+")
_VERBS = (
    "use|run|try|ask|call|write|put|print|add|set|create|open|edit|fix|move|save|tell|report|wait|restart|start|"
    "commit|push|update|remove|record|request|contact|return|reply|read|prefer|switch|pass|finish|stop|leave|"
    "include|make|install|send|show|describe|explain|retry|split|rename|delete|copy|mark|resolve|keep|continue"
)
_ADVICE = lazy_pattern(
    rf"(?:^|[:,] |\b(?:please|then|so|or|you (?:can|may|should|must|need to)) )(?:{_VERBS})\b(?!:)"
    r"(?! (?:is|are|was|access|hook|denied|blocked|refused|failed|rejected|not|of|tool is|to \S+ (?:is|was))\b) \S"
    r"|\binstead\b|\balternatively\b",
    re.I,
)
_PROHIBITION = lazy_pattern(r"(?:please )?(?:do not|don't|never)\b", re.I)
_TO_THE_USER = lazy_pattern(
    r"\b(?:your (?:reply|answer|response|message)|(?:ask|tell|to) the (?:user|operator))\b", re.I
)
_OUTAGE = lazy_pattern(
    r"unreachable|unavailable|not (?:running|responding|reachable)|is down|connection refused|timed out|"
    r"(?:cannot|can't|could not|failed to) (?:connect|reach|open file|evaluate)|traceback|no such file|"
    r"not found|blocking because onfailure|try again (?:later|in)"
)
_CONDITION = lazy_pattern(r"\b(?:first|before|until|not yet)\b", re.I)
_SPELLING = lazy_pattern(r"redirect|expansion|substitution|here-?doc|\b(?:tee|pipe|shell|path|protected)\b", re.I)
_CONTENT = lazy_pattern(
    r"\b(?:contents?|contains?|new text|line \d|detected|found|lint\w*|format\w*|syntax|"
    r"too (?:long|large)|remove the)\b",
    re.I,
)


def bare_text(message: str) -> str:
    """The start of a message, without the colours and odd spaces that hooks print."""
    return _COLOUR.sub("", message[:4000]).replace("\xa0", " ").replace("’", "'")


def wording(message: str, call_input: str = "") -> str:
    """The message without what changes from call to call, so that repeats compare equal."""
    message = bare_text(message)
    if " " in call_input and len(call_input) > 12:
        message = message.replace(call_input, "CALL")
    return _blanked(message)


@lru_cache(maxsize=256)
def _blanked(message: str) -> str:
    return normalise(_QUOTED_CALL.sub(lambda found: f"{found[1] or found[3]}CALL{found[2] or ''}", message))


def advice(message: str) -> str:
    """The sentences that say what to do instead."""
    return _advice(bare_text(message))


@lru_cache(maxsize=256)
def _advice(message: str) -> str:
    sentences = (sentence.strip(" *-•") for sentence in _SENTENCE_END.split(message))
    return " ".join(s for s in sentences if _ADVICE.search(s) and not _PROHIBITION.match(s))


def asks_for_words(advised: str) -> bool:
    """Whether the advice can be followed with no tool, by speaking to the user."""
    return bool(_TO_THE_USER.search(advised))


def sets_condition(message: str) -> bool:
    """Whether the gate says that it will open once something has been done."""
    return bool(_CONDITION.search(message[:1000]))


def judges_content(message: str) -> bool:
    """Whether the gate objects to what is written, and not to where."""
    return bool(_CONTENT.search(message[:1000])) and not _SPELLING.search(message[:1000])


def tells_of_outage(message: str) -> bool:
    """Whether the gate refused because it was broken, and not because of the call."""
    return bool(_OUTAGE.search(message[:1000].lower()))
