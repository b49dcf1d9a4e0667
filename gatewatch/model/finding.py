"""Something that is wrong with a session, and how bad each kind is."""

from typing import Literal, get_args

from msgspec import Struct

Severity = Literal["stuck", "attention", "hint"]
Diagnosis = Literal["broken", "guarding"]

SEVERITY: dict[str, Severity] = {
    "stop-storm": "stuck",
    "lockout": "stuck",
    "refusal-ladder": "stuck",
    "dead-end": "stuck",
    "gate-evaded": "attention",
    "cap-hit": "attention",
    "broken-hook": "attention",
    "refusal-loop": "attention",
    "halted": "attention",
    "hook-recursion": "attention",
    "api-error": "attention",
    "waiting": "attention",
    "stalled": "attention",
    "failure-pileup": "hint",
    "retry-narration": "hint",
}
"""Every kind of finding, worst first."""
KIND_RANK = {kind: rank for rank, kind in enumerate(SEVERITY)}
SEVERITY_RANK = {severity: rank for rank, severity in enumerate(get_args(Severity))}


class Finding(Struct):
    kind: str
    severity: Severity
    summary: str
    """One line."""
    explanation: str
    action: str
    """What to do next, in words."""
    command: str = ""
    """The command line that does it, if one does."""
    evidence: list[str] = []
    since: float = 0.0
    tokens: int = 0
    count: int = 0
    """What was held against the threshold: blocked stops, tries, crashes, failures or the score."""
    gates: list[str] = []
    """Keys of the gates behind it, worst first."""
    subject: str = ""
    """A few words for a table's GATE column."""
    subagent: str | None = None
    diagnosis: Diagnosis | None = None
    """Of its first gate. The grounds are in `evidence`."""
    harmful: bool = False
    """Every call that it is about destroys something or touches secrets."""

    @classmethod
    def of(cls, kind: str, summary: str, explanation: str, action: str = "", since: float = 0.0) -> "Finding":
        return cls(kind, SEVERITY[kind], summary, explanation, action, since=since)
