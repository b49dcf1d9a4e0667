"""The help text: the operator's own keys, and what the table's words mean."""

from gatewatch.config.keys import BINDINGS, EVERYWHERE
from gatewatch.tui.app_base import AppBase
from gatewatch.tui.spans import Hanging, Paragraph, Span, Tone

_WORDS: list[tuple[str, Tone, str]] = [
    ("STORM", "stuck", "Stop hooks keep refusing to let the turn end"),
    ("LOCKOUT", "stuck", "A hook refuses call after call, or the prompt itself"),
    ("LADDER", "stuck", "The agent keeps respelling one refused command"),
    ("GAVE UP", "stuck", "The turn ended with the gate still shut"),
    ("STREAK", "strong", "One gate's blocks in a row; only its passing ends them"),
    ("CAP", "strong", "The client's count of blocked stops, and its limit; any tool call resets it"),
    ("FAILS", "strong", "Tool errors in this turn, refusals included"),
    ("RETRY", "strong", "The score of phrases such as “let me try again”"),
    ("FOR", "strong", "How long the finding has lasted; dim, the time since the last activity"),
]


def help_text(dashboard: AppBase, view: str) -> list[Paragraph]:
    """The keys of `view` come first."""
    places = dict.fromkeys(binding.place for binding in BINDINGS.values())
    text: list[Paragraph] = []
    for place in sorted(places, key=lambda place: (view not in place, place != EVERYWHERE)):
        keys = [
            Hanging(Span(f"{' '.join(dashboard.keymap.shown(name)):<11} ", "key"), binding.help)
            for name, binding in BINDINGS.items()
            if binding.place == place and not (binding.acts and dashboard.read_only)
        ]
        text += [Span(place.upper(), "heading"), *keys, ""] if keys else []
    words = [Hanging(Span(f"{word:<11} ", tone), meaning) for word, tone, meaning in _WORDS]
    return [*text, Span("WORDS", "heading"), *words]
