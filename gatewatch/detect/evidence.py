"""What is known of one gate."""

from gatewatch.detect.log_tally import LoggedBlock, LogTally
from gatewatch.detect.tally import Tally
from gatewatch.detect.tracker import Tracker
from gatewatch.events import Effect
from gatewatch.hook_events import Holds, holds
from gatewatch.model.gate import Gate
from gatewatch.model.trial import Settled


class Evidence:
    """One gate, and the records that are about it."""

    def __init__(self, gate: Gate, thread: Tracker) -> None:
        self.gate, self.thread = gate, thread
        self.tallies: dict[str, Tally] = {}
        self.logs: list[LogTally] = []
        self.extra_blocks: list[LoggedBlock] = []
        self.blocked_this_turn = False
        self.crashed_this_turn = False
        self.deny_is_crash = False
        self.crash_since = 0.0
        self.cannot_start = False
        """The client recorded that once, so the rest of its crash streak is inferred."""
        self.trial: Settled | None = None

    @property
    def effect(self) -> Effect:
        """That of its latest block."""
        latest = max(self.tallies.values(), key=lambda tally: tally.last_block, default=None)
        return latest.effect if latest else ""

    @property
    def holds(self) -> Holds | None:
        """As its event does, unless it was last seen to send the agent back to work."""
        return "stop" if self.effect in ("stop", "wake") else holds(self.gate.event)
