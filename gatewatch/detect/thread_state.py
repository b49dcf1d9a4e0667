"""What is stored about one thread, a session or a subagent. `Tracker` fills it."""

from typing import Literal

from msgspec import Struct, field

from gatewatch import events
from gatewatch.config.detection import RetryConfig
from gatewatch.detect.commands_used import CommandsUsed
from gatewatch.detect.episodes.book import EpisodeBook
from gatewatch.detect.gate_book import GateBook, Position
from gatewatch.detect.task import Task
from gatewatch.detect.tries import TryBook
from gatewatch.detect.turn_state import TurnState
from gatewatch.masking import mask
from gatewatch.model.session import Unchecked
from gatewatch.text import one_line

ACTIVITY_MINUTES = 30
_KEPT = 50
_KEPT_SUBAGENTS = 1000


class ThreadState(Struct):
    session: str
    subagent: str | None
    agent: str
    window_size: int
    project: str = ""
    title: str = ""
    version: str = ""
    default_cap: int | None = None
    closes_turns: bool = False
    born: float = 0.0
    first_time: float = 0.0
    last_time: float = 0.0
    last_reply: float = 0.0
    at: Position = field(default_factory=Position)
    turn: TurnState = field(default_factory=TurnState)
    gates: GateBook = field(default_factory=GateBook)
    episodes: EpisodeBook = field(default_factory=EpisodeBook)
    stop: Literal["no", "maybe", "tried", "blocked"] = "no"
    """Whether the latest reply tries to end the turn, and has been refused that."""
    stop_answered: bool = False
    """All the hooks of a blocked stop have reported."""
    reply_calls_tool: bool = False
    cap_count: int = 0
    cap_honoured: int = 0
    """The longest run of blocked stops that the client went along with."""
    cap_announced: int | None = None
    cut_off: list[tuple[float, int]] = []
    """Earlier turns that ended on a block with no notice, and the cap counter then."""
    unchecked: list[Unchecked] = []
    calls: dict[str, events.ToolCall] = {}
    """Calls that have no result yet."""
    finished_calls: dict[str, events.ToolCall] = {}
    last_run: dict[str, float] = {}
    """When each tool last succeeded."""
    ended_subagents: dict[str, float] = {}
    activity: dict[int, int] = {}
    hosted: bool = False
    caps_wakes: bool = False
    doubtful_prompt: events.Prompt | None = None
    """A hook has been halting prompts, so this one counts as passed only once it gets a reply."""
    tries: TryBook = field(default_factory=TryBook)
    commands: CommandsUsed = field(default_factory=CommandsUsed)
    task: Task = field(default_factory=Task)
    branch: str = ""
    title_is_made_up: bool = False
    cap_outlasts_tools: bool = False
    has_inferred_blocks: bool = False

    def describe(self, thread: events.Thread) -> None:
        self.project = self.project or thread.project
        self.title = one_line(mask(thread.title), 80) if thread.title else self.title
        self.title_is_made_up = thread.title_is_made_up if thread.title else self.title_is_made_up
        self.branch = one_line(thread.branch) if thread.branch else self.branch
        if thread.request and not self.subagent:
            self.task.hear(thread.request)
        self.version = thread.version or self.version
        self.born = self.born or thread.born
        self.hosted = self.hosted or thread.hosted
        self.caps_wakes = self.caps_wakes or thread.caps_wakes
        self.cap_outlasts_tools = self.cap_outlasts_tools or thread.cap_outlasts_tools
        self.closes_turns = self.closes_turns or bool(thread.closes_turns)
        if thread.default_cap is not None:
            self.default_cap = thread.default_cap

    def seal(self, retry: RetryConfig) -> None:
        """Make it fit to be stored: scored, masked and bounded."""
        for said in self.turn.window:
            said.search(retry)
        self.turn.mask_text()
        self.gates.mask_text()
        self.tries.mask_text()
        for call in (*self.calls.values(), *self.finished_calls.values()):
            call.input, call.path = mask(call.input), call.path and mask(call.path)
            call.content, call.branch = call.content and mask(call.content), call.branch and mask(call.branch)
            call.replaced, call.other_paths = call.replaced and mask(call.replaced), tuple(map(mask, call.other_paths))
        first_minute = max(self.activity, default=0) - ACTIVITY_MINUTES
        self.activity = {minute: count for minute, count in self.activity.items() if minute > first_minute}
        del self.cut_off[:-_KEPT], self.unchecked[:-_KEPT]
        if len(self.ended_subagents) > _KEPT_SUBAGENTS:
            self.ended_subagents = dict(list(self.ended_subagents.items())[-_KEPT_SUBAGENTS:])

    def subagent_end(self, subagent: str) -> float:
        """When it was last seen to end, or 0. A teammate is reported by name, which is the start of its id."""
        return self.ended_subagents.get(subagent) or self.ended_subagents.get(subagent.rpartition("-")[0], 0.0)
