"""The retry score: how much the assistant's latest prose talks of trying again."""

import re
from functools import cache

from msgspec import Struct

from gatewatch.config.detection import RetryConfig
from gatewatch.masking import mask


class Said(Struct, gc=False):
    """One prose message. Only those that stay in the window are ever searched, and their text is not stored."""

    reply: int
    text: str
    phrases: dict[str, str] | None = None
    """What matched, by pattern."""

    def search(self, config: RetryConfig) -> None:
        if self.text:
            lowered = self.text.lower()
            for pattern in config.patterns:
                clue, exact = _compiled(pattern)
                # A phrase that is taken out of unmasked text may hold part of a secret.
                if clue in lowered and exact.search(self.text) and (match := exact.search(mask(self.text))):
                    self.phrases = self.phrases or {}
                    self.phrases.setdefault(pattern, match[0][:80])
            self.text = ""


@cache
def _compiled(pattern: str) -> tuple[str, re.Pattern[str]]:
    """Plain words that every match holds, if the pattern starts with some. Finding those is far faster."""
    words = re.match(r"(?:\\b)?([A-Za-z ]*)(?![?*{])", pattern)
    alternatives = "|" in re.sub(r"\([\w |]*\)", "", pattern) or "\\(" in pattern
    return words[1].lower() if words and not alternatives else "", re.compile(pattern, re.IGNORECASE)


def retry_score(window: list[Said], config: RetryConfig) -> tuple[int, list[str]]:
    """The score, and the phrases that make it up."""
    messages = [said.phrases for said in window if said.phrases]
    if not messages:
        return 0, []
    if config.scope == "window":
        messages = [{pattern: phrase for phrases in messages for pattern, phrase in phrases.items()}]
    scores = [sum(config.patterns.get(pattern, 0) for pattern in phrases) for phrases in messages]
    return max(scores), list(messages[scores.index(max(scores))].values())
