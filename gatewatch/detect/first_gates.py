"""Finds the gate of each of many findings, without a search of the session's gates for each."""

from collections.abc import Iterable, Iterator

from gatewatch.model.finding import Finding
from gatewatch.model.gate import Gate
from gatewatch.model.session import Session


def with_first_gates(session: Session, findings: Iterable[Finding]) -> Iterator[tuple[Finding, Gate | None]]:
    by_key: dict[str, Gate] = {}
    for finding in findings:
        if finding.gates and not by_key:
            by_key = {gate.key: gate for gate in reversed(session.gates)}
        yield finding, by_key.get(finding.gates[0]) if finding.gates else None
