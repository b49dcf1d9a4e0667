"""How grants are put into words."""

from gatewatch.model.grants import Grant
from gatewatch.model.session import Session
from gatewatch.model.snapshot import Snapshot
from gatewatch.text import one_line, plural
from gatewatch.times import short_duration
from gatewatch.tui.hosts.scope import is_lost
from gatewatch.tui.hosts.wording import named
from gatewatch.tui.spans import Span, Tone, joined

RESULT_TONES: dict[str, Tone] = {
    "pending": "attention",
    "unknown": "attention",
    "applied": "ok",
    "no effect": "stuck",
    "failed": "stuck",
    "refused": "stuck",
}


def time_left(grant: Grant, now: float) -> str:
    return f"{short_duration(grant.expires - now + 0.5)} left" if grant.expires > now else "overdue"


def name_of(grant: Grant) -> str:
    return f"{'bypass' if grant.is_bypass else grant.kind} {grant.label}".strip()


def result_of(grant: Grant, snapshot: Snapshot) -> str:
    """What was pending when its host was lost may have taken effect since."""
    return "unknown" if grant.result == "pending" and is_lost(snapshot, grant.host) else grant.result


def whom(grant: Grant, snapshot: Snapshot) -> str:
    host = named(snapshot, grant.host)
    return f"{host}: {snapshot.whom(grant)}" if host else snapshot.whom(grant)


def reaches(grant: Grant, session: Session) -> bool:
    """A grant for all sessions is for those of its own host."""
    return grant.reaches(session.id) and (grant.session is not None or grant.host == session.host)


def as_it_stands(grant: Grant, snapshot: Snapshot) -> list[Span]:
    """`describe`, with no more than is known if its host is lost."""
    if not is_lost(snapshot, grant.host):
        return describe(grant, snapshot.time)
    return joined([describe(grant, snapshot.time, result_of(grant, snapshot)), Span("stale", "attention")])


def describe(grant: Grant, now: float, result: str = "") -> list[Span]:
    """`bypass review.sh · applied · 2 calls · 7m left`."""
    result = result or grant.result
    terms = f" for “{one_line(grant.call, 60)}”" if grant.call else " once" * (grant.once and grant.is_bypass)
    return joined(
        [
            name_of(grant) + terms,
            [Span(result, RESULT_TONES[result]), f": {grant.cause}" if grant.cause else ""],
            plural(grant.calls, "call") if grant.calls else "",
            time_left(grant, now),
        ]
    )
