"""Turns the records of a Copilot event log into events. Subagents write to their session's log."""

from collections.abc import Callable
from typing import NamedTuple
from zlib import crc32

from msgspec import Struct
from msgspec.structs import replace

from gatewatch.collectors.base import Record
from gatewatch.collectors.copilot import calls, hook_ends
from gatewatch.collectors.copilot.names import EVENTS
from gatewatch.collectors.records import table_of, text_field
from gatewatch.events import (
    ApiFailed,
    Event,
    HookCrashed,
    OwnWords,
    Prompt,
    Prose,
    Refused,
    Reply,
    StopChecked,
    SubagentEnded,
    Thread,
    TurnEnded,
    Usage,
)
from gatewatch.hook_events import is_per_tool
from gatewatch.masking import mask, safe
from gatewatch.text import OWN_MARK
from gatewatch.times import parse_timestamp

CAP = 8
_MOST_KEPT = 256
_LONGEST_MESSAGE = 2000
_CLOCK_SLACK = 1.0
_PROMPT_SOURCES = ("user", "agent-", "command-", "schedule-")


class _Line(NamedTuple):
    time: float
    id: str
    data: Record
    agent: str
    """Empty for the session's own thread."""


class _Verdict(Struct):
    """What the hooks made of one stop."""

    time: float
    id: str
    event: str
    reason: str
    crash: HookCrashed | None


class _Turn(Struct):
    open: bool = False
    stopping: bool = False
    """Its latest reply tries to end it, and the hooks have not answered."""
    blocks: int = 0
    feedback: int | None = None
    """A checksum of the reason of a block, until the client sends that on as a message."""
    blocked_at: float = 0.0
    early: list[_Verdict] = []
    """A subagent's records are passed on with a delay, so a verdict can be written before the reply that it judges."""
    refused: list[str] = []
    """Calls whose denial has been read from the hooks' own record."""
    asked: list[str] = []
    """The calls that the latest reply has listed."""
    closing_call: str = ""
    warning: str = ""


