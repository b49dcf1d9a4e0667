"""The help text: the columns of the view in front, the operator's own keys, and the state words."""

from collections.abc import Sequence

from gatewatch.config.keys import BINDINGS, EVERYWHERE
from gatewatch.model.snapshot import Snapshot
from gatewatch.tui.app_base import AppBase
from gatewatch.tui.dialogs.help_words import COLUMNS, PLACES, STATES
from gatewatch.tui.spans import Hanging, Paragraph, Span, Tone


def help_text(dashboard: AppBase, view: str) -> list[Paragraph]:
    """`view` is a tab's name, or `session` for an open one."""

    absent = _absent(dashboard.snapshot)
    extra = {"sessions": ("HOST", "CONTAINER"), "session": ()}.get(view, ("HOST",))
    columns = COLUMNS[view] | {title: PLACES[title] for title in extra if title not in absent}

    def keys(place: str) -> list[Paragraph]:
        bindings = {name: each for name, each in BINDINGS.items() if not (each.acts and dashboard.read_only)}
        return _section(
            f"KEYS: {place.upper()}",
            [
                (" ".join(dashboard.keymap.shown(name)), "key", b.help)
                for name, b in bindings.items()
                if b.place == place and name not in absent
            ],
        )

    places = dict.fromkeys(binding.place for binding in BINDINGS.values())
    own = [place for place in places if view in place]
    others = [EVERYWHERE, *(place for place in places if place not in (*own, EVERYWHERE))]
    return [
        *_section("COLUMNS (keys and states follow)", [(title, "strong", text) for title, text in columns.items()]),
        *(line for place in own for line in keys(place)),
        *_section("STATES", [each for each in STATES[view] if each[0] not in absent]),
        *(line for place in others for line in keys(place)),
    ][:-1]


def _absent(snapshot: Snapshot) -> set[str]:
    """The columns, keys and states that only other hosts and containers bring, where there are none."""
    present = {
        "HOST": snapshot.several_hosts,
        "CONTAINER": not snapshot.several_hosts and any(session.container for session in snapshot.sessions),
        "hosts": bool(snapshot.hosts),
        "stale": bool(snapshot.hosts),
        "working?": any(session.out_of_sight for session in snapshot.sessions),
    }
    return {word for word, there in present.items() if not there}


def _section(title: str, entries: Sequence[tuple[str, Tone, str]]) -> list[Paragraph]:
    width = max([11, *(len(word) for word, _, _ in entries)])
    lines = [Hanging(Span(f"{word:<{width}} ", tone), meaning) for word, tone, meaning in entries]
    return [Span(title, "heading"), *lines, ""] if lines else []
