"""One session, with its gates and findings."""

import shlex
from typing import Any, Literal, get_args

from msgspec import Struct, field

from gatewatch.hook_events import holds
from gatewatch.model.places import as_in_main_checkout, repository_name
from gatewatch.model.process import Process
from gatewatch.model.setup import HookDef, Setup
from gatewatch.text import one_line

State = Literal["working", "waiting", "idle", "ended", "died"]
Severity = Literal["stuck", "attention", "hint"]
Diagnosis = Literal["broken", "guarding"]
UncheckedCause = Literal["cap", "operator", "bypass", "crash", "evaded"]
Attribution = Literal["named", "logged", "inferred", "unknown"]
Ending = Literal["done", "cap", "interrupted", "halted", "operator", "api-error", "refused"]
Action = Literal[
    "bypass", "explain", "end-turn", "note", "resume", "attach", "interrupt", "kill", "kill-hook", "install",
    "bypass-call", "test-gate", "edit-hook", "answer", "resume-background",
]  # fmt: skip
Offers = dict[Action, str]
"""For each action, why it cannot be done; empty if it can."""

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
UNCHECKED = {
    "cap": "the client overrode its gates",
    "operator": "the turn was ended through gatewatch",
    "bypass": "a bypass let the stop through",
    "crash": "a hook failed at the stop",
    "evaded": "the agent changed or skipped a gate",
}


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
    blocking: bool = False
    """It holds the agent now. A streak outlasts that, since only a pass of the same tool ends it."""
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
    last_open: float = 0.0
    """When a grant last held it open, whether or not a log saw a call go through. A pass then proves nothing."""
    first_open: float = 0.0
    """When a grant first did, if the audit trail tells."""
    crashes: int = 0
    crash_streak: int = 0
    crash_message: str = ""
    passes: int | None = None
    """Known only from a hook log, as are the three below."""
    mean_seconds: float | None = None
    max_seconds: float | None = None
    running: list[RunningHook] = []
    offers: Offers = {}
    """`bypass`, `bypass-call` (of the refused call alone), `explain`, `test-gate` and `edit-hook`."""
    recipe: str = ""
    """The name of the recipe that knows it."""
    progress: str = ""
    """How far a deliberate loop has got, in a few words such as `round 5 of 500`."""
    remedy: str = ""
    """What its recipe says to do when it holds this session, in whole sentences."""
    own_name: str = ""
    """What its definition calls it, whatever the config and the recipes do."""
    script: str = ""
    """Its script or the start of its command, which it answers to as well."""
    origin: HookDef | None = None
    """In place of a `definition` that can no longer be read: what it was, masked. Only `[[gate]]` blocks go by it."""
    rule: str = ""
    """In a rule engine, the rule behind the latest refusal. `label` includes it."""
    tested: Literal["", "passes", "fails"] = ""
    """What `test-gate` made of its refusal, for as long as that stands."""
    found_by_test: bool = False
    """It is inferred, because its hook alone gave the refusal when the candidates were run."""

    def can(self, action: Action) -> bool:
        return self.offers.get(action) == ""

    @property
    def why_no_block(self) -> str:
        """Why no `[[gate]]` block of the config can be about it, if so."""
        if self.hook or self.recipe:
            return ""
        return "nothing names this hook, so the config cannot; `test-gate` or a hook log may show which it is"

    @property
    def title(self) -> str:
        """`Stop review.sh`, which `--gate` accepts. It has no rule, since a grant opens the whole hook."""
        plugin = self.definition.plugin if self.definition else ""
        return self._titled(self.hook_label, "" if self.label.startswith(plugin.partition("@")[0]) else plugin)

    @property
    def hook_label(self) -> str:
        """`label` without the rule."""
        return "".join(self.label.rsplit(f"/{self.rule}", 1)) if self.rule else self.label

    @property
    def names(self) -> list[str]:
        """All that it is called, or may have been when a grant was given."""
        return list(dict.fromkeys(filter(None, (self.label, self.hook_label, self.own_name, self.script))))

    @property
    def search_text(self) -> str:
        return " ".join([*self.names, self.hook or "", self.recipe, self.definition.plugin if self.definition else ""])

    @property
    def titles(self) -> list[str]:
        plugin = self.definition.plugin if self.definition else ""
        return [self._titled(name, each) for name in self.names for each in dict.fromkeys((plugin, ""))]

    def _titled(self, name: str, plugin: str) -> str:
        subagent = f" in subagent {self.subagent}" if self.subagent else ""
        return f"{self.event} {name}{f' (plugin {plugin})' if plugin else ''}{subagent}"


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
    limit_resets: float = 0.0
    """When the usage limit that ended it is lifted, if the client gave that as a time."""
    awaits_limit: bool = False
    """The running client has said that it carries on by itself then."""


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
    """A turn whose work a gate never passed."""

    time: float
    cause: UncheckedCause

    @property
    def words(self) -> str:
        return UNCHECKED[self.cause]


