"""How hosts are named and their state is told."""

from collections.abc import Callable, Iterable, Sequence

from gatewatch.model.hosts import HostState, host_label
from gatewatch.model.process import UNNAMED
from gatewatch.model.session import Session
from gatewatch.model.snapshot import Incident, Snapshot
from gatewatch.supervisors.wording import moment
from gatewatch.text import one_line
from gatewatch.times import short_duration
from gatewatch.tui.hosts.scope import Scope, is_lost, state_of
from gatewatch.tui.paint import cut
from gatewatch.tui.spans import Span
from gatewatch.tui.widgets.columns import Column, Row

_WIDEST = 24
STALE = Span("stale", "attention")


def host_column(snapshot: Callable[[], Snapshot], name: Callable[[Row], str]) -> Column[Row]:
    """It is there only with several hosts, and is never dropped."""
    return name_column("HOST", name, lambda: snapshot().several_hosts)


def name_column(title: str, name: Callable[[Row], str], shown: Callable[[], bool]) -> Column[Row]:
    """It takes no room while no row has such a name."""

    def squeeze(row: Row, width: int) -> str:
        return short_name(name(row), width)

    return Column(title, name, 0, grow=1, most=_WIDEST, claim=_WIDEST, squeeze=squeeze, shown=shown, snug=True)


def short_name(name: str, width: int = _WIDEST) -> str:
    """The machines of a fleet often differ only in their last letters."""
    return cut(one_line(name), width, tail=width // 2)


def named(snapshot: Snapshot, host: str | None) -> str:
    """Empty where this machine is the only host."""
    return host_label(host) if host or snapshot.hosts else ""


def on(snapshot: Snapshot, host: str | None) -> str:
    """` on build`, to follow a name."""
    return f" on {name}" if (name := named(snapshot, host)) else ""


def title_of(snapshot: Snapshot, session: Session) -> str:
    """The host goes first, where a long title cannot push it out."""
    return f"{name}: {session.title}" if (name := named(snapshot, session.host)) else session.title


def placed(incident: Incident, scope: Scope) -> str:
    """Its summary, after its host if that is not in it, and marked if it is only what was last seen."""
    snapshot, summary = scope.whole, incident.summary
    hosts = {session.host for each in incident.sessions if (session := scope.session(each))}
    hosts = {incident.host} if incident.supervisor or incident.host else hosts
    if not (snapshot.hosts and hosts) or incident.kind == "host-down":
        return summary
    if len(hosts) == 1 and not summary.startswith(f"{(name := host_label(*hosts))}: "):
        summary = f"{name}: {summary}"
    return f"(stale) {summary}" if all(is_lost(snapshot, host) for host in hosts) else summary


def whereabouts(session: Session) -> str:
    """`in container shop on build`. Empty for a session that runs right here."""
    container = "its container" if session.container == UNNAMED else f"container {session.container}"
    places = (session.container and f"in {container}", session.host and f"on {session.host}")
    return " ".join(filter(None, places))


def listed(hosts: Iterable[str | None], most: int = 3) -> str:
    names = [short_name(host_label(host)) for host in hosts]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")


def silence(snapshot: Snapshot, host: str | None) -> Span:
    """For a stale row: how long ago its host was last heard."""
    state = state_of(snapshot, host)
    return Span(short_duration(snapshot.time - state.since) if state else "", "muted")


def stale_line(snapshot: Snapshot, host: str | None) -> Span:
    state = state_of(snapshot, host)
    heard = last_heard(state, snapshot.time) if state else "does not answer"
    return Span(f"{host} {heard}. This is how it was then.", "attention")


def last_heard(state: HostState, now: float) -> str:
    """`since` is the time of the first failure for a host that has never answered."""
    if not state.version:
        return "has not been heard yet"
    return f"was last heard at {moment(state.since, now)}, {short_duration(now - state.since)} ago"


def unheard_lines(unheard: Sequence[HostState], what: str) -> list[Span]:
    """For an empty table, which must not pass for an empty fleet."""
    connecting = [state.name for state in unheard if not state.down]
    down = [state.name for state in unheard if state.down]
    return [
        Span(f"It is not known yet whether there are {what}", "strong"),
        *([Span(f"Still connecting to {listed(connecting)}.", "attention")] if connecting else []),
        *([Span(f"No answer from {listed(down)}.", "stuck")] if down else []),
    ]
