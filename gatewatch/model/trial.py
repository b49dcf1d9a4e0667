"""What `test-gate` saw, and what of it is kept."""

from typing import Literal

from msgspec import Struct

from gatewatch.model.finding import Diagnosis
from gatewatch.model.gate import Gate
from gatewatch.model.session import Session

Verdict = Literal["pass", "block", "ask", "crash", "timeout", "unmatched"]
"""`unmatched`: the hook's matcher or `if` no longer fits the call, so it was not run."""


class Run(Struct, frozen=True):
    """One hook on one call. Its texts are masked and cleaned."""

    hook: str
    command: str
    source: str
    call: Literal["refused", "passed"]
    input: str
    verdict: Verdict
    blocks: bool
    """A crash can block too."""
    effect: str
    """What the client would do, in words."""
    seconds: float = 0.0
    exit_status: int | None = None
    reason: str = ""
    stdout: str = ""
    stderr: str = ""

    @property
    def heading(self) -> str:
        return "Refused before" if self.call == "refused" else "Passed before"

    @property
    def figures(self) -> list[str]:
        took = f"{self.seconds * 1000:.0f} ms" if self.seconds < 1 else f"{self.seconds:.1f} s"
        return [f"exit {self.exit_status}"] * (self.exit_status is not None) + [took] * (self.verdict != "unmatched")

    @property
    def outputs(self) -> list[tuple[str, str]]:
        """Each with its name. A reason that is all of stderr is given once."""
        texts = {"reason": self.reason, "stdout": self.stdout, "stderr": self.stderr * (self.stderr != self.reason)}
        return [(name, text) for name, text in texts.items() if text]


class Trial(Struct, frozen=True):
    """`test-gate --json` prints it. Scripts depend on these keys."""

    session: str
    gate: str
    event: str
    subagent: str | None
    passes: bool
    """The client would now let the refused call through."""
    diagnosis: Diagnosis | None
    found: str | None
    """The hook that gave a refusal which nothing had named."""
    conclusion: str
    notes: list[str]
    runs: list[Run]


class Settled(Struct):
    """What a test showed of one gate."""

    event: str
    subagent: str | None
    words: str
    """A digest of the refusal, as `hook` is of the hook. That is empty if the hook is still not known."""
    hook: str
    last_block: float
    call: str = ""
    files: dict[str, str] = {}
    """The hook's files, with their stamps."""
    source: str = ""
    found: bool = False
    passes: bool = False
    diagnosis: Diagnosis | None = None
    explanation: str = ""
    evidence: list[str] = []
    edited: bool = False
    """One of `files` has changed since. It is never stored as true."""


def gates_to_test(session: Session) -> list[Gate]:
    """Those that hold it, or else those behind a finding, or else the one that refused last."""
    troubling = dict.fromkeys(key for finding in session.findings for key in finding.gates)
    met = sorted((gate for gate in session.gates if gate.blocks or gate.crashes), key=lambda gate: gate.last_block)
    by_key = {gate.key: gate for gate in reversed(session.gates)}
    return session.holding_gates or [by_key[key] for key in troubling if key in by_key] or met[-1:]


def same_gate(session: Session, before: Gate) -> Gate | None:
    """A gate gets another key when a test names its hook, or when its command is edited."""
    alike = (
        gate
        for gate in session.gates
        if (gate.event, gate.subagent) == (before.event, before.subagent) and (gate.blocks or gate.crashes)
        if gate.key == before.key or (gate.message == before.message and gate.last_block >= before.last_block)
    )
    return min(alike, key=lambda gate: (gate.key != before.key, gate.hook != before.hook), default=None)
