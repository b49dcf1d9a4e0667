"""Long text is folded so that what follows it stays in view, and one key reads it whole."""

from collections.abc import Sequence

from msgspec.structs import replace

from gatewatch.hosts.host import Host
from gatewatch.hosts.inquiry import Inquiry
from gatewatch.hosts.queries import Refusals
from gatewatch.model.history import Filter
from gatewatch.model.hosts import LOCAL, host_label
from gatewatch.tui.commands import Keymap
from gatewatch.tui.paint import share, wrap
from gatewatch.tui.spans import Hanging, Line, Paragraph, field

_KEPT = 1900
"""A snapshot holds only the start of a refusal that is longer than about this."""


def folded(keymap: Keymap, label: str, body: Line, most: int) -> Hanging:
    """A field of up to `most` lines. Without a label it has the whole width."""
    return refolded(keymap, field(label, body) if label else Hanging("", body), most)


def refolded(keymap: Keymap, paragraph: Hanging, most: int) -> Hanging:
    return replace(paragraph, most=most, more=keymap.hint("read", "whole"))


def fold_to_fit(paragraphs: Sequence[Paragraph], width: int, height: int) -> list[Paragraph]:
    """Quotes, which end in a key to read them, give up lines before our own words do. Each keeps one."""
    spare = [len(wrap(each, width)) - 1 if isinstance(each, Hanging) and each.most else 0 for each in paragraphs]
    fixed = sum(len(wrap(each, width)) for each in paragraphs) - sum(spare)
    weights = [1 if isinstance(each, Hanging) and each.more else 3 for each in paragraphs]
    return [
        replace(each, most=1 + lines) if isinstance(each, Hanging) and each.most else each
        for each, lines in zip(paragraphs, share(spare, height - fixed, weights), strict=True)
    ]


def whole_refusal(host: Host, sessions: Sequence[str], message: str) -> str:
    if len(message) < _KEPT:
        return message
    wanted, everywhere = Filter().having("session", *sessions), Inquiry(host)
    # Its words are sought only on this machine, since they may be another host's.
    searches = (Inquiry(host, LOCAL), replace(wanted, text=message[:200]), 20), (everywhere, wanted, 200)
    for inquiry, matching, limit in searches:
        for refusal in inquiry.ask(Refusals(matching, limit)):
            if refusal.message.startswith(message[:_KEPT]):
                return refusal.message
    if lacking := ", ".join(host_label(gap.host) for gap in everywhere.gaps):
        return f"{message}\n[If it went on, the rest may be on {lacking}, which gave no answer.]"
    return f"{message}\n[If it went on, the history does not have the rest.]"
