"""How grants are put into words."""

from collections.abc import Iterator

from gatewatch.model.grants import Grant
from gatewatch.model.snapshot import Snapshot
from gatewatch.text import plural
from gatewatch.times import short_duration
from gatewatch.tui.host import Level
from gatewatch.tui.spans import Span, Tone, joined

OPENS_A_GATE = ("bypass", "token", "removal")
RESULT_TONES: dict[str, Tone] = {"pending": "attention", "applied": "ok", "no effect": "stuck"}


def time_left(grant: Grant, now: float) -> str:
    return f"{short_duration(grant.expires - now + 0.5)} left"


def whom(grant: Grant, snapshot: Snapshot) -> str:
    if grant.session is None:
        return "all sessions"
    session = snapshot.session(grant.session)
    return session.title if session else grant.session[:8]


def name_of(grant: Grant) -> str:
    return f"{'bypass' if grant.kind in OPENS_A_GATE else grant.kind} {grant.label}".strip()


def describe(grant: Grant, now: float) -> list[Span]:
    """`bypass review.sh · applied · 2 calls · 7m left`."""
    return joined(
        [
            name_of(grant) + (" once" if grant.once and grant.kind in OPENS_A_GATE else ""),
            [Span(grant.result, RESULT_TONES[grant.result]), f": {grant.cause}" if grant.cause else ""],
            plural(grant.calls, "call") if grant.calls else "",
            time_left(grant, now) if grant.expires > now else "",
        ]
    )


def in_force(snapshot: Snapshot) -> list[Grant]:
    return [grant for grant in snapshot.grants if grant.expires > snapshot.time]


def changed_results(before: Snapshot, after: Snapshot) -> Iterator[tuple[str, str, Level]]:
    """A title, a text and a level for each grant whose effect has just become known."""
    known = {grant.id: grant.result for grant in before.grants}
    for grant in after.grants if before.time else ():
        if grant.result not in ("pending", known.get(grant.id)):
            text = f"{name_of(grant)} in {whom(grant, after)}" + (f": {grant.cause}" if grant.cause else "")
            yield grant.result.capitalize(), text, "information" if grant.result == "applied" else "error"
