"""One thread's gates: their blocks, and the passes that the client leaves unrecorded."""

from msgspec import Struct

from gatewatch.detect.tally import Tally, gate_key
from gatewatch.events import STOP_EVENTS, HookCrashed, Passed, Prompt, Refused
from gatewatch.hook_events import holds, is_per_tool
from gatewatch.masking import mask, mask_start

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
    before_prompt: dict[str, tuple[int, list[tuple[float, int]], float, float]] = {}
    """The streaks that the latest prompt ended, in case a hook is yet to halt it."""
    awaited: float = 0.0
    """When a stop passed that a background hook has yet to judge. Its streak and the storm stand meanwhile."""

    def block(self, refused: Refused, tool: str, at: Position) -> str:
        key, tally = self._tally(refused.event or "", refused.hook, refused.message)
        if refused.effect == "halt" and key in self.before_prompt:
            tally.streak, tally.recent, tally.streak_ended, tally.last_pass = self.before_prompt.pop(key)
        tally.block(refused.time, refused.message, tool, at.reply, at.turn, at.tokens, refused.crashed)
        tally.last_call, tally.effect = refused.call, refused.effect
        tally.only_failed |= refused.hook_only_failed
        if refused.call or not is_per_tool(tally.event):
            tally.calls.append(refused.call)
        return key

    def crash(self, crashed: HookCrashed, tool: str, at: Position) -> None:
        key, tally = self._tally(crashed.event, crashed.hook, crashed.message)
        tally.crash(crashed.time, crashed.message, tool, at.turn)
        tally.missing = crashed.missing
        if crashed.event in STOP_EVENTS:
            self.stop_crashes.append(key)
        else:
            tally.calls.append(crashed.call)

    def tool_ran(self, time: float, tool: str, call: str, failed: bool) -> None:
        for key in self.open:
            tally = self.tallies[key]
            if holds(tally.event) == "call" and is_per_tool(tally.event) and tally.effect != "wake":
                # A headless run's output ties no crash to its call.
                tally.tool_ran(time, tool, "" if "" in tally.calls else call)
        self.ran.append((time, tool, call, failed))

    def went_on_to_approval(self, time: float, tool: str) -> None:
        """The call was put to a person, or refused for want of one, so no hook had denied it permission."""
        for tally in self._open_on("PermissionRequest"):
            tally.tool_ran(time, tool, "")

    def passed(self, passed: Passed) -> None:
        for tally in self._open_on(passed.event):
            if passed.hook is None:
                tally.let_through(passed.time, crashed=bool(tally.calls) and tally.last_crash > tally.last_block)
            elif tally.hook == mask(passed.hook):
                tally.missing, tally.crash_streak = "", 0

    def _open_on(self, event: str) -> list[Tally]:
        return [self.tallies[key] for key in self.open if self.tallies[key].event == event]

    def halts_prompts(self) -> bool:
        return any(tally.streak and tally.effect == "halt" for tally in self._open_on("UserPromptSubmit"))

    def prompt_accepted(self, prompt: Prompt, ended_turn: int) -> None:
        self.before_prompt = {}
        for key in self.open:
            tally = self.tallies[key]
            if holds(tally.event) == "prompt" and (prompt.expanded or tally.event == "UserPromptSubmit"):
                if tally.streak:
                    self.before_prompt[key] = (tally.streak, tally.recent, tally.streak_ended, tally.last_pass)
                # A crash is written after its prompt, so only the turn that has ended can be judged.
                crashed = not (tally.streak or tally.missing) and tally.crash_turn == ended_turn
                tally.let_through(prompt.time, crashed)

    def close_reply(self) -> None:
        """By now every hook that follows a tool has reported."""
        for key in self.open:
            tally = self.tallies[key]
            if holds(tally.event) == "result" and tally.effect != "wake":
                self._settle_after_tools(tally)
            tally.calls = []
        self.open = [key for key in self.open if self.tallies[key].streak or self.tallies[key].crash_streak]
        self.ran = []

    def _settle_after_tools(self, tally: Tally) -> None:
        if not is_per_tool(tally.event):
            if self.ran and not tally.calls:
                tally.let_through(self.ran[-1][0], crashed=False)
            return
        on_failure = tally.event == "PostToolUseFailure"
        ran = [(time, tool, call) for time, tool, call, failed in self.ran if failed == on_failure]
        if "" not in tally.calls and ran:
            latest_met = max((index for index, (_, _, call) in enumerate(ran) if call in tally.calls), default=-1)
            for time, tool, call in ran[latest_met + 1 :]:
                tally.tool_ran(time, tool, call)

    def close_stop(self, time: float, at: Position, others_passed: bool, held: bool = True) -> None:
        """Count the stop's blocks. Gates that are silent have passed, unless the turn was cut short.

        `held` is false where a hook ended the turn at this stop, so that its blocks sent nobody back to work.
        """
        holding = {key for key in self.open if self.tallies[key].streak}
        blockers = list(dict.fromkeys([self.block(refused, "", at) for refused in self.stop_blocks]))
        silent = [(key, self.tallies[key]) for key in self.open if key not in blockers] if others_passed else []
        for key, tally in silent:
            if tally.effect == "wake" and tally.streak:
                self.awaited = 0.0 if blockers else time
            elif tally.event in STOP_EVENTS or tally.effect == "stop":
                tally.let_through(time, crashed=key in self.stop_crashes)
        if blockers and not held:
            for key in set(blockers) - holding:
                self.tallies[key].let_through(time, crashed=True)
        elif blockers:
            first = self.stop_blocks[0].time
            if not self.storm_length:
                self.storm_start = (first, at.tokens)
            self.storm = [*self.storm[1 - _KEPT_STOPS :], BlockedStop(first, at.tokens, blockers)]
            self.storm_length += 1
            self.storm_turn = at.turn
        elif others_passed and not (self.awaited and self.storm_has_wakes()):
            self.storm, self.storm_length = [], 0
        self.stop_blocks, self.stop_crashes = [], []

    def storm_has_wakes(self) -> bool:
        return any(self.tallies[key].effect == "wake" for stop in self.storm for key in stop.gates)

    def no_wake_came(self) -> None:
        """The stop that was awaited has passed its background hooks too."""
        for key in self.open:
            if (tally := self.tallies[key]).effect == "wake" and tally.streak:
                tally.let_through(self.awaited, crashed=False)
        if not self.storm or self.storm[-1].time <= self.awaited:
            self.storm, self.storm_length = [], 0
        self.awaited = 0.0

    def explain(self, key: str, message: str) -> None:
        """The reason for a named gate's latest block has come after it."""
        if (tally := self.tallies.get(key)) and tally.hook:
            tally.message = mask_start(message, 2000)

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
