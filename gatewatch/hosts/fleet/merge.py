"""One snapshot from those of several hosts."""

from collections.abc import Iterable, Sequence
from operator import itemgetter
from typing import NamedTuple

from msgspec.structs import replace

from gatewatch.detect.status_word import worst_first
from gatewatch.hosts.fleet.across import Across
from gatewatch.hosts.fleet.members import Name
from gatewatch.hosts.fleet.share import Share
from gatewatch.model.finding import Finding
from gatewatch.model.grants import Grant
from gatewatch.model.hosts import HostState
from gatewatch.model.offers import Action, Offers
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


class _Shown(NamedTuple):
    """A host's snapshot, as the fleet shows it."""

    seen: Seen
    snapshot: Snapshot
    ranked: dict[str, tuple[str, Session, Session]]
    """By id: a session's place in the list, the session as it is shown, and as it came."""


class Merger:
    """It keeps what it made of each host's snapshot, so that a session that has not changed stays the same object."""

    def __init__(self) -> None:
        self._shown: dict[Name, _Shown] = {}
        self._shares: dict[Name, Share] = {}
        self._across = Across()

    def merged(self, seen: Sequence[Seen], now: float) -> Snapshot:
        self._shown = {each.name: _as_shown(each, self._shown.get(each.name)) for each in seen}
        hosts, every = [each.state for each in seen if each.state], [it.snapshot for it in self._shown.values()]
        sessions, lost = self._spoken_for()
        self._shares = {name: self._share(name, lost.get(name, set())) for name in self._shown}
        shares = self._shares.values()
        self._across.update(shares, hosts)
        down = {state.name for state in hosts if not state.reachable}
        # A host that cannot be heard still ends its grants.
        grants = (each for it in every for each in it.grants if each.host not in down or each.expires > now)
        loading = [snapshot.progress for snapshot in every if snapshot.progress]
        return Snapshot(
            time=now,
            sessions=sessions,
            older=sum(snapshot.older for snapshot in every),
            gates=self._across.gates,
            incidents=self._across.incidents,
            notices=[notice for snapshot in every for notice in snapshot.notices],
            skipped={path: count for snapshot in every for path, count in snapshot.skipped.items()},
            unreadable={path: cause for snapshot in every for path, cause in snapshot.unreadable.items()},
            progress=(sum(done for done, _ in loading), sum(whole for _, whole in loading)) if loading else None,
            searched=[folder for snapshot in every for folder in snapshot.searched],
            grants=_once(grants),
            supervisors=[each for share in shares for each in share.supervisors],
            reopened=_once(each for snapshot in every for each in snapshot.reopened),
            suggestions=[each for share in shares for each in share.suggestions],
            snoozed={key: until for share in shares for key, until in share.snoozed.items()},
            dismissed=[key for share in shares for key in share.dismissed],
            hosts=hosts,
            has_local=None in self._shown,
            bypass_windows=[each for snapshot in every for each in snapshot.bypass_windows],
        )

    def _spoken_for(self) -> tuple[list[Session], dict[Name, set[str]]]:
        """Each session once and worst first, and for each host those that another speaks for."""
        best: dict[str, tuple[str, Session, Session]] = {}
        lost: dict[Name, set[str]] = {}
        for shown in self._shown.values():
            winners = {}
            for key in best.keys() & shown.ranked.keys():
                old, new = best[key], shown.ranked[key]
                winners[key], loser = (new, old) if sight(new[1]) > sight(old[1]) else (old, new)
                lost.setdefault(loser[1].host, set()).add(key)
            best |= shown.ranked
            best |= winners
        return [session for _, session, _ in sorted(best.values(), key=itemgetter(0))], lost

    def _share(self, name: Name, lost: set[str]) -> Share:
        (seen, snapshot, _), before = self._shown[name], self._shares.get(name)
        if before and before.snapshot is snapshot and before.lost == lost:
            return before
        return Share(name, snapshot, lost, bool(seen.state and not seen.state.reachable), before)


def _as_shown(seen: Seen, before: _Shown | None) -> _Shown:
    snapshot, state = seen
    known = before.ranked if before and before.seen.state == state else {}
    if before and before.seen.snapshot is snapshot and before.seen.state == state:
        return before
    why_not, ranked = state.why_not() if state else "", {}
    for session in snapshot.sessions:
        if (entry := known.get(session.id)) is None or entry[2] is not session:
            shown = _offering_nothing(session, why_not, state) if state and why_not else session
            entry = worst_first(session), shown, session
        ranked[session.id] = entry
    if state is None:
        return _Shown(seen, snapshot, ranked)
    name = state.name
    notices = [Notice(f"{name}: {it.text}", it.level, _of(name, it.occurrence), name) for it in snapshot.notices]
    snapshot = replace(
        snapshot,
        sessions=[session for _, session, _ in ranked.values()],
        supervisors=[
            replace(each, why_not_restart=why_not or each.why_not_restart, stale=not state.reachable)
            for each in snapshot.supervisors
        ],
        notices=notices + [Notice(f"{name}: {state.note}", "info", host=name)] * bool(state.note),
        skipped={_of(name, path): count for path, count in snapshot.skipped.items()},
        unreadable={_of(name, path): cause for path, cause in snapshot.unreadable.items()},
        searched=[_of(name, folder) for folder in snapshot.searched],
        progress=snapshot.progress if state.reachable else None,
    )
    return _Shown(seen, snapshot, ranked)


def _of(host: str, text: str) -> str:
    return text and f"{host}:{text}"


def _once(grants: Iterable[Grant]) -> list[Grant]:
    """Hosts that share a home share their grants."""
    found: dict[str, Grant] = {}
    for grant in grants:
        found.setdefault(grant.id, grant)
    return list(found.values())


def _offering_nothing(session: Session, why_not: str, state: HostState) -> Session:
    def refused(offers: Iterable[Action]) -> Offers:
        return dict.fromkeys(offers, why_not)

    def without_commands(findings: list[Finding]) -> list[Finding]:
        # A lost link is marked on each row already, and passes.
        caveat = f" Not from here: {why_not}." * state.reachable
        return [replace(each, command="", action=each.action and each.action + caveat) for each in findings]

    return replace(
        session,
        stale=not state.reachable,
        offers=refused(session.offers),
        gates=[replace(gate, offers=refused(gate.offers)) for gate in session.gates],
        findings=without_commands(session.findings),
        subagents=[replace(each, findings=without_commands(each.findings)) for each in session.subagents],
    )
