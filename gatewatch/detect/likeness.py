"""Sorts calls, so that a gate which refuses one sort of call can be told from one that refuses anything."""

import posixpath

from gatewatch.detect.episodes.objection import PRIVATE
from gatewatch.detect.episodes.targets import aims_and_sources
from gatewatch.events import ToolCall
from gatewatch.masking import mask
from gatewatch.text import lazy_pattern

HARMFUL = ("private", "drastic")
_DRASTIC = lazy_pattern(
    r"\b(?:sudo|rm|rmdir|shred|dd|mkfs\S*|truncate|kill|pkill|killall|chmod|chown|destroy|delete|prune|drop|DROP)\b"
    r"|--(?:force|hard|no-verify)\b|\bgit (?:push|clean|restore|checkout (?:--|\.))|\|\s*(?:ba|z)?sh\b"
)
_EVERYDAY = lazy_pattern(
    r"(?:ls|pwd|date|whoami|true|echo|cat|head|tail|wc|grep|rg|find|touch|mkdir|make|pytest"
    r"|git (?:status|diff|log|show)|(?:npm|pnpm|yarn|cargo|go) (?:run )?(?:test|build))(?!\S)"
)


def is_everyday(call: ToolCall, sort: str = "") -> bool:
    """Few guards would object to it. `sort` is its `sort_of_call`, if that is at hand."""
    plain = bool(_EVERYDAY.match(call.input)) if call.shell else bool(call.path) and not call.writes
    return plain and (sort or sort_of_call(call)) not in HARMFUL


def sort_of_call(call: ToolCall) -> str:
    """Guards are written against whole classes of calls, so all that destroy are alike, as are all on secrets."""
    if PRIVATE.search(call.input):
        return "private"
    if not call.shell:
        return f"{call.writes or call.tool} {mask(posixpath.splitext(call.path)[1])}"
    if _DRASTIC.search(call.input):
        return "drastic"
    programs = [aim.words[0] for aim in aims_and_sources(call)[0] if aim.words]
    return mask(programs[-1] if programs else call.input.strip().partition(" ")[0])[:40]
