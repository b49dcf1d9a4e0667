"""Folds the events of one thread, a session or a subagent, into what is stored about it."""

from collections.abc import Callable
from typing import Any, Literal

from msgspec import Struct, field

from gatewatch import events
from gatewatch.config.detection import RetryConfig
from gatewatch.detect.episodes.book import EpisodeBook
from gatewatch.detect.gate_book import GateBook, Position
from gatewatch.detect.retry import Said
from gatewatch.detect.tally import gate_key
from gatewatch.masking import mask, mask_start, shorten
from gatewatch.model.refusal import Refusal
from gatewatch.model.session import Ending, Unchecked
from gatewatch.text import OWN_MARK, one_line

ACTIVITY_MINUTES = 30
_KEPT = 50
_KEPT_SUBAGENTS = 1000


class TurnState(Struct):
    started: float = 0.0
    tokens_at_start: int = 0
    failures: int = 0
    first_failure: float = 0.0
    failure_texts: list[str] = []
    window: list[Said] = []
    ending: Ending | None = None
    ended: float = 0.0
    ending_text: str = ""
    overridden: float = 0.0
    """When the client said that it overrode its gates, unless a stop has passed since."""


class Tracker(Struct):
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

    def feed(self, event: Any) -> None:
        if event.time > self.last_time:
            self.last_time = event.time
        HANDLERS[type(event)](self, event)

    def describe(self, thread: events.Thread) -> None:
        self.project = self.project or thread.project
        self.title = one_line(mask(thread.title), 80) if thread.title else self.title
        self.version = thread.version or self.version
        self.born = self.born or thread.born
        self.hosted = self.hosted or thread.hosted
        self.closes_turns = self.closes_turns or bool(thread.closes_turns)
        if thread.default_cap is not None:
            self.default_cap = thread.default_cap

    def seal(self, retry: RetryConfig) -> None:
        """Make it fit to be stored: scored, masked and bounded."""
        for said in self.turn.window:
            said.search(retry)
        self.turn.failure_texts = [mask(text) for text in self.turn.failure_texts]
        self.gates.mask_text()
        for call in (*self.calls.values(), *self.finished_calls.values()):
            call.input, call.path = mask(call.input), call.path and mask(call.path)
        first_minute = max(self.activity, default=0) - ACTIVITY_MINUTES
        self.activity = {minute: count for minute, count in self.activity.items() if minute > first_minute}
        del self.cut_off[:-_KEPT], self.unchecked[:-_KEPT]
        if len(self.ended_subagents) > _KEPT_SUBAGENTS:
            self.ended_subagents = dict(list(self.ended_subagents.items())[-_KEPT_SUBAGENTS:])

    def close_stop(self, time: float, passed: bool) -> None:
        """`passed`: a stop that drew no block is known to have gone through."""
        if self.stop == "no" and not self.gates.stop_blocks:
            return
        cut_short = self.turn.ending in ("halted", "operator", "interrupted")
        blocked = self.stop == "blocked"
        self.gates.close_stop(time, self.at, others_passed=(blocked or passed) and not cut_short)
        if passed and not blocked and not cut_short:
            self.cap_count, self.turn.overridden = 0, 0.0
        self.stop = "no"

    def _new_turn(self, time: float) -> None:
        if self.stop == "blocked" and self.turn.ending is None:
            self.cut_off.append((self.last_block_time(), self.cap_count))
        self.close_stop(time, passed=True)
        self.gates.close_reply()
        self.at.turn += 1
        self.first_time = self.first_time or time
        self.turn, self.cap_count, self.calls = TurnState(time, self.at.tokens), 0, {}

    def last_block_time(self) -> float:
        blocks, storm = self.gates.stop_blocks, self.gates.storm
        return blocks[-1].time if blocks else storm[-1].time if storm else self.last_time

    def _observe(self, event: events.Event) -> None:
        if self.episodes.active:
            self.episodes.observe(event, None, self.at.tokens)

    def _prompt(self, prompt: events.Prompt) -> None:
        self._observe(prompt)
        self._new_turn(prompt.time)
        self.gates.prompt_accepted(prompt.time, self.at.turn - 1)

    def _reply(self, reply: events.Reply) -> None:
        if self.stop != "no":
            if self.stop == "blocked" and self.turn.ending is None:
                self.cap_honoured = max(self.cap_honoured, self.cap_count)
            # Text that is no prompt can wake an idle client. Its stop had passed, if it really was one.
            self.close_stop(reply.time, passed=self.stop == "tried")
        if self.gates.open:
            self.gates.close_reply()
        if self.turn.ending is not None:
            self.turn.ending, self.cap_count = None, 0
        # Other records may be stamped early, but a reply's time is the clock's, even if that was set back.
        self.last_time = reply.time
        at = self.at
        at.reply += 1
        at.tokens += reply.tokens
        self.reply_calls_tool, self.finished_calls = False, {}
        if not self.first_time:
            self.first_time = self.turn.started = reply.time
        minute = int(reply.time) // 60
        self.activity[minute] = self.activity.get(minute, 0) + 1
        if self.episodes.active:
            self.episodes.observe(reply, None, at.tokens)

    def _usage(self, usage: events.Usage) -> None:
        self.at.tokens += usage.tokens

    def _prose(self, prose: events.Prose) -> None:
        window = self.turn.window
        if window and window[-1].reply == self.at.reply:
            window[-1].text += "\n" + prose.text
        elif prose.text:
            window.append(Said(self.at.reply, prose.text))
            del window[: -self.window_size]
        if prose.final is not False and not self.reply_calls_tool and self.stop != "blocked":
            self.stop = "tried" if prose.final else "maybe"
        self._observe(prose)

    def _tool_call(self, call: events.ToolCall) -> None:
        if self.stop == "blocked":
            self.close_stop(call.time, passed=False)
        self.stop, self.reply_calls_tool, self.cap_count = "no", True, 0
        self.calls[call.id] = call
        if len(self.calls) > _KEPT * 4:
            del self.calls[next(iter(self.calls))]
        if self.episodes.active:
            self.episodes.observe(call, call, self.at.tokens)

    def _tool_result(self, result: events.ToolResult) -> None:
        call = self.calls.pop(result.call, None)
        if call is not None:
            self.finished_calls[call.id] = call
            if result.ran:
                if not result.failed:
                    self.last_run[call.tool] = result.time
                if self.gates.open:
                    self.gates.tool_ran(result.time, call.tool, call.id, result.failed)
        if result.failed:
            self._fail(result.time, call, result.text)
        if self.episodes.active:
            self.episodes.observe(result, call, self.at.tokens)

    def _fail(self, time: float, call: events.ToolCall | None, text: str) -> None:
        turn = self.turn
        turn.failures += 1
        turn.first_failure = turn.first_failure or time
        text = shorten(text, 300)
        turn.failure_texts = [*turn.failure_texts[-2:], f"{call.tool}: {text}" if call else text]

    def _refused(self, refused: events.Refused) -> None:
        call = self.calls.pop(refused.call, None)
        gate = ""
        if call is None and refused.call in self.finished_calls:
            call = self.finished_calls[refused.call]
        elif refused.call:
            self._fail(refused.time, call, refused.message)
        if refused.event in events.STOP_EVENTS:
            self._hold_stop()
            self.gates.stop_blocks.append(refused)
            gate = gate_key(refused.event or "", refused.hook, refused.message)
        elif refused.kind == "hook":
            if refused.event == "UserPromptSubmit":
                self._new_turn(refused.time)
                self._end(refused.time, "refused", refused.message)
            gate = self.gates.block(refused, call.tool if call else "", self.at)
        minute = int(refused.time) // 60
        self.activity[minute] = self.activity.get(minute, 0) + 1
        self.episodes.refused(self._refusal(refused, call, gate), call, self.at.reply, self.at.tokens)

    def _refusal(self, refused: events.Refused, call: events.ToolCall | None, gate: str) -> Refusal:
        return Refusal(
            id=refused.id,
            time=refused.time,
            session=self.session,
            agent=self.agent,
            project=self.project,
            kind=refused.kind,
            message=refused.message,
            subagent=self.subagent,
            event=refused.event,
            hook=refused.hook,
            attribution="named" if refused.hook else "unknown",
            gate=gate,
            tool=call.tool if call else None,
            input=call.input if call else "",
            call=refused.call,
            born=self.born,
        )

    def _hold_stop(self) -> None:
        if self.stop != "blocked":
            self.stop, self.stop_answered = "blocked", False
            self.cap_count += 1

    def _named(self, named: events.HookNamed) -> None:
        for refused in self.gates.stop_blocks:
            if refused.id == named.refusal:
                refused.hook = named.hook
                self.episodes.named(refused.id, named.hook, gate_key(refused.event or "", named.hook, ""))

    def _crashed(self, crashed: events.HookCrashed) -> None:
        call = self.calls.get(crashed.call) or self.finished_calls.get(crashed.call)
        call = call or next(iter(self.calls.values()), None) or next(iter(self.finished_calls.values()), None)
        self.gates.crash(crashed, call.tool if call else "", self.at)

    def _own_words(self, words: events.OwnWords) -> None:
        if words.holds_stop:
            self._hold_stop()

    def _stop_checked(self, checked: events.StopChecked) -> None:
        self._observe(checked)
        self.stop_answered = True
        if self.stop != "blocked" and self.turn.ending is None:
            self.stop = "tried"
            self.close_stop(checked.time, passed=True)
            self._end(checked.time, "done")

    def _api_failed(self, failed: events.ApiFailed) -> None:
        self._observe(failed)
        self.close_stop(failed.time, passed=False)
        self._end(failed.time, "api-error", failed.message)

    def _turn_ended(self, ended: events.TurnEnded) -> None:
        self._observe(ended)
        by_operator = ended.cause == "halted" and OWN_MARK in ended.message[:200]
        if by_operator and self.turn.ending != "operator":
            self.unchecked.append(Unchecked(ended.time, "operator"))
            self._end(ended.time, "operator", ended.message)
        elif self.turn.ending not in (None, "done"):
            return
        elif ended.cause == "cap" or (ended.cause == "done" and self.stop == "blocked" and self.default_cap != 0):
            self.override(ended.time)
        else:
            self._end(ended.time, ended.cause, ended.message)
            if ended.cause == "done":
                self.close_stop(ended.time, passed=True)

    def override(self, time: float) -> None:
        """The client ended the turn although its stop was blocked."""
        self.cap_announced = max(1, self.cap_count - 1)
        self.turn.overridden = time
        self.unchecked.append(Unchecked(time, "cap"))
        self._end(time, "cap")

    def _end(self, time: float, ending: Ending, text: str = "") -> None:
        self.turn.ending, self.turn.ended, self.turn.ending_text = ending, time, mask_start(text, 1000) if text else ""

    def _subagent_ended(self, ended: events.SubagentEnded) -> None:
        self.ended_subagents[ended.subagent] = ended.time


HANDLERS: dict[type, Callable[[Tracker, Any], None]] = {
    events.Prompt: Tracker._prompt,
    events.Reply: Tracker._reply,
    events.Usage: Tracker._usage,
    events.Prose: Tracker._prose,
    events.ToolCall: Tracker._tool_call,
    events.ToolResult: Tracker._tool_result,
    events.Refused: Tracker._refused,
    events.HookNamed: Tracker._named,
    events.HookCrashed: Tracker._crashed,
    events.OwnWords: Tracker._own_words,
    events.StopChecked: Tracker._stop_checked,
    events.ApiFailed: Tracker._api_failed,
    events.TurnEnded: Tracker._turn_ended,
    events.SubagentEnded: Tracker._subagent_ended,
}
