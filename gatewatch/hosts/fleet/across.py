"""Gates and incidents across hosts."""

from gatewatch.hosts.fleet.members import Name
from gatewatch.model.hosts import HostState
from gatewatch.model.session import Session
from gatewatch.model.snapshot import GateSummary, Incident, Snapshot


def gates_across(snapshots: dict[Name, Snapshot], sessions: dict[str, Session]) -> list[GateSummary]:
    return [gate for snapshot in snapshots.values() for gate in snapshot.gates]


def incidents_across(
    snapshots: dict[Name, Snapshot], sessions: dict[str, Session], hosts: list[HostState]
) -> list[Incident]:
    return [incident for snapshot in snapshots.values() for incident in snapshot.incidents]
