"""Turns the records of a Gemini CLI chat file into events.

`$patch` and `$rewindTo` edit what the model remembers. They are not applied, since what they erase did happen.
"""

import os
import sys
from collections import Counter
from contextlib import suppress
from itertools import takewhile
from typing import Literal

from msgspec import Struct, field

from gatewatch.collectors.base import WRONG_SHAPE, Record
from gatewatch.collectors.gemini import calls, files, hook_words
from gatewatch.collectors.gemini.content import notes_in, split_context, text_of
from gatewatch.collectors.gemini.failures import Failures
from gatewatch.collectors.records import table_of, text_field
from gatewatch.collectors.tail import Cursor, Tail
from gatewatch.events import (
    ApiFailed,
    Event,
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
from gatewatch.masking import mask_start, safe
from gatewatch.text import lazy_pattern
from gatewatch.times import parse_timestamp

_INJECTED = (
    "<session_context>", "<state_snapshot>", "System: Potential loop detected", "[System: You previously",
    "Here is the user's editor context",
    "Here is a summary of changes in the user's editor context", "I ran the following shell command:",
)  # fmt: skip
_HOOK_FAILED = lazy_pattern(r"(?s)Hook\(s\) \[(.*)\] failed for event (\w+)\. ")
_BLOCKED, _STOPPED = "Agent execution blocked: ", "Agent execution stopped: "
_CANCELLED = ("Request cancelled.", "User cancelled the request.")
_LIMITS = ("A potential loop was detected. This", "The session has reached the maximum number of turns")
_UNRECORDED_ERROR = "The request to the model failed. A headless Gemini CLI does not record why."
_LONGEST_HOOK = 600.0
"""Text that comes later than this after a reply is a person's."""
_SLOWEST_START = 20.0
"""So is a first prompt that comes later than this after the header."""
_MOST_REMEMBERED, _MOST_PARTS, _LONGEST_TEXT = 128, 50, 2000
_TOOL_EVENTS = ("PreToolUse", "PostToolUse")


class ChatParser(Struct):
    path: bytes = b""
    thread: Thread | None = None
    replies: dict[str, bool] = {}
    """A reply is written again at each change. For the latest: whether their tokens are counted."""
    calls: dict[str, bool] = {}
    """Whether each has finished."""
    failures: Failures = field(default_factory=Failures)
    at: Literal["rest", "prompt", "feedback", "tools", "stop"] = "rest"
    """What came last. `stop` is a reply that has called no tool so far."""
    began: float = 0.0
    last_time: float = 0.0
    prompt: str = ""
    """The id of the turn's prompt."""
    used_tools: bool = False
    attended: bool = False
    """This run takes more than one prompt, as the TUI and an editor do."""
    log: str = ""
    """The session under whose id its typed prompts are logged."""
    announced: bool = False
    """The TUI has said that a hook blocked this stop."""
    reopened: bool = False
    """The file was opened again, to resume it or to write a compressed copy of its history."""
    copied: int = 0
    """The messages since then."""
    first_copy: Prompt | None = None

    def feed(self, record: Record, out: list[Event]) -> None:
        events: list[Event] = []
        introduces = self.thread is None
        if introduces:
            self._introduce(record, events)
        self._read(record, events)
        if self.thread and (events or introduces):
            out += (self.thread, *events)

    def _introduce(self, header: Record, out: list[Event]) -> None:
        """Without a header, the file's name has to do."""
        path = os.fsdecode(self.path)
        own = text_field(header, "sessionId") or os.path.basename(path).removesuffix(".jsonl")
        parent, project = files.parent_of(path), files.project_of(files.store_of(path))
        self.thread = Thread(parent or own, own if parent else None, project, default_cap=0)
        self.thread.born = parse_timestamp(header.get("startTime"))
        for part in files.earlier_parts(path)[-_MOST_PARTS:]:
            with suppress(OSError), Tail(part, Cursor()) as tail:
                found = tail.records(sys.maxsize)
                for record in found if next(found, {}).get("sessionId") == own else ():
                    with suppress(*WRONG_SHAPE):
                        self._read(record, out)

    def _read(self, record: Record, out: list[Event]) -> None:
        kind, time = record.get("type"), parse_timestamp(record.get("timestamp")) or self.last_time
        if kind is None:
            self._edit(record, out)
        elif kind == "user":
            self._user(time, record, out)
        elif kind == "gemini":
            self._reply(time, record, out)
        elif kind in ("info", "warning", "error") and isinstance(text := record.get("content"), str):
            self.attended = True
            self._notice(time, text_field(record, "id"), text, out)

    def _edit(self, record: Record, out: list[Event]) -> None:
        self.began = self.began or parse_timestamp(record.get("startTime"))
        if "sessionId" in table_of(record.get("$set")):
            self.reopened, self.copied, self.first_copy = True, 0, None
        elif self.reopened:
            self._settle_reopening(out)
        elif "$rewindTo" in record and not self.attended:
            # A signal takes back the whole turn, and a failed request only what it sent.
            if record["$rewindTo"] != self.prompt and self.at == "feedback":
                out.append(ApiFailed(self.last_time, _UNRECORDED_ERROR))
            elif record["$rewindTo"] == self.prompt and self.at not in ("prompt", "rest"):
                self._end(TurnEnded(self.last_time, "interrupted"), out)

    def _settle_reopening(self, out: list[Event]) -> None:
        """A compressed history is at least a summary and its answer, so one message alone is a resume's prompt."""
        self.reopened = False
        if self.copied < 2:
            self.at, self.attended, self.announced = "rest", False, False
            if self.first_copy:
                self._prompt(self.first_copy, "", out)
        self.first_copy = None

    def _user(self, time: float, record: Record, out: list[Event]) -> None:
        assert self.thread
        text, contexts = split_context(text_of(record.get("content")))
        shown = split_context(text_of(record.get("displayContent")))[0]
        if text.startswith(_INJECTED) and not self.reopened:
            return
        if self.reopened:
            self.copied += 1
            is_first = self.copied == 1 and text and not text.startswith(_INJECTED)
            self.first_copy = Prompt(time, mask_start(shown or text, _LONGEST_TEXT)) if is_first else None
        elif not text or _is_tool_result(record) or (self.thread.subagent and self.prompt):
            return
        else:
            self._text(time, record, text, shown or text, out)
            out += notes_in(time, contexts)

    def _text(self, time: float, record: Record, text: str, shown: str, out: list[Event]) -> None:
        typed = [] if self.announced else self._typed(time, shown)
        if not typed and self._is_feedback(time, record):
            self._blocked_stop(time, text_field(record, "id"), text, out)
        else:
            # A `/quit` says nothing of the run that follows it.
            self.attended |= self.at != "rest" or any(not each.text.startswith("/") for each in typed)
            self.attended |= not self.prompt and 0 < self.began < time - _SLOWEST_START
            self._prompt(Prompt(time, shown), text_field(record, "id"), out)

    def _is_feedback(self, time: float, record: Record) -> bool:
        """Only the TUI marks a hook's reason. But a headless run has one prompt, so its later texts are reasons."""
        if self.announced or self.attended or self.at == "rest":
            return self.announced
        # Until the first tool call, a reason carries the prompt along.
        carried = self.used_tools or "displayContent" in record
        return self.at != "tools" and carried and time - self.last_time <= _LONGEST_HOOK

    def _typed(self, time: float, text: str = "") -> list[files.Typed]:
        """What a person has sent to this session since its last message. `text` may show which log is its own."""
        assert self.thread
        since = self.last_time or self.began
        typed = files.typed_since(files.store_of(os.fsdecode(self.path)), since)
        typed = list(takewhile(lambda each: each.time <= time, typed))
        self.log = next((each.log for each in typed if each.text and each.text.strip() == text[:80].strip()), self.log)
        return [each for each in typed if each.log in (self.thread.session, self.log)]

    def _prompt(self, prompt: Prompt, record_id: str, out: list[Event]) -> None:
        out += (*self.failures.crashes("Stop", *_TOOL_EVENTS), prompt, *self.failures.crashes("UserPromptSubmit"))
        self.at, self.last_time, self.prompt = "prompt", prompt.time, record_id or "?"
        self.used_tools = self.announced = False

    def _blocked_stop(self, time: float, record_id: str, reason: str, out: list[Event]) -> None:
        said = hook_words.block(time, self._refusal(record_id, time), "Stop", reason, self.failures.blamed("Stop"))
        if isinstance(said, Refused):
            said.inferred = not self.announced
        out += (said, StopChecked(time), *self.failures.crashes("UserPromptSubmit"))
        self.at, self.last_time, self.announced = "feedback", time, False

    def _refusal(self, record_id: str, time: float) -> str:
        assert self.thread
        return f"{self.thread.session}:{record_id or time}"

    def _reply(self, time: float, record: Record, out: list[Event]) -> None:
        reply, total = text_field(record, "id"), table_of(record.get("tokens")).get("total")
        tokens = total if type(total) is int and 0 < total < 2**48 else 0
        if isinstance(record.get("content"), list) and not (tokens or record.get("model") or record.get("toolCalls")):
            self.copied += self.reopened  # The client wrote it, and not the model.
            return
        if self.reopened:
            self._settle_reopening(out)
        if reply not in self.replies:
            out.append(Reply(time, tokens))
            if (text := text_of(record.get("content"))) or isinstance(record.get("content"), list):
                out.append(Prose(time, text))
            self.at, self.last_time, self.announced = "stop", time, False
        elif tokens and not self.replies[reply]:
            out.append(Usage(time, tokens))
        _remember(self.replies, reply, bool(tokens) or self.replies.get(reply, False))
        if entries := record.get("toolCalls"):
            self._calls(time, reply, entries, out)

    def _calls(self, time: float, reply: str, entries: list[Record], out: list[Event]) -> None:
        assert self.thread
        finished = []
        for entry in entries:
            call, done = f"{reply}:{text_field(entry, 'id')}", entry.get("status") in calls.FINISHED
            if call not in self.calls:
                out.append(calls.describe(time, entry, self.thread.project))
                self.at, self.used_tools = "tools", True
            if done and not self.calls.get(call):
                finished.append((call, entry))
            _remember(self.calls, call, done or self.calls.get(call, False), len(entries))
        if finished:
            self._results(time, finished, out)

    def _results(self, time: float, finished: list[tuple[str, Record]], out: list[Event]) -> None:
        if any("agentId" in entry for _, entry in finished):
            self.failures.waiting = []  # A subagent's warnings land here, and its refusals in its own file.
        refused = Counter(calls.blocked_at(entry) for _, entry in finished)
        hooks = {event: self.failures.blamed(event, refused[event]) for event in _TOOL_EVENTS if refused[event]}
        for crash in self.failures.crashes(*_TOOL_EVENTS):
            crash.call = text_field(finished[0][1], "id") if len(finished) == 1 else ""
            out.append(crash)
        for call, entry in finished:
            self.last_time = ended = parse_timestamp(entry.get("timestamp")) or time
            # Only a client that a person attends gives its commands a terminal, whose cells it records.
            self.attended |= entry.get("name") == calls.SHELL and isinstance(entry.get("resultDisplay"), list)
            for event in calls.outcome(ended, self._refusal(call, time), entry, hooks.get(calls.blocked_at(entry))):
                out.append(event)
                self.at = "rest" if isinstance(event, TurnEnded) else self.at
            if subagent := text_field(entry, "agentId"):
                out.append(SubagentEnded(ended, subagent))
            if (entry.get("name"), entry.get("status")) == ("complete_task", "success"):
                self._end(TurnEnded(ended), out)

    def _notice(self, time: float, record_id: str, text: str, out: list[Event]) -> None:
        if failed := _HOOK_FAILED.match(text):
            self.failures.add(time, event := hook_words.GATE_EVENTS.get(failed[2], failed[2]), failed[1])
            if event not in hook_words.CLIENTS_NAMES:
                out += self.failures.crashes(event)
        elif text.startswith(_BLOCKED):
            self._announced(time, record_id, text.removeprefix(_BLOCKED), out)
        elif text.startswith(_STOPPED) and self.at != "rest":
            event = {"stop": "Stop", "prompt": "UserPromptSubmit"}.get(self.at, "")
            self._end(hook_words.halt(time, event, text.removeprefix(_STOPPED).removeprefix(calls.HALTED)), out)
        elif text.startswith(_CANCELLED) and self.at != "rest":
            self._end(TurnEnded(time, "interrupted"), out)
        elif text.startswith(_LIMITS):
            self._end(TurnEnded(time, "halted", text), out)
        elif text.startswith("[API Error: "):
            out.append(ApiFailed(time, safe(text.removeprefix("[").removesuffix("]"), _LONGEST_TEXT)))
            self.at, self.last_time = "stop", time  # The Stop hooks still run.

    def _announced(self, time: float, record_id: str, reason: str, out: list[Event]) -> None:
        """The warning is the same for a stop, a prompt and a request to the model."""
        if self.announced or not self.prompt or self.failures.has("UserPromptSubmit") or self._typed(time):
            hook = self.failures.blamed("UserPromptSubmit")
            out += self.failures.crashes("Stop")
            out.append(hook_words.block(time, self._refusal(record_id, time), "UserPromptSubmit", reason, hook))
            self.at, self.last_time, self.announced = "rest", time, False
        elif self.at in ("stop", "rest"):
            self.announced = True
        else:
            out.append(TurnEnded(time, "halted", reason))
            self.at = "stop"

    def _end(self, ended: Event, out: list[Event]) -> None:
        self.at = "rest"
        out.append(ended)


def _is_tool_result(record: Record) -> bool:
    content = record.get("content")
    return isinstance(content, list) and any("functionResponse" in table_of(part) for part in content)


def _remember(table: dict[str, bool], key: str, value: bool, room: int = 0) -> None:
    table[key] = value
    while len(table) > _MOST_REMEMBERED + room:
        del table[next(iter(table))]
