"""What is kept of a thread's latest turn."""

from msgspec import Struct

from gatewatch.detect.retry import Said
from gatewatch.events import ToolCall
from gatewatch.masking import mask_start, shorten
from gatewatch.model.session import Ending


class TurnState(Struct):
    started: float = 0.0
    tokens_at_start: int = 0
    failures: int = 0
    rejections: int = 0
    """Those of the failures that are a person's own decisions."""
    first_failure: float = 0.0
    failure_texts: list[str] = []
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
        text = shorten(text, 300)
        self.failure_texts = [*self.failure_texts[-2:], f"{call.tool}: {text}" if call else text]

    def end(self, time: float, ending: Ending, text: str = "") -> None:
        self.ending, self.ended, self.ending_text = ending, time, mask_start(text, 1000) if text else ""
        self.halted_at, self.halted_by, self.halted_at_stop = "", None, False
