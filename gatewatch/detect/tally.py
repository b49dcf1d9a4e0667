"""What a transcript says about one gate."""

from functools import lru_cache

from msgspec import Struct

from gatewatch.events import Effect
from gatewatch.masking import mask, shorten
from gatewatch.text import normalise, without_own_words

_KEPT_TIMES = 64
_KEPT_TEXT = 2000


@lru_cache(maxsize=256)
def _masked_name(hook: str) -> str:
    return mask(hook)


def gate_key(event: str, hook: str | None, message: str) -> str:
    """Unnamed gates are told apart by their reason."""
    return f"{event} {_masked_name(hook)}" if hook else f"{event} ? {normalise(mask(without_own_words(message)))}"


class Tally(Struct, omit_defaults=True):
    event: str
    hook: str | None
    blocks: int = 0
    streak: int = 0
    max_streak: int = 0
    recent: list[tuple[float, int]] = []
    """Time and reply number of the streak's latest blocks."""
    tries: int = 0
    tools: list[str] = []
    since: float = 0.0
    tokens_at_start: int = 0
    message: str = ""
    deny_is_crash: bool = False
    last_block: float = 0.0
    block_turn: int = -1
    last_pass: float = 0.0
    streak_ended: float = 0.0
    crashes: int = 0
    crash_streak: int = 0
    crash_tools: list[str] = []
    crash_since: float = 0.0
    last_crash: float = 0.0
    crash_turn: int = -1
    crash_message: str = ""
    calls: list[str] = []
    """The calls of the current reply that it blocked or crashed on."""
    last_call: str = ""
    """The call of its latest block."""
    effect: Effect = ""
    """That of its latest block."""
    missing: str = ""
    """What it cannot be started without. While that is set, it fails at each call and nothing records it."""
    last_missed: float = 0.0
    """The latest such call."""
    varied: bool = False
    """The streak's refusals do not all start with the same line."""
    only_failed: bool = False
    """A block was laid to its hook only because that failed just then."""

    def block(self, time: float, message: str, tool: str, reply: int, turn: int, tokens: int, crashed: bool) -> None:
        if not self.streak:
            self.since, self.tokens_at_start, self.tools, self.recent, self.tries = time, tokens, [], [], 0
        self.varied = bool(self.streak) and (self.varied or not message.startswith(self.message[:200].split("\n")[0]))
        self.blocks += 1
        self.streak += 1
        self.max_streak = max(self.max_streak, self.streak)
        self.tries += not self.recent or self.recent[-1][1] != reply
        self.recent = [*self.recent[1 - _KEPT_TIMES :], (time, reply)]
        if tool and tool not in self.tools:
            self.tools.append(tool)
        self.message, self.deny_is_crash = shorten(message, _KEPT_TEXT), crashed
        self.last_block, self.block_turn = time, turn
        self.crashes += crashed
        self.crash_streak, self.missing = 0, ""

    def crash(self, time: float, message: str, tool: str, turn: int) -> None:
        if not self.crash_streak:
            self.crash_since, self.crash_tools = time, []
        self.crashes += 1
        self.crash_streak += 1
        if tool and tool not in self.crash_tools:
            self.crash_tools.append(tool)
        self.last_crash, self.crash_turn, self.crash_message = time, turn, shorten(message, _KEPT_TEXT)

    def let_through(self, time: float, crashed: bool) -> None:
        """A crash ends a streak too, since the gate no longer holds, but it is no pass."""
        if self.streak:
            self.streak, self.recent, self.streak_ended = 0, [], time
            self.last_pass = self.last_pass if crashed else time
        if not crashed:
            self._drew_no_crash(time)

    def _drew_no_crash(self, time: float) -> None:
        if self.missing:
            self.crashes, self.crash_streak, self.last_missed = self.crashes + 1, self.crash_streak + 1, time
        else:
            self.crash_streak = 0

    def tool_ran(self, time: float, tool: str, call: str) -> None:
        """Another tool's call says nothing about this gate."""
        crashed = call in self.calls
        if tool in self.tools and self.streak:
            self.let_through(time, crashed)
        elif not crashed and tool in self.crash_tools:
            self._drew_no_crash(time)

    def mask_text(self) -> None:
        self.message, self.crash_message = mask(self.message), self.crash_message and mask(self.crash_message)
        self.missing = self.missing and mask(self.missing)
