"""What is kept of a thread's latest turn."""

from msgspec import Struct

from gatewatch.detect.retry import Said
from gatewatch.events import ToolCall
from gatewatch.masking import mask, mask_start, shorten
from gatewatch.model.session import Ending

_KEPT_FAILURES = 3


class TurnState(Struct):
    started: float = 0.0
    tokens_at_start: int = 0
    failures: int = 0
    rejections: int = 0
    """Those of the failures that are a person's own decisions."""
    first_failure: float = 0.0
    failure_texts: list[str] = []
    unmasked: list[tuple[str, str]] = []
    """The start and the whole text of the latest failures. Most are gone with their turn before `mask_text`."""
    window: list[Said] = []
    ending: Ending | None = None
    ended: float = 0.0
    ending_text: str = ""
    overridden: float = 0.0
    """When the client said that it overrode its gates, unless a stop has passed since."""
    halted_at: str = ""
    """The event of the hook that ended the turn, unless that was at a stop."""
    halted_by: str | None = None
    halted_at_stop: bool = False
    error_code: str = ""
    limit_resets: float = 0.0
    awaits_limit: bool = False
    wakes: int = 0
    """How often background hooks have woken the agent since its last tool call."""
    slowest_wake: float = 0.0
    """The longest that they took over it, in seconds."""

    def fail(self, time: float, call: ToolCall | None, text: str, by_a_person: bool = False) -> None:
        self.failures += 1
        if by_a_person:
            self.rejections += 1
            return
        self.first_failure = self.first_failure or time
        self.unmasked = [*self.unmasked[1 - _KEPT_FAILURES :], (f"{call.tool}: " if call else "", text)]

    def mask_text(self) -> None:
        if self.unmasked:
            latest = (mask(start + shorten(text, 300)) for start, text in self.unmasked)
            self.failure_texts, self.unmasked = [*self.failure_texts, *latest][-_KEPT_FAILURES:], []

    def end(self, time: float, ending: Ending, text: str = "") -> None:
        self.ending, self.ended, self.ending_text = ending, time, mask_start(text, 1000) if text else ""
        self.halted_at, self.halted_by, self.halted_at_stop = "", None, False
