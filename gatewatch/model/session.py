"""One session, with its gates and findings."""

import shlex
from typing import Literal, get_args

from msgspec import Struct, field

from gatewatch.model.process import Process
from gatewatch.model.setup import HookDef, Setup

State = Literal["working", "waiting", "idle", "ended", "died"]
Severity = Literal["stuck", "attention", "hint"]
Attribution = Literal["named", "logged", "inferred", "unknown"]
Ending = Literal["done", "cap", "interrupted", "halted", "operator", "api-error", "refused"]
Action = Literal[
    "bypass", "explain", "end-turn", "note", "resume", "attach", "interrupt", "kill", "kill-hook", "install"
]
Offers = dict[Action, str]
"""For each action, why it cannot be done; empty if it can."""

SEVERITY: dict[str, Severity] = {
    "stop-storm": "stuck",
    "lockout": "stuck",
    "refusal-ladder": "stuck",
    "cap-hit": "attention",
    "broken-hook": "attention",
    "api-error": "attention",
    "waiting": "attention",
    "stalled": "attention",
    "failure-pileup": "hint",
    "retry-narration": "hint",
}
"""Every kind of finding, worst first."""
KIND_RANK = {kind: rank for rank, kind in enumerate(SEVERITY)}
SEVERITY_RANK = {severity: rank for rank, severity in enumerate(get_args(Severity))}


def short_id(session: str) -> str:
    """Enough of an id to tell it from others. A version 7 UUID starts with its time, so it needs more."""
    return session[:13] if session[14:15] == "7" else session[:8]


class RunningHook(Struct):
    since: float
    pid: int | None


class HookProcess(Struct):
    """A hook that runs now, by a hook log or by its command line."""

    pid: int
    label: str
    since: float
    why_not_kill: str = ""


class Gate(Struct):
    key: str
    """Unique in its session."""
    event: str
    hook: str | None
    label: str
    attribution: Attribution
    subagent: str | None = None
    definition: HookDef | None = None
    expected: bool = False
    blocks: int = 0
    streak: int = 0
    max_streak: int = 0
    tries: int = 0
    """Replies that the streak spans."""
    tools: list[str] = []
    """The tools that the streak has blocked."""
    message: str = ""
    """The latest refusal."""
    since: float = 0.0
    """The streak's first block."""
    tokens: int = 0
    """Spent since then."""
    last_block: float = 0.0
    last_pass: float = 0.0
    """When the gate itself last passed. A bypass ends a streak but does not move this."""
    last_bypass: float = 0.0
    crashes: int = 0
    crash_streak: int = 0
    crash_message: str = ""
    passes: int | None = None
    """Known only from a hook log, as are the three below."""
    mean_seconds: float | None = None
    max_seconds: float | None = None
    running: list[RunningHook] = []
    offers: Offers = {}
    """`bypass` and `explain`."""

    def can(self, action: Action) -> bool:
        return self.offers.get(action) == ""

    @property
    def title(self) -> str:
        """`Stop review.sh`, which `--gate` accepts."""
        plugin = f" (plugin {self.definition.plugin})" if self.definition and self.definition.plugin else ""
        return f"{self.event} {self.label}{plugin}" + (f" in subagent {self.subagent}" if self.subagent else "")


class Cap(Struct):
    count: int = 0
    limit: int | None = None
    """None where there is no cap."""
    hit: bool = False


class Turn(Struct):
    number: int = 0
    started: float = 0.0
    failures: int = 0
    retry_score: int = 0
    retry_phrases: list[str] = []
    tokens: int = 0
    ending: Ending | None = None
    """None while it runs, or if the process died in it."""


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


class Subagent(Struct):
    id: str
    title: str
    state: State
    cap: Cap
    turn: Turn
    findings: list[Finding]
    last_activity: float
    activity: dict[int, int]


class Unchecked(Struct):
    """A turn that ended with a gate still refusing."""

    time: float
    cause: Literal["cap", "operator"]


class Session(Struct):
    id: str
    agent: str
    project: str
    name: str
    state: State
    config_dir: str = ""
    version: str = ""
    process: Process | None = None
    gates: list[Gate] = []
    """Subagents' gates too."""
    cap: Cap = field(default_factory=Cap)
    turn: Turn = field(default_factory=Turn)
    findings: list[Finding] = []
    """Worst first; subagents' findings too."""
    subagents: list[Subagent] = []
    unchecked: list[Unchecked] = []
    started: float = 0.0
    last_activity: float = 0.0
    tokens: int = 0
    activity: dict[int, int] = {}
    """Replies and refusals by epoch minute, for the last half hour in which it was active."""
    files: dict[str, str] = {}
    """Transcript paths by subagent id; the session's own is under the empty key."""
    setup: Setup = field(default_factory=Setup)
    """Read for live and recent sessions only."""
    shim_reaches: bool = False
    """Whether this client runs its hooks through a shell prefix."""
    resume_command: tuple[str, ...] = ()
    format: str = ""
    """The name of its transcripts' format."""
    hook_processes: list[HookProcess] = []
    offers: Offers = {}
    """`bypass` and `explain` are about the gates that hold it."""

    @property
    def alive(self) -> bool:
        return self.state not in ("ended", "died")

    @property
    def blocked(self) -> bool:
        return bool(self.findings) and self.findings[0].severity == "stuck"

    @property
    def stuck(self) -> bool:
        return self.alive and self.blocked

    @property
    def gave_up(self) -> bool:
        return self.blocked and self.turn.ending not in (None, "operator", "interrupted")

    @property
    def short_id(self) -> str:
        return short_id(self.id)

    @property
    def title(self) -> str:
        """`shop · checkout`."""
        folder = self.project.rstrip("/").rpartition("/")[2]
        return " · ".join(part for part in (folder, self.name or self.short_id) if part)

    @property
    def label(self) -> str:
        """`shop · checkout (1f0c9a2e)`."""
        return f"{self.title} ({self.short_id})"

    @property
    def holding_gates(self) -> list[Gate]:
        """The gates behind its `stuck` findings, or else those that have a streak. Worst first."""
        keys = dict.fromkeys(key for finding in self.findings if finding.severity == "stuck" for key in finding.gates)
        named = [gate for key in keys if (gate := self.gate(key))]
        return named or sorted((gate for gate in self.gates if gate.streak), key=lambda gate: -gate.streak)

    def has_outlived(self, gate: Gate) -> bool:
        """Whether the gate is that of a subagent which has ended."""
        return any(each.id == gate.subagent and each.state in ("ended", "died") for each in self.subagents)

    def can(self, action: Action) -> bool:
        return self.offers.get(action) == ""

    def command(self, action: Action) -> str:
        """The command line for an action that takes only the session; empty if it is not offered."""
        return f"gatewatch {action} {shlex.quote(self.short_id)}" if self.can(action) else ""

    def gate(self, key: str) -> Gate | None:
        return next((gate for gate in self.gates if gate.key == key), None)
