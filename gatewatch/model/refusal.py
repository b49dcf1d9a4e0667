"""Refusals, and the episodes that group them, as the history keeps them."""

from typing import Literal

from msgspec import Struct

from gatewatch.events import RefusalKind

Outcome = Literal[
    "open", "gave-up", "alternative", "got-through", "passed", "bypassed",
    "overridden", "interrupted", "cut-off", "ran",
]  # fmt: skip
END_OF_TURN = "end of turn"
"""The target of blocked stops."""


class Names(Struct, frozen=True):
    """What a refusal's gate and session were called. Each is empty where that is not known."""

    label: str = ""
    hook_label: str = ""
    """Less the rule."""
    task: str = ""
    branch: str = ""
    shared_project: str = ""
    """The project's folder in the main checkout, which its worktrees share."""


class Refusal(Struct):
    id: str
    time: float
    session: str
    agent: str
    project: str
    kind: RefusalKind
    message: str
    subagent: str | None = None
    event: str | None = None
    hook: str | None = None
    attribution: str = "unknown"
    gate: str = ""
    """For the kind `hook`: the event, with the hook's name or else its normalised reason."""
    tool: str | None = None
    input: str = ""
    call: str = ""
    born: float = 0.0
    """When its file was begun. A fork repeats refusals; the older file owns them."""
    from_log: bool = False
    """Seen in a hook log alone."""
    command: str = ""
    """The hook's command, where the client calls it by a status message or a run id."""
    episode: str = ""
    attempt: int = 1
    """Its place in the episode."""
    tokens: int = 0
    """What it cost. No token or second is charged to two refusals."""
    seconds: float = 0.0
    reaction: str = ""
    """What the agent said and did next, a step a line."""
    followed_by: str = ""
    """The refusal that came after those steps. Its call is not copied here, so that purging it leaves no trace."""
    names: Names = Names()
    """It is no column: the history adds it to the rows that it reads."""
    host: str | None = None
    """None for this machine."""

    def __post_init__(self) -> None:
        self.from_log = bool(self.from_log)  # SQLite gives a number.

    @property
    def shared_project(self) -> str:
        return self.names.shared_project or self.project

    @property
    def hook_command(self) -> str | None:
        return self.command or self.hook


class Episode(Struct):
    """The tries at one intent, in one turn of one thread."""

    id: str
    """That of its first refusal."""
    session: str
    born: float
    target: str
    started: float
    ended: float
    attempts: int = 0
    spellings: int = 0
    messages: int = 0
    probes: int = 0
    outcome: Outcome = "open"
    settled: bool = False
    """Otherwise `outcome` holds only if nothing more is written."""
    ending: str = ""
    """The call that ended it, if one did."""
    ending_call: str = ""

    def __post_init__(self) -> None:
        self.settled = bool(self.settled)


class RefusalCost(Struct):
    """What a refusal has cost so far, and what the agent did next."""

    refusal: str
    session: str
    tokens: int = 0
    seconds: float = 0.0
    reaction: str = ""
    followed_by: str = ""


class Naming(Struct):
    refusal: str
    hook: str
    gate: str


class HistoryRows(Struct):
    """Rows that are new or changed. Of two entries with one id, the later holds."""

    refusals: list[Refusal] = []
    episodes: list[Episode] = []
    costs: list[RefusalCost] = []
    namings: list[Naming] = []

    def __bool__(self) -> bool:
        return bool(self.refusals or self.episodes or self.costs or self.namings)

    def extend(self, other: "HistoryRows") -> None:
        self.refusals += other.refusals
        self.episodes += other.episodes
        self.costs += other.costs
        self.namings += other.namings


class Ladder(Struct):
    target: str
    tries: int
    spellings: list[str]
    since: float
    tokens_at_start: int
    gates: list[str]
    last_reply: int = 0
    last_try: float = 0.0
