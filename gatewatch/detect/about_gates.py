"""What every finding about a gate has."""

from gatewatch.detect.diagnosis import Diagnosed
from gatewatch.model.finding import Finding
from gatewatch.model.gate import Gate
from gatewatch.text import one_line


def finding_about(
    kind: str, gates: list[Gate], summary: str, explanation: str, diagnosed: Diagnosed | None = None
) -> Finding:
    """Its action depends on what can be done to the session, so `advice` gives it."""
    finding = Finding.of(kind, summary, explanation)
    finding.evidence = [f"{gate.label}: {one_line(gate.message, 300)}" for gate in gates[:5] if gate.message]
    finding.gates = [gate.key for gate in gates]
    for first in gates[:1]:
        where = first.tools[-1] if first.event == "PreToolUse" and first.tools else first.event
        finding.subject = f"{where} {first.label}"
    if diagnosed:
        finding.diagnosis, finding.harmful = diagnosed.diagnosis, diagnosed.harmful
        finding.explanation = f"{diagnosed.explanation} {explanation}".strip()
        finding.evidence += diagnosed.grounds
    return finding
