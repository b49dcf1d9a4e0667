"""One thread's gates: their blocks, and the passes that the client leaves unrecorded."""

from collections.abc import Iterator

from msgspec import Struct

from gatewatch.detect.tally import Tally, gate_key
from gatewatch.events import STOP_EVENTS, HookCrashed, Passed, Prompt, Refused
from gatewatch.hook_events import holding, holds, is_per_tool
from gatewatch.masking import mask, mask_start

_MOST_UNNAMED = 200
_KEPT_STOPS = 50
_ON_PROMPTS = holding("prompt")
_STOP, _WAKE, _TOOLS_RAN = "a stop", "no wake", "tools ran"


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
    open: dict[str, None] = {}
    """The gates with a streak of blocks or crashes, which are all that a pass can change."""
    waiting: dict[str, dict[str, None]] = {}
    """By occasion, the open gates that it may change, so that it need not look at the rest. Some may have closed."""
    touched: dict[str, None] = {}
    """The gates that have been met or passed since the latest reply began."""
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
        self._file(key)
        return key

    def crash(self, crashed: HookCrashed, tool: str, at: Position) -> None:
        key, tally = self._tally(crashed.event, crashed.hook, crashed.message)
        tally.crash(crashed.time, crashed.message, tool, at.turn)
        tally.missing = crashed.missing
        if crashed.event in STOP_EVENTS:
            self.stop_crashes.append(key)
        else:
            tally.calls.append(crashed.call)
        self._file(key)

    def tool_ran(self, time: float, tool: str, call: str, failed: bool) -> None:
        if f"call {tool}" in self.waiting:
            for _, tally in self._due(f"call {tool}"):
                if tally.effect != "wake":
                    # A headless run's output ties no crash to its call.
                    tally.tool_ran(time, tool, "" if "" in tally.calls else call)
        self.ran.append((time, tool, call, failed))

    def went_on_to_approval(self, time: float, tool: str) -> None:
        """The call was put to a person, or refused for want of one, so no hook had denied it permission."""
        for _, tally in self._due(f"PermissionRequest {tool}"):
            tally.tool_ran(time, tool, "")

    def passed(self, passed: Passed) -> None:
        if passed.hook is None:
            for _, tally in self._due(passed.event):
                tally.let_through(passed.time, crashed=bool(tally.calls) and tally.last_crash > tally.last_block)
        elif (key := gate_key(passed.event, passed.hook, "")) in self.open:
            self.tallies[key].missing, self.tallies[key].crash_streak = "", 0
            self._file(key)

    def halts_prompts(self) -> bool:
        tallies = map(self.tallies.__getitem__, self.waiting.get("UserPromptSubmit", ()))
        return any(tally.streak and tally.effect == "halt" for tally in tallies)

    def prompt_accepted(self, prompt: Prompt, ended_turn: int) -> None:
        self.before_prompt = {}
        for event in _ON_PROMPTS if prompt.expanded else ("UserPromptSubmit",):
            for key, tally in self._due(event):
                if tally.streak:
                    self.before_prompt[key] = (tally.streak, tally.recent, tally.streak_ended, tally.last_pass)
                # A crash is written after its prompt, so only the turn that has ended can be judged.
                crashed = not (tally.streak or tally.missing) and tally.crash_turn == ended_turn
                tally.let_through(prompt.time, crashed)

    def close_reply(self) -> None:
        """By now every hook that follows a tool has reported."""
        if self.ran:
            self._settle_after_tools()
            self.ran = []
        if self.touched:
            for key in self.touched:
                tally = self.tallies[key]
                tally.calls = []
                if not (tally.streak or tally.crash_streak):
                    self.open.pop(key, None)
            self.touched = {}

    def _settle_after_tools(self) -> None:
        occasions = {_TOOLS_RAN, *(_result(tool, failed) for _, tool, _, failed in self.ran)}
        if self.waiting.keys().isdisjoint(occasions):
            return
        places = {(call, failed): place for place, (_, _, call, failed) in enumerate(self.ran)}
        for _, tally in self._due(*sorted(occasions)):
            if tally.effect == "wake":
                continue
            if not is_per_tool(tally.event):
                if not tally.calls:
                    tally.let_through(self.ran[-1][0], crashed=False)
            elif "" not in tally.calls:
                on_failure = tally.event == "PostToolUseFailure"
                latest_met = max((places.get((call, on_failure), -1) for call in tally.calls), default=-1)
                for time, tool, call, failed in map(self.ran.__getitem__, range(latest_met + 1, len(self.ran))):
                    if failed == on_failure:
                        tally.tool_ran(time, tool, call)
                    if not (tally.streak or tally.crash_streak):
                        break

    def close_stop(self, time: float, at: Position, others_passed: bool, held: bool = True) -> None:
        """Count the stop's blocks. Gates that are silent have passed, unless the turn was cut short.

        `held` is false where a hook ended the turn at this stop, so that its blocks sent nobody back to work.
        """
        blocks: dict[str, int] = {}
        for refused in self.stop_blocks:
            key = self.block(refused, "", at)
            blocks[key] = blocks.get(key, 0) + 1
        blockers = list(blocks)
        if others_passed and self.waiting:
            self._pass_silent(time, blocks)
        if blockers and not held:
            for key, count in blocks.items():
                if self.tallies[key].streak == count:  # It held nothing before this stop.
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

    def _pass_silent(self, time: float, blockers: dict[str, int]) -> None:
        waking = (self.tallies[key] for key in self.waiting.get(_WAKE, ()) if key not in blockers)
        if any(map(_is_waking, waking)):
            self.awaited = 0.0 if blockers else time
        crashed = set(self.stop_crashes)
        for key, tally in self._due(_STOP):
            if key not in blockers and _is_on_stops(tally):
                tally.let_through(time, crashed=key in crashed)

    def storm_has_wakes(self) -> bool:
        return any(self.tallies[key].effect == "wake" for stop in self.storm for key in stop.gates)

    def no_wake_came(self) -> None:
        """The stop that was awaited has passed its background hooks too."""
        for _, tally in self._due(_WAKE):
            if _is_waking(tally):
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
        self.open[key] = None
        return key, self.tallies[key]

    def _due(self, *occasions: str) -> Iterator[tuple[str, Tally]]:
        """The gates that wait for any of these. Each waits anew for whatever can change it afterwards."""
        keys: dict[str, None] = {}
        for occasion in occasions:
            keys |= self.waiting.pop(occasion, {})
        for key in keys:
            yield key, self.tallies[key]
            self._file(key)

    def _file(self, key: str) -> None:
        self.touched[key] = None
        if (tally := self.tallies[key]).streak or tally.crash_streak:
            for occasion in _occasions(tally):
                self.waiting.setdefault(occasion, {})[key] = None


def _occasions(tally: Tally) -> Iterator[str]:
    """All that can end or lengthen its streaks. An event's name stands for a recorded pass of its hooks."""
    event, held = tally.event, holds(tally.event)
    tools = [*(tally.tools if tally.streak else ()), *(tally.crash_tools if tally.crash_streak else ())]
    yield event
    if _is_waking(tally):
        yield _WAKE
    if _is_on_stops(tally):
        yield _STOP
    if event == "PermissionRequest":
        yield from (f"{event} {tool}" for tool in tools)
    if tally.effect == "wake":
        return
    if held == "call" and is_per_tool(event):
        yield from (f"call {tool}" for tool in tools)
    elif held == "result" and is_per_tool(event):
        yield from (_result(tool, event == "PostToolUseFailure") for tool in tools)
    elif held == "result":
        yield _TOOLS_RAN


def _result(tool: str, failed: bool) -> str:
    return f"failure {tool}" if failed else f"result {tool}"


def _is_waking(tally: Tally) -> bool:
    return tally.effect == "wake" and tally.streak > 0


def _is_on_stops(tally: Tally) -> bool:
    return not _is_waking(tally) and (tally.event in STOP_EVENTS or tally.effect == "stop")