class EventLogParser(Struct):
    thread: Thread
    cwd: str = ""
    copied_until: float = 0.0
    """A fork begins with its parent's records, which are older than its start."""
    just_started: bool = False
    itemised_usage: bool = False
    turns: dict[str, _Turn] = {}
    agents: dict[str, str] = {}
    """The subagent that each call started, and that each run of SubagentStop hooks is about."""

    def feed(self, record: Record, out: list[Event]) -> None:
        data, kind = record.get("data"), text_field(record, "type")
        if type(data) is not dict or not (self.just_started or kind in _HANDLERS):
            return
        time = parse_timestamp(record.get("timestamp"))
        if self._is_copied(time) or kind not in _HANDLERS:
            return
        line = _Line(time, text_field(record, "id") or f"{self.thread.session}:{time}", data, self._agent(record, data))
        events: list[Event] = []
        _HANDLERS[kind](self, line, events)
        if events:
            out += events if isinstance(events[0], Thread) else (self._thread(line.agent), *events)

    def _is_copied(self, time: float) -> bool:
        if time >= self.copied_until - _CLOCK_SLACK * self.just_started:
            self.copied_until = 0.0
        self.just_started = False
        return bool(self.copied_until)

    def _agent(self, record: Record, data: Record) -> str:
        """Early versions know a subagent only by the call that started it."""
        if data.get("hookType") == "subagentStop" and record["type"] == "hook.end":
            return self.agents.pop(text_field(data, "hookInvocationId"), "")
        call = text_field(data, "toolCallId" if record["type"].startswith("subagent.") else "parentToolCallId")
        return text_field(record, "agentId") or self.agents.get(call, call)

    def _thread(self, agent: str, title: str = "") -> Thread:
        return replace(self.thread, subagent=agent, title=title, default_cap=0) if agent else self.thread

    def _turn(self, agent: str) -> _Turn:
        if agent not in self.turns:
            self.turns[agent] = _Turn()
            if len(self.turns) > _MOST_KEPT:
                del self.turns[next(filter(None, self.turns))]
        return self.turns[agent]

    def _remember(self, key: str, agent: str) -> None:
        if key and agent:
            self.agents[key] = agent
        if len(self.agents) > _MOST_KEPT:
            del self.agents[next(iter(self.agents))]

    def _start(self, line: _Line, out: list[Event]) -> None:
        if line.agent or self.thread.born:
            return
        born = parse_timestamp(line.data.get("startTime"))
        session, version = text_field(line.data, "sessionId"), text_field(line.data, "copilotVersion")
        self.thread = replace(self.thread, session=session or self.thread.session, version=version, born=born)
        self.copied_until, self.just_started = born, True
        self._move(table_of(line.data.get("context")))
        out += (self.thread, Usage(line.time, 0))  # It dates a fork that has had no prompt of its own.

    def _move(self, context: Record) -> None:
        """Hooks are loaded from the repository's root, and run there."""
        self.cwd = text_field(context, "cwd") or self.cwd
        project, branch = text_field(context, "gitRoot") or self.cwd, mask(text_field(context, "branch"))
        self.thread = replace(self.thread, project=project, branch=branch)

    def _moved(self, line: _Line, out: list[Event]) -> None:
        if not line.agent:
            self._move(line.data)

    def _resume(self, line: _Line, out: list[Event]) -> None:
        if not (line.agent or line.data.get("alreadyInUse") or line.data.get("sessionWasActive")):
            self._check_cap(line, out)
            self._move(table_of(line.data.get("context")))
            self.turns = {}

    def _check_cap(self, line: _Line, out: list[Event]) -> None:
        """The client records nothing when it overrides a block. It only does not send the reason on."""
        turn = self._turn(line.agent)
        if turn.feedback is not None and turn.blocks > CAP and not line.agent:
            out.append(TurnEnded(turn.blocked_at, "cap"))
            self.turns[line.agent] = _Turn()

    def _end(self, line: _Line, out: list[Event]) -> None:
        """With no hook on stops, nothing but what follows shows that a turn had ended."""
        self._check_cap(line, out)
        turn = self.turns.pop(line.agent, _Turn())
        if turn.stopping and line.data.get("shutdownType") != "error":
            out.append(TurnEnded(line.time))

    def _abort(self, line: _Line, out: list[Event]) -> None:
        """An idle subagent gets one too, when its session ends."""
        if self.turns.pop(line.agent, _Turn()).open:
            by_a_limit = "limit" in text_field(line.data, "reason")
            out.append(TurnEnded(line.time, "halted" if by_a_limit else "interrupted"))

    def _error(self, line: _Line, out: list[Event]) -> None:
        if self.turns.pop(line.agent, _Turn()).open:
            message = safe(text_field(line.data, "message"), _LONGEST_MESSAGE)
            out.append(ApiFailed(line.time, message, text_field(line.data, "errorType")))

    def _message(self, line: _Line, out: list[Event]) -> None:
        text, source, turn = text_field(line.data, "content"), text_field(line.data, "source"), self._turn(line.agent)
        if turn.feedback == _checksum(text) and line.data.get("delivery") != "idle":
            turn.feedback = None
            return
        self._check_cap(line, out)
        if line.data.get("isAutopilotContinuation") or (source and not source.startswith(_PROMPT_SOURCES)):
            self._turn(line.agent).open = True
        elif line.data.get("delivery") == "steering":
            out.append(replace(self._thread(line.agent), request=text))
        else:
            # A prompt that a person queued can come between a block and its reason.
            awaited = self._turn(line.agent).feedback if line.data.get("delivery") == "queued" else None
            self.turns[line.agent] = _Turn(open=True, feedback=awaited)
            out.append(Prompt(line.time, text))

    def _usage(self, line: _Line, out: list[Event]) -> None:
        usage, self.itemised_usage = line.data["usage"], True
        out.append(Usage(line.time, _count(usage.get("inputTokens")) + _count(usage.get("outputTokens"))))

    def _reply(self, line: _Line, out: list[Event]) -> None:
        self._check_cap(line, out)  # A notice of the client's own can start new work.
        data, turn = line.data, self._turn(line.agent)
        made = [
            calls.tool_call(line.time, each, self.cwd, self.thread.branch) for each in data.get("toolRequests") or ()
        ]
        chunk = _count(data.get("chunkIndex"))
        if not chunk:
            out.append(Reply(line.time))
        if not self.itemised_usage:
            out.append(Usage(line.time, _count(data.get("outputTokens"))))
        goes_on = chunk + 1 < _count(data.get("chunkCount")) or data.get("phase") == "commentary"
        turn.open, turn.stopping, turn.refused = True, not (made or goes_on), []
        turn.asked = [*(turn.asked if chunk else ()), *(call.id for call in made)]
        turn.closing_call = next((call.id for call in made if call.tool == "task_complete"), "")
        if (text := text_field(data, "content")) or turn.stopping:
            out.append(Prose(line.time, text, turn.stopping))
        out += made
        if turn.stopping and turn.early:
            self._judge(turn, turn.early.pop(0), out)

    def _call(self, line: _Line, out: list[Event]) -> None:
        """For a call that no reply has listed."""
        data = line.data
        if text_field(data, "toolCallId") not in self._turn(line.agent).asked:
            out.append(calls.tool_call(line.time, data | {"name": data.get("toolName")}, self.cwd, self.thread.branch))

    def _result(self, line: _Line, out: list[Event]) -> None:
        call, turn = text_field(line.data, "toolCallId"), self._turn(line.agent)
        if call not in turn.refused and not line.data.get("isUserRequested"):
            closes = call == turn.closing_call and line.data.get("success") is True
            turn.stopping |= closes
            out += calls.outcome(line.time, line.id, line.data, closes)

    def _hook_start(self, line: _Line, out: list[Event]) -> None:
        if line.data.get("hookType") == "subagentStop":
            agent = text_field(table_of(line.data.get("input")), "agentId")
            self._remember(text_field(line.data, "hookInvocationId"), agent)
        elif line.data.get("hookType") == "agentStop" and not line.agent:
            self._turn("").warning = ""

    def _warning(self, line: _Line, out: list[Event]) -> None:
        if line.data.get("warningType") == "hook" and not line.agent:
            self._turn("").warning = safe(text_field(line.data, "message"), _LONGEST_MESSAGE)

    def _hook_end(self, line: _Line, out: list[Event]) -> None:
        written, output = text_field(line.data, "hookType"), table_of(line.data.get("output"))
        event, turn = EVENTS.get(written, written), self._turn(line.agent)
        crash, reason = hook_ends.crash(line.time, event, line.data), hook_ends.block_reason(output)
        if crash and is_per_tool(event) and len(turn.asked) == 1:  # Among parallel calls, nothing says which it was.
            crash.call = turn.asked[0]
        if event == "PreToolUse":
            self._before_tools(line, output, crash, out)
        elif event == ("SubagentStop" if line.agent else "Stop"):
            if turn.warning and not (crash or reason):
                crash = HookCrashed(line.time, event, None, f"exit 2, which blocks no stop in Copilot: {turn.warning}")
            verdict = _Verdict(line.time, line.id, event, reason, crash)
            if turn.stopping or not line.agent:
                self._judge(turn, verdict, out)
            else:
                verdict.reason = mask(reason)
                verdict.crash = crash and replace(
                    crash, hook=crash.hook and mask(crash.hook), message=mask(crash.message)
                )
                turn.early = [*turn.early[-CAP:], verdict]
        elif event not in ("Stop", "SubagentStop"):  # Stop hooks run for a subagent too, and their answer is ignored.
            out += filter(None, [crash, *hook_ends.own_words(line.time, output)])
            if event == "UserPromptSubmit" and reason:
                self._check_cap(line, out)
                out.append(Refused(line.time, line.id, "hook", reason, event))
                self.turns[line.agent] = _Turn()

    def _before_tools(self, line: _Line, output: Record, crash: HookCrashed | None, out: list[Event]) -> None:
        """Its output gives each denied call's message. Only this record says how a hook crashed."""
        crashed = {call: text for call, text in output.items() if type(text) is str and calls.is_crash(text)}
        if crash and crashed and not hook_ends.timed_out(line.data):
            self._turn(line.agent).refused += crashed
            cause = crash.message.partition(" (defined in ")[0]
            for call, text in crashed.items():
                out += calls.denial(line.time, f"{line.id}:{call}", call, text, cause)
        elif crash:
            out.append(crash)

    def _judge(self, turn: _Turn, verdict: _Verdict, out: list[Event]) -> None:
        time, reason = verdict.time, verdict.reason
        if verdict.crash:
            out.append(verdict.crash)
        if reason.startswith(OWN_MARK):
            out.append(OwnWords(time, reason, holds_stop=True))
        elif reason:
            out.append(Refused(time, verdict.id, "hook", reason, verdict.event))
        out.append(StopChecked(time))
        turn.stopping, turn.open, turn.blocked_at = False, bool(reason), time
        turn.blocks, turn.feedback = (turn.blocks + 1, _checksum(reason)) if reason else (0, None)

    def _subagent_started(self, line: _Line, out: list[Event]) -> None:
        self._remember(text_field(line.data, "toolCallId"), line.agent)
        title = text_field(line.data, "agentDisplayName") or text_field(line.data, "agentName")
        out.append(self._thread(line.agent, title))

    def _subagent_ended(self, line: _Line, out: list[Event]) -> None:
        if line.agent:
            self._end(line, out)
            out += (self.thread, SubagentEnded(line.time, line.agent))


def _checksum(text: str) -> int:
    return crc32(text.strip().encode(errors="replace"))


def _count(value: object) -> int:
    return value if type(value) is int and 0 < value < 2**48 else 0


_HANDLERS: dict[str, Callable[[EventLogParser, _Line, list[Event]], None]] = {
    "session.start": EventLogParser._start,
    "session.resume": EventLogParser._resume,
    "session.context_changed": EventLogParser._moved,
    "session.shutdown": EventLogParser._end,
    "session.error": EventLogParser._error,
    "session.warning": EventLogParser._warning,
    "session.usage_record": EventLogParser._usage,
    "abort": EventLogParser._abort,
    "user.message": EventLogParser._message,
    "assistant.message": EventLogParser._reply,
    "tool.execution_start": EventLogParser._call,
    "tool.execution_complete": EventLogParser._result,
    "hook.start": EventLogParser._hook_start,
    "hook.end": EventLogParser._hook_end,
    "subagent.started": EventLogParser._subagent_started,
    "subagent.completed": EventLogParser._subagent_ended,
    "subagent.failed": EventLogParser._subagent_ended,
}
