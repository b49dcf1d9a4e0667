"""One session, with its gates and findings."""

import shlex
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Literal

from msgspec import Struct, field

from gatewatch.hook_events import holds
from gatewatch.model.finding import Finding
from gatewatch.model.gate import Gate, HookProcess
from gatewatch.model.offers import Action
from gatewatch.model.places import as_in_main_checkout, repository_name
from gatewatch.model.process import Process
from gatewatch.model.setup import Setup
from gatewatch.text import one_line

State = Literal["working", "waiting", "idle", "ended", "died"]
UncheckedCause = Literal["cap", "operator", "bypass", "crash", "evaded"]
Ending = Literal["done", "cap", "interrupted", "halted", "operator", "api-error", "refused"]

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


@lru_cache(1024)
def _place(project: str, repository: str, checkout: str) -> str:
    folder = project.rstrip("/").rpartition("/")[2]
    if not repository:
        return folder
    name = repository_name(repository)
    return f"{name}/{folder}" if checkout and project.startswith(checkout + "/") else name


@lru_cache(1024)
def _title(place: str, chosen_name: str, task: str, otherwise: str) -> str:
    """Remembered, since the reasons of one session's offers ask two dozen times."""
    called = chosen_name or one_line(task, 40).rstrip(".") or otherwise
    return f"{place} · {called}" if place else called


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
    files: Mapping[str, str] = {}
    """Transcript paths by subagent id; the session's own is under the empty key."""
    setup: Setup = field(default_factory=Setup)
    """Read for live and recent sessions only."""
    shim_reaches: bool = False
    """Whether this client runs its hooks through a shell prefix."""
    resume_command: tuple[str, ...] = ()
    format: str = ""
    """The name of its transcripts' format."""
    hook_processes: list[HookProcess] = []
    offers: Mapping[Action, str] = {}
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
    container: str = ""
    """The name of the container that it runs in, as seen from its host."""
    out_of_sight: str = ""
    """Why its process cannot be seen, in a sentence. Its state then rests on its transcript alone."""
    host: str | None = None
    """None for this machine."""
    stale: bool = False
    """Its host does not answer, so this is how it was last seen."""
    inferred: dict[str, str] = {}
    """Under `pid`, `state` or `blocks`: that its client leaves no proof of it, and what it is inferred from."""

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
        gates = self.gates_of(self.findings[0]) if self.findings else []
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
        return _place(self.project, self.repository, self.checkout)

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
        return _title(self.place, self.chosen_name, self.task, self.name or self.short_id)

    @property
    def label(self) -> str:
        """`shop · checkout (1f0c9a2e)`."""
        return f"{self.title} ({self.short_id})"

    @property
    def takes_words(self) -> bool:
        """It rests at a prompt that a hook, a pane or its daemon may reach."""
        if self.state != "idle" or not (process := self.process) or process.headless:
            return False
        in_pane = process.typeable and bool(process.tmux)
        return self.can("resume") and (process.served if process.shared else self.shim_reaches or in_pane)

    @property
    def resume_line(self) -> str:
        """What takes it up in a terminal. Empty if no command is known."""
        folder = f"cd {shlex.quote(self.project)} && " if self.project else ""
        return folder + shlex.join(self.resume_command) if self.resume_command else ""

    @property
    def holding_gates(self) -> list[Gate]:
        """The gates behind its `stuck` findings, or else those that have a streak or a loop. Worst first."""
        keys = dict.fromkeys(key for finding in self.findings if finding.severity == "stuck" for key in finding.gates)
        by_key = {gate.key: gate for gate in reversed(self.gates)} if keys else {}
        named = [by_key[key] for key in keys if key in by_key]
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

    def gates_of(self, finding: Finding) -> list[Gate]:
        return [gate for key in finding.gates if (gate := self.gate(key))]

    def gate(self, key: str) -> Gate | None:
        return next((gate for gate in self.gates if gate.key == key), None)
