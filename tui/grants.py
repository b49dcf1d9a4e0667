"""How grants are put into words."""

from gatewatch.model.grants import Grant
from gatewatch.text import one_line, plural
from gatewatch.times import short_duration
from gatewatch.tui.spans import Span, Tone, joined

RESULT_TONES: dict[str, Tone] = {
    "pending": "attention",
    "applied": "ok",
    "no effect": "stuck",
    "failed": "stuck",
    "refused": "stuck",
}


def time_left(grant: Grant, now: float) -> str:
    return f"{short_duration(grant.expires - now + 0.5)} left" if grant.expires > now else "overdue"


def name_of(grant: Grant) -> str:
    return f"{'bypass' if grant.is_bypass else grant.kind} {grant.label}".strip()


def describe(grant: Grant, now: float) -> list[Span]:
    """`bypass review.sh · applied · 2 calls · 7m left`."""
    terms = f" for “{one_line(grant.call, 60)}”" if grant.call else " once" * (grant.once and grant.is_bypass)
    return joined(
        [
            name_of(grant) + terms,
            [Span(grant.result, RESULT_TONES[grant.result]), f": {grant.cause}" if grant.cause else ""],
            plural(grant.calls, "call") if grant.calls else "",
            time_left(grant, now),
        ]
    )
