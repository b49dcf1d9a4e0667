"""Which host answers for a session's refusals where several have them, as when they share a config folder."""

import time
from collections.abc import Sequence
from typing import NamedTuple

from gatewatch.hosts.fleet.members import Member, Members, Name
from gatewatch.hosts.queries import FacetValues
from gatewatch.model.history import Share
from gatewatch.model.snapshot import Snapshot

_FRESH_SECONDS = 30.0
_MARGIN = 60.0
"""For a clock that is off, and a transcript that was read late."""


class _Held(NamedTuple):
    member: Member
    time: float
    sessions: frozenset[str]
    settled: bool
    """Its host had read all its transcripts."""


def speaker(holders: Sequence[Name], session: str, speakers: dict[str, Name]) -> Name:
    """Of the hosts that have one thing, the one that speaks for its session, or else the first."""
    return speakers[session] if session in speakers and speakers[session] in holders else holders[0]


def speakers_of(snapshot: Snapshot) -> dict[str, Name]:
    return {session.id: session.host for session in snapshot.sessions}


class Holdings:
    """The sessions in each host's history. They are kept, since a tab asks at each key."""

    def __init__(self, members: Members) -> None:
        self._members = members
        self._held: dict[Name, _Held] = {}

    def knows(self, name: Name) -> bool:
        return name in self._held and self._held[name].member is self._members.named(name)

    def is_fresh(self, name: Name) -> bool:
        return self.knows(name) and self._held[name].settled and time.time() - self._held[name].time < _FRESH_SECONDS

    def learn(self, name: Name) -> None:
        member, now = self._members.named(name), time.time()
        settled = not member.snapshot.progress
        self._held[name] = _Held(member, now, frozenset(member.ask(FacetValues("session"))), settled)

    def shares(self, names: Sequence[Name], snapshot: Snapshot) -> dict[Name, Share]:
        """Each names only sessions that its host has, by the shorter of the two lists that would do."""
        held = {name: self._sessions(name) for name in names}
        seen, doubled = set[str](), set[str]()
        for sessions in held.values():
            doubled |= seen & sessions
            seen |= sessions
        speakers = speakers_of(snapshot)
        owners = {each: speaker([name for name in names if each in held[name]], each, speakers) for each in doubled}
        shares = {}
        for name, sessions in held.items():
            others = {each for each in sessions & doubled if owners[each] != name}
            only = 2 * len(others) > len(sessions)
            shares[name] = Share(tuple(sorted(sessions - others if only else others)), only)
        return shares

    def _sessions(self, name: Name) -> frozenset[str]:
        """With those that may have had their first refusal since it was asked."""
        member, asked, sessions, _ = self._held[name]
        if member.snapshot.time <= asked:
            return sessions
        return sessions.union(each.id for each in member.snapshot.sessions if each.last_activity > asked - _MARGIN)
