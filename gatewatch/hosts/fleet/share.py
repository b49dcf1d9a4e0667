"""What one host adds to the fleet's gates and incidents: only what rests on the sessions that it speaks for."""

from collections.abc import Collection, Iterator
from operator import is_
from typing import Generic, NamedTuple, TypeVar

from msgspec.structs import replace

from gatewatch.detect.incidents import find_incidents, summarise_gates
from gatewatch.hosts.fleet.gate_identity import portable_key
from gatewatch.hosts.fleet.members import Name
from gatewatch.hosts.wire.arrival import addressed
from gatewatch.model.gate import Gate
from gatewatch.model.session import Session
from gatewatch.model.snapshot import GateSummary, Incident, Snapshot
from gatewatch.model.supervisors import Supervisor
from gatewatch.supervisors.incidents import fold_in

Row = TypeVar("Row", GateSummary, Incident)


class Part(NamedTuple, Generic[Row]):
    """One host's row. Those of several hosts with the same `portable` key become one."""

    host: Name
    row: Row
    portable: str
    label: str = ""
    hook_label: str = ""
    live: bool = True
    stale: bool = False
    timed_calls: int = 0
    """The weight of a gate's mean time."""


def same_objects(these: Collection[object], those: Collection[object]) -> bool:
    return len(these) == len(those) and all(map(is_, these, those))


class Share:
    def __init__(
        self, host: Name, snapshot: Snapshot, lost: Collection[str], stale: bool, before: "Share | None"
    ) -> None:
        """`lost` are its sessions that another host speaks for. What has not changed is taken from `before`."""
        self.snapshot, self.lost, self._host, self._stale = snapshot, lost, host, stale
        self._own = own = {session.id: session for session in snapshot.sessions if session.id not in lost}
        named = {each.name: each for each in snapshot.supervisors}
        self.supervisors = [_over(each, own) for each in named.values()]
        drafts = ((it, tuple(key for key in it.sessions if key in own)) for it in snapshot.suggestions)
        self.suggestions = [replace(it, sessions=kept) for it, kept in drafts if kept or not it.sessions]
        # This machine's snoozes outlast their sessions' rows.
        self.snoozed = {k: v for k, v in snapshot.snoozed.items() if k in own or (host is None and k not in lost)}
        self.dismissed = [key for key in snapshot.dismissed if key in own]
        same_gates = before and before.snapshot.gates is snapshot.gates and before._own.keys() == own.keys()
        self.gates: list[Part[GateSummary]] = before.gates if before and same_gates else list(self._gates())
        incidents = list(self._incidents())
        self.incidents: list[Part[Incident]] = (
            before.incidents if before and before.incidents == incidents else incidents
        )

    def _met(self, pairs: list[tuple[str, str]]) -> list[tuple[Session, Gate]]:
        return [
            (session, gate) for key, name in pairs if (session := self._own.get(key)) and (gate := session.gate(name))
        ]

    def _gates(self) -> Iterator[Part[GateSummary]]:
        rows = [(row, self._met(row.members)) for row in self.snapshot.gates]
        if not all(met and len(met) == len(row.members) for row, met in rows):
            rows = [(row, self._met(row.members)) for row in summarise_gates(self._own.values())]
        for row, met in rows:
            (session, gate), timed = met[0], (each for _, each in met if each.mean_seconds is not None)
            calls = sum(max(1, (each.passes or 0) + each.blocks) for each in timed)
            yield Part(self._host, row, portable_key(gate, session), row.label, gate.hook_label, timed_calls=calls)

    def _incidents(self) -> Iterator[Part[Incident]]:
        """They are found again here. A far host's own could name anything, and tell the time by its clock."""
        sessions = list(self._own.values())
        found = Snapshot(0, sessions, incidents=find_incidents(sessions))
        for supervisor in self.supervisors:
            fold_in(found, supervisor)
        for incident in found.incidents:
            if host := self._host:
                incident = replace(incident, command=addressed(incident.command, host))
                if incident.supervisor:
                    incident = replace(incident, key=f"host:{host} {incident.key}", host=host)
            live = bool(incident.supervisor) or any(self._own[key].alive for key in incident.sessions)
            part = Part(host, incident, incident.key, live=live, stale=self._stale)
            if not incident.supervisor and (met := self._met(incident.gates)):
                (session, gate), cause = met[0], incident.key.partition(" ")[0]
                label = gate.label if all(each.label == gate.label for _, each in met) else gate.hook_label
                portable = f"{cause} {portable_key(gate, session)}"
                part = part._replace(portable=portable, label=label, hook_label=gate.hook_label)
            yield part


def _over(supervisor: Supervisor, own: dict[str, Session]) -> Supervisor:
    """With no word of another host's sessions."""
    rows = [
        replace(row, gates=tuple(key for key in row.gates if own[row.session].gate(key)))
        for row in supervisor.sessions
        if row.session in own
    ]
    blocked, gave_up = ([key for key in keys if key in own] for keys in (supervisor.blocked, supervisor.gave_up))
    return replace(supervisor, sessions=rows, blocked=blocked, gave_up=gave_up)