class Question(Struct):
    """A prompt that waits for a person."""

    id: str
    """Of this one asking. Empty if it is only seen in the transcript, and cannot be answered from outside."""
    kind: Literal["permission", "question", "plan"]
    tool: str
    words: str
    """One line, such as `Run touch first?`."""
    input: dict[str, Any] = {}
    choices: list[str] = []
    notes: list[str] = []
    """What to know before answering, such as the gate that raised it."""
    why_not_allow: str = ""
    """Why it can only be denied from outside. The answer to a question or a plan is an allow."""
    needs_install: bool = False
    """`install --answers` would let the session's next prompt be answered."""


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
    task: str = ""
    """What it was asked to do, in one masked line."""
    repository: str = ""
    """The main checkout's folder, which the worktrees of one repository share."""
    branch: str = ""
    """Empty if it is not known, or HEAD is detached."""
    checkout: str = ""
    """The top of the working tree that holds `project`."""
    name_is_made_up: bool = False
    questions: list[Question] = []
    """The open ones, oldest first."""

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
        gates = [gate for finding in self.findings[:1] for key in finding.gates if (gate := self.gate(key))]
        # A refused prompt, compaction or the like was no try of the agent's.
        not_its_own = bool(gates) and all(holds(gate.event) in ("prompt", "other") for gate in gates)
        return self.blocked and self.left_off and not not_its_own

    @property
    def left_off(self) -> bool:
        """Its turn is over, neither the operator nor the API ended it, and no subagent will wake it."""
        return self.turn.ending not in (None, "operator", "interrupted", "api-error") and not self.awaits_subagent

    @property
    def awaits_subagent(self) -> bool:
        running = (each for each in self.subagents if each.state == "working")
        return self.alive and any(each.last_activity >= self.turn.started for each in running)

    @property
    def silent_pass(self) -> Unchecked | None:
        """Its latest turn looks finished, but a bypass or a failing hook let the stop through."""
        marks = (
            mark for mark in self.unchecked if mark.cause in ("bypass", "crash") and mark.time >= self.turn.started
        )
        return next(marks, None) if self.turn.ending is not None else None

    @property
    def short_id(self) -> str:
        return short_id(self.id)

    @property
    def place(self) -> str:
        """`shop` in any worktree of it, `shop/docs` in a subfolder, and the folder's name outside a repository."""
        folder = self.project.rstrip("/").rpartition("/")[2]
        if not self.repository:
            return folder
        name = repository_name(self.repository)
        return f"{name}/{folder}" if self.checkout and self.project.startswith(self.checkout + "/") else name

    def shared(self, text: str) -> str:
        """With its paths as they are in the main checkout."""
        return as_in_main_checkout(text, self.checkout, self.repository)

    @property
    def chosen_name(self) -> str:
        """The name that a person gave it, if one did."""
        return "" if self.name_is_made_up else self.name

    @property
    def title(self) -> str:
        """`shop · Fix the dates`, or `shop · checkout` if a person named it so."""
        called = self.chosen_name or one_line(self.task, 40).rstrip(".") or self.name or self.short_id
        return f"{self.place} · {called}" if self.place else called

    @property
    def label(self) -> str:
        """`shop · checkout (1f0c9a2e)`."""
        return f"{self.title} ({self.short_id})"

    @property
    def takes_words(self) -> bool:
        """It rests at a prompt that a hook or a pane may reach."""
        if self.state != "idle" or not (process := self.process) or process.headless or process.shared:
            return False
        return self.can("resume") and (self.shim_reaches or bool(process.tmux))

    @property
    def resume_line(self) -> str:
        """What takes it up in a terminal. Empty if no command is known."""
        folder = f"cd {shlex.quote(self.project)} && " if self.project else ""
        return folder + shlex.join(self.resume_command) if self.resume_command else ""

    @property
    def holding_gates(self) -> list[Gate]:
        """The gates behind its `stuck` findings, or else those that have a streak or a loop. Worst first."""
        keys = dict.fromkeys(key for finding in self.findings if finding.severity == "stuck" for key in finding.gates)
        named = [gate for key in keys if (gate := self.gate(key))]
        # In a loop, each other call that passes ends the streak.
        loops = {key for finding in self.findings if finding.kind == "refusal-loop" for key in finding.gates}
        holding = (gate for gate in self.gates if gate.streak or gate.key in loops)
        return named or sorted(holding, key=lambda gate: -gate.streak)

    @property
    def gates_to_set_up(self) -> list[Gate]:
        """Those that hold it, or else those that it has met, or else all."""
        return self.holding_gates or [gate for gate in self.gates if gate.blocks or gate.crashes] or self.gates

    @property
    def why_not_dismiss(self) -> str:
        return f"{self.title} is still running, so it stays listed; a snooze silences its alerts" if self.alive else ""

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
