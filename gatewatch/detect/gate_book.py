"""One thread's gates: their blocks, and the passes that the client leaves unrecorded."""

from msgspec import Struct

from gatewatch.detect.tally import Tally, gate_key
from gatewatch.events import BEFORE_THE_TOOL, STOP_EVENTS, HookCrashed, Refused
from gatewatch.masking import mask

_MOST_UNNAMED = 200
_KEPT_STOPS = 50


class BlockedStop(Struct, array_like=True):
    time: float
    tokens: int
    gates: list[str]


class Position(Struct, gc=False):
    """Where the thread stands."""

    turn: int = 0
    reply: int = 0
    tokens: int = 0


class GateBook(Struct):
    tallies: dict[str, Tally] = {}
    open: list[str] = []
    """The gates with a streak of blocks or crashes, which are all that a pass can change."""
    stop_blocks: list[Refused] = []
    """The current stop's. They wait, since a later record may name their hooks."""
    stop_crashes: list[str] = []
    ran: list[tuple[float, str, str, bool]] = []
    """Time, tool, call and failure of the current reply's results. A hook that runs after them reports later."""
    storm: list[BlockedStop] = []
    """The latest stops that were blocked in a row."""
    storm_length: int = 0
    storm_start: tuple[float, int] = (0.0, 0)
    storm_turn: int = -1
    unmasked: set[str] = set()

    def block(self, refused: Refused, tool: str, at: Position) -> str:
        key, tally = self._tally(refused.event or "", refused.hook, refused.message)
        tally.block(refused.time, refused.message, tool, at.reply, at.turn, at.tokens, refused.crashed)
        tally.last_call = refused.call
        if refused.call:
            tally.calls.append(refused.call)
        return key

    def crash(self, crashed: HookCrashed, tool: str, at: Position) -> None:
        key, tally = self._tally(crashed.event, crashed.hook, crashed.message)
        tally.crash(crashed.time, crashed.message, tool, at.turn)
        if crashed.event in STOP_EVENTS:
            self.stop_crashes.append(key)
        else:
            tally.calls.append(crashed.call)

    def tool_ran(self, time: float, tool: str, call: str, failed: bool) -> None:
        for key in self.open:
            tally = self.tallies[key]
            if tally.event in BEFORE_THE_TOOL:
                # A headless run's output ties no crash to its call.
                tally.tool_ran(time, tool, "" if "" in tally.calls else call)
        self.ran.append((time, tool, call, failed))

    def prompt_accepted(self, time: float, ended_turn: int) -> None:
        for key in self.open:
            if (tally := self.tallies[key]).event == "UserPromptSubmit":
                # A crash is written after its prompt, so only the turn that has ended can be judged.
                tally.let_through(time, crashed=not tally.streak and tally.crash_turn == ended_turn)

    def close_reply(self) -> None:
        """By now every hook that follows a tool has reported."""
        for key in self.open:
            tally = self.tallies[key]
            if tally.event in ("PostToolUse", "PostToolUseFailure"):
                self._settle_after_tools(tally)
            tally.calls = []
        self.open = [key for key in self.open if self.tallies[key].streak or self.tallies[key].crash_streak]
        self.ran = []

    def _settle_after_tools(self, tally: Tally) -> None:
        on_failure = tally.event == "PostToolUseFailure"
        ran = [(time, tool, call) for time, tool, call, failed in self.ran if failed == on_failure]
        if "" not in tally.calls and ran:
            latest_met = max((index for index, (_, _, call) in enumerate(ran) if call in tally.calls), default=-1)
            for time, tool, call in ran[latest_met + 1 :]:
                tally.tool_ran(time, tool, call)

    def close_stop(self, time: float, at: Position, others_passed: bool) -> None:
        """Count the stop's blocks. Gates that are silent have passed, unless the turn was cut short."""
        blockers = list(dict.fromkeys([self.block(refused, "", at) for refused in self.stop_blocks]))
        if others_passed:
            for key in self.open:
                if key not in blockers and (tally := self.tallies[key]).event in STOP_EVENTS:
                    tally.let_through(time, crashed=key in self.stop_crashes)
        if blockers:
            first = self.stop_blocks[0].time
            if not self.storm_length:
                self.storm_start = (first, at.tokens)
            self.storm = [*self.storm[1 - _KEPT_STOPS :], BlockedStop(first, at.tokens, blockers)]
            self.storm_length += 1
            self.storm_turn = at.turn
        elif others_passed:
            self.storm, self.storm_length = [], 0
        self.stop_blocks, self.stop_crashes = [], []

    def mask_text(self) -> None:
        for key in self.unmasked:
            self.tallies[key].mask_text()
        self.unmasked = set()
        for refused in self.stop_blocks:
            refused.message, refused.hook = mask(refused.message), refused.hook and mask(refused.hook)

    def _tally(self, event: str, hook: str | None, message: str) -> tuple[str, Tally]:
        key = gate_key(event, hook, message)
        if key not in self.tallies and hook is None and len(self.tallies) >= _MOST_UNNAMED:
            key = f"{event} ? (other reasons)"
        if key not in self.tallies:
            self.tallies[key] = Tally(event, hook and mask(hook))
        self.unmasked.add(key)
        if key not in self.open:
            self.open.append(key)
        return key, self.tallies[key]
