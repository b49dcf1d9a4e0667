"""One snapshot from those of several hosts."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from gatewatch.detect.status_word import worst_first
from gatewatch.hosts.fleet.across import gates_across, incidents_across
from gatewatch.hosts.fleet.members import Name
from gatewatch.model.grants import Grant
from gatewatch.model.hosts import HostState
from gatewatch.model.offers import Offers
from gatewatch.model.session import Session
from gatewatch.model.snapshot import Notice, Snapshot


class Seen(NamedTuple):
    snapshot: Snapshot
    state: HostState | None = None
    """None for this machine."""

    @property
    def name(self) -> Name:
        return self.state.name if self.state else None


def sight(session: Session) -> tuple[bool, ...]:
    """Where hosts share a config folder, the one that sees the most of a session speaks for it."""
    return not session.stale, not (session.container or session.out_of_sight), session.alive


class Merger:
    """It keeps what it made of each host's snapshot, so that a session that has not changed stays the same object."""

    def __init__(self) -> None:
        self._shown: dict[Name, tuple[Seen, Snapshot]] = {}

    def merged(self, seen: Sequence[Seen], now: float) -> Snapshot:
        self._shown = {each.name: (each, self._as_shown(each)) for each in seen}
        snapshots = {name: snapshot for name, (_, snapshot) in self._shown.items()}
        hosts, every = [each.state for each in seen if each.state], snapshots.values()
        sessions: dict[str, Session] = {}
        for session in (session for snapshot in every for session in snapshot.sessions):
            if (other := sessions.setdefault(session.id, session)) is not session and sight(session) > sight(other):
                sessions[session.id] = session
        down = {state.name for state in hosts if not state.reachable}
        # A host that cannot be heard still ends its grants.
        grants = (each for it in every for each in it.grants if each.host not in down or each.expires > now)
        loading = [snapshot.progress for snapshot in every if snapshot.progress]

        def speaks_for(name: Name, session: str) -> bool:
            return session not in sessions or sessions[session].host == name

        return Snapshot(
            time=now,
            sessions=sorted(sessions.values(), key=worst_first),
            older=sum(snapshot.older for snapshot in every),
            gates=gates_across(snapshots, sessions),
            incidents=incidents_across(snapshots, sessions, hosts),
            notices=[notice for snapshot in every for notice in snapshot.notices],
            skipped={path: count for snapshot in every for path, count in snapshot.skipped.items()},
            unreadable={path: cause for snapshot in every for path, cause in snapshot.unreadable.items()},
            progress=(sum(done for done, _ in loading), sum(whole for _, whole in loading)) if loading else None,
            searched=[folder for snapshot in every for folder in snapshot.searched],
            grants=_once(grants),
            supervisors=[each for snapshot in every for each in snapshot.supervisors],
            reopened=_once(each for snapshot in every for each in snapshot.reopened),
            suggestions=[each for snapshot in every for each in snapshot.suggestions],
            snoozed={k: v for name, it in snapshots.items() for k, v in it.snoozed.items() if speaks_for(name, k)},
            dismissed=[key for name, it in snapshots.items() for key in it.dismissed if speaks_for(name, key)],
            hosts=hosts,
            has_local=None in snapshots,
        )

    def _as_shown(self, seen: Seen) -> Snapshot:
        snapshot, state = seen
        if state is None:
            return snapshot
        before, shown = self._shown.get(state.name, (None, snapshot))
        if before and before.snapshot is snapshot and before.state == state:
            return shown
        name, why_not = state.name, _why_nothing_works(state)
        notices = [Notice(f"{name}: {it.text}", it.level, _of(name, it.occurrence)) for it in snapshot.notices]
        return replace(
            snapshot,
            sessions=[_offering_nothing(each, why_not, state) for each in snapshot.sessions]
            if why_not
            else snapshot.sessions,
            supervisors=[
                replace(each, why_not_restart=why_not or each.why_not_restart, stale=not state.reachable)
                for each in snapshot.supervisors
            ],
            notices=notices + [Notice(f"{name}: {state.note}", "info")] * bool(state.note),
            skipped={_of(name, path): count for path, count in snapshot.skipped.items()},
            unreadable={_of(name, path): cause for path, cause in snapshot.unreadable.items()},
            searched=[_of(name, folder) for folder in snapshot.searched],
            progress=snapshot.progress if state.reachable else None,
        )


def _of(host: str, text: str) -> str:
    return text and f"{host}:{text}"


def _once(grants: Iterable[Grant]) -> list[Grant]:
    """Hosts that share a home share their grants."""
    found: dict[str, Grant] = {}
    for grant in grants:
        found.setdefault(grant.id, grant)
    return list(found.values())


def _why_nothing_works(state: HostState) -> str:
    if not state.reachable:
        return f"its host {state.name} does not answer; `gatewatch hosts` says why"
    return f"its host {state.name} is served with --read-only; act on that host itself" if state.read_only else ""


def _offering_nothing(session: Session, why_not: str, state: HostState) -> Session:
    def refused(offers: Offers) -> Offers:
        return dict.fromkeys(offers, why_not)

    return replace(
        session,
        stale=not state.reachable,
        offers=refused(session.offers),
        gates=[replace(gate, offers=refused(gate.offers)) for gate in session.gates],
        findings=[replace(finding, command="") for finding in session.findings],
    )
