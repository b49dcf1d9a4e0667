"""A snapshot as the views see it: all of it, or the part of one host."""

from functools import cached_property

from msgspec.structs import replace

from gatewatch.detect.incidents import summarise_gates
from gatewatch.detect.status_word import status_word
from gatewatch.model.hosts import HostState, host_label
from gatewatch.model.session import Session
from gatewatch.model.snapshot import Incident, Snapshot


def state_of(snapshot: Snapshot, host: str | None) -> HostState | None:
    """None for this machine."""
    return next((state for state in snapshot.hosts if state.name == host), None) if host else None


def is_lost(snapshot: Snapshot, host: str | None) -> bool:
    return (state := state_of(snapshot, host)) is not None and not state.reachable


def needs_operator(session: Session) -> bool:
    return session.stuck or session.state == "waiting" or status_word(session).isupper()


def part_of(snapshot: Snapshot, host: str | None) -> Snapshot:
    """What is on that host. An incident that spans hosts keeps its words, and only that host's sessions."""
    sessions = [session for session in snapshot.sessions if session.host == host]
    ids = {session.id for session in sessions}

    def is_here(incident: Incident) -> bool:
        return incident.host == host if incident.supervisor or incident.host else not ids.isdisjoint(incident.sessions)

    return replace(
        snapshot,
        sessions=sessions,
        gates=summarise_gates(sessions),
        incidents=[
            replace(each, gates=[gate for gate in each.gates if gate[0] in ids])
            for each in filter(is_here, snapshot.incidents)
        ],
        supervisors=[each for each in snapshot.supervisors if each.host == host],
        suggestions=[each for each in snapshot.suggestions if each.host == host],
    )


class Scope:
    """One for each snapshot and pick, so that what every redraw and key asks for is worked out once."""

    def __init__(self, whole: Snapshot, only_host: str) -> None:
        self.whole, self.only_host = whole, only_host
        self.hosts = [name for name in whole.host_names if only_host in ("", host_label(name))]
        self.snapshot = part_of(whole, self.hosts[0]) if only_host and self.hosts else whole
        self.unheard = [state for state in whole.hosts if not state.reachable and state.name in self.hosts]
        """The hosts on show of which nothing can be said now."""

    @cached_property
    def sessions(self) -> dict[str, Session]:
        """By id, on every host."""
        return {session.id: session for session in self.whole.sessions}

    @cached_property
    def notable(self) -> dict[str, Session]:
        """Likewise, all but those that have ended with no finding."""
        return {each.id: each for each in self.whole.sessions if each.state != "ended" or each.findings}

    def session(self, key: str) -> Session | None:
        """Quick for those of an incident."""
        return self.notable.get(key) or self.sessions.get(key)

    @cached_property
    def bypassable(self) -> list[Incident]:
        return [incident for incident in self.snapshot.incidents if self.live_gates(incident)]

    def live_gates(self, incident: Incident) -> list[tuple[str, str]]:
        """The gates that a bypass of the incident would open."""
        return [
            (session.id, key)
            for session_id, key in (incident.gates if incident.severity == "stuck" else [])
            if (session := self.notable.get(session_id)) and session.alive
            if (gate := session.gate(key)) and gate.can("bypass")
        ]
