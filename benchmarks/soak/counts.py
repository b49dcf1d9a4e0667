"""Compares the blocks that the hooks counted with those in `status` and in the history."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from benchmarks.soak.gates import SCRIPTS
from gatewatch.model.hosts import host_label
from tests.support.rig import Json


class Gate(NamedTuple):
    host: str
    agent: str
    session: str
    event: str
    script: str


class Counts(NamedTuple):
    hooks: Counter[Gate]
    status: Counter[Gate]
    history: Counter[Gate]

    def problems(self, kinds: Iterable[tuple[str, str]]) -> list[str]:
        """`kinds` has each host and agent that must have met both gates."""
        met = {(gate.host, gate.agent, gate.event) for gate in +self.hooks}
        idle = [
            f"{host} {agent} made no {event} blocks"
            for host, agent in kinds
            for event in SCRIPTS
            if (host, agent, event) not in met
        ]
        return idle + [
            f"{' '.join(gate)}: hook {self.hooks[gate]}, status {self.status[gate]}, history {self.history[gate]}"
            for gate in sorted({*self.hooks, *self.status, *self.history})
            if not self.hooks[gate] == self.status[gate] == self.history[gate]
        ]

    def row(self, host: str, agent: str) -> tuple[object, ...]:
        """The sessions, and then the blocks by each of the three accounts."""
        own = [{gate: count for gate, count in each.items() if gate[:2] == (host, agent)} for each in self]
        return host, agent, len({gate.session for gate in own[0]}), *(sum(each.values()) for each in own)


def in_status(status: Json) -> Counter[Gate]:
    counts: Counter[Gate] = Counter()
    for session in status["sessions"]:
        for gate in session["gates"]:
            counts[_gate(session, session["id"], gate["event"], gate["label"])] += gate["blocks"]
    return counts


def in_history(history: Json) -> Counter[Gate]:
    return Counter(
        _gate(each, each["session"], each["event"] or each["kind"], each["command"] or each["hook"] or "unnamed")
        for each in history["refusals"]
    )


def _gate(place: Json, session: str, event: str, hook: str) -> Gate:
    """A block that is put down to another hook, or to none, keeps that name and so matches no count."""
    script = next((name for name in SCRIPTS.values() if hook.endswith(f"{name}.sh")), hook)
    return Gate(host_label(place["host"]), place["agent"], session, event, script)
