"""What a hook log says about one hook in one thread."""

from msgspec import Struct

from gatewatch.events import HookRun
from gatewatch.masking import mask_start

BLOCKS_ONLY = "heard blocks"
"""The name of a log that has gaps, no passes and no tools. It gives each block's reason as the transcript does."""
_MOST_RUNNING = 32
_KEPT_TEXT = 2000
_KEPT_ANSWERS = 24


class Answer(Struct, array_like=True, gc=False):
    time: float
    tool: str
    call: str
    blocked: bool


class LogTally(Struct, omit_defaults=True):
    source: str
    subagent: str | None
    event: str
    hook: str
    plugin_root: str = ""
    first_call: float = 0.0
    passes: int = 0
    passed: dict[str, float] = {}
    """The latest pass, by tool; the key is empty where there is none."""
    bypassed: dict[str, float] = {}
    streak: int = 0
    max_streak: int = 0
    message: str = ""
    crashes: int = 0
    crash_streak: int = 0
    crash_since: float = 0.0
    last_crash: float = 0.0
    crash_message: str = ""
    last_answer: float = 0.0
    """When it last ran without crashing."""
    timed: int = 0
    seconds: float = 0.0
    max_seconds: float = 0.0
    running: dict[int, float] = {}
    """Start times by pid."""
    before_pass: tuple[str, float, int] | None = None
    """Tool, earlier pass and streak, in case the log takes its latest pass back."""
    answers: list[Answer] = []
    """Its latest passes, bypasses and blocks."""
    ended: float = 0.0
    """When the shim last ended the turn in its place."""

    @property
    def latest(self) -> float:
        """The time of the last line that it has counted."""
        return max(self.first_call, self.last_answer, self.last_crash, *self.bypassed.values(), *self.running.values())

    def is_plausible(self) -> bool:
        """A stored tally can be well typed and still hold what no clock or process table takes."""
        counts = (self.passes, self.streak, self.max_streak, self.crashes, self.crash_streak, self.timed, *self.running)
        times = (
            self.first_call, self.crash_since, self.last_crash, self.last_answer, self.seconds, self.max_seconds,
            self.ended, *self.passed.values(), *self.bypassed.values(), *self.running.values(),
            *(answer.time for answer in self.answers),
        )  # fmt: skip
        return all(0 <= count < 2**31 for count in counts) and all(0 <= time < 1e11 for time in times)

    def add(self, run: HookRun) -> None:
        self.first_call = self.first_call or run.time
        if run.verdict == "started":
            self.running[run.pid or 0] = run.time
            if len(self.running) > _MOST_RUNNING:
                del self.running[next(iter(self.running))]
            return
        self.running.pop(run.pid or 0, None)
        if run.corrects and self.before_pass:
            run.tool, self.passed[self.before_pass[0]], self.streak = self.before_pass
            self.passes -= 1
            del self.answers[-1:]
        self.before_pass = None
        if run.verdict in ("pass", "bypassed", "block"):
            answer = Answer(run.time, run.tool, run.call, run.verdict == "block")
            self.answers = [*self.answers[1 - _KEPT_ANSWERS :], answer]
        if run.seconds is not None and 0 <= run.seconds < 1e7 and run.verdict not in ("bypassed", "ended"):
            self.timed += 1
            self.seconds += run.seconds
            self.max_seconds = max(self.max_seconds, run.seconds)
        if run.verdict in ("crash", "timeout"):
            self.crash_since = self.crash_since if self.crash_streak else run.time
            self.crashes += 1
            self.crash_streak += 1
            self.last_crash = run.time
            plainly = "timed out" if run.verdict == "timeout" else "crashed"
            self.crash_message = mask_start(run.message, _KEPT_TEXT) or plainly
        elif run.verdict == "asked":
            self.crash_streak, self.last_answer = 0, run.time
        elif run.verdict == "ended":
            self.ended = run.time
        elif run.verdict == "bypassed":
            self.bypassed[run.tool], self.streak = run.time, 0
        elif run.verdict == "pass":
            self.before_pass = (run.tool, self.passed.get(run.tool, 0.0), self.streak)
            self.passes += 1
            self.passed[run.tool], self.streak, self.crash_streak, self.last_answer = run.time, 0, 0, run.time
        elif run.verdict == "block":
            self.streak += 1
            self.max_streak = max(self.max_streak, self.streak)
            self.message, self.crash_streak, self.last_answer = mask_start(run.message, _KEPT_TEXT), 0, run.time


class LoggedBlock(Struct):
    """A block in a hook log, and the transcript's gate that it turned out to be."""

    id: str
    source: str
    time: float
    subagent: str | None
    event: str
    hook: str
    tool: str
    call: str
    message: str
    refusal: str | None = None
    """The refusal that stands for it: a transcript's, another log's, or its own."""
    gate: str | None = None


class LogFacts(Struct):
    """All that the hook logs add to one session."""

    tallies: list[LogTally] = []
    names: dict[tuple[str | None, str], list[tuple[str, str]]] = {}
    """Log and hook name, latest last, by subagent and the transcript's gate key."""
    extra_blocks: list[LoggedBlock] = []
    """Blocks that no transcript has."""
