"""Turns the records of a Codex rollout into events."""

import re
from collections.abc import Callable
from html import unescape
from typing import Literal

import msgspec
from msgspec import Struct, field

from gatewatch.collectors.base import Record
from gatewatch.collectors.codex import api_errors, header
from gatewatch.collectors.codex.calls import as_text
from gatewatch.collectors.codex.executions import read_execution
from gatewatch.collectors.codex.outcomes import is_crash, output_parts
from gatewatch.collectors.codex.tools import Tools
from gatewatch.events import (
    ApiFailed,
    Event,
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
from gatewatch.model.stand_ins import DROPPED_PROMPT
from gatewatch.text import OWN_MARK
from gatewatch.times import parse_timestamp

_HOOK_PROMPT = re.compile(r'<hook_prompt hook_run_id="([^"]*)">(.*)</hook_prompt>\s*\Z', re.S)
_PHASES = {"final_answer": True, "commentary": False}


class RolloutParser(Struct):
    thread: Thread
    introduced: bool = False
    """The file's own `session_meta` was read; any other is its parent's."""
    first_ordinal: int = 0
    replaying: bool = False
    """The records are a copy of the parent's, and no ordinal says where they end."""
    empty_turn: bool = False
    """Nothing has happened since Codex began a task."""
    in_turn: bool = False
    in_reply: bool = False
    stopping: Literal["", "prose", "silence"] = ""
    """The latest reply called no tool. Codex then runs the Stop hooks, even if it was empty or commentary."""
    itemised_usage: bool = False
    total_tokens: int = 0
    limit_resets: float = 0.0
    """When the usage limits that are used up are lifted."""
    error: ApiFailed | None = None
    """An error that no reply has followed. Older versions record it apart from the turn's end."""
    tools: Tools = field(default_factory=Tools)

    def feed(self, record: Record, out: list[Event]) -> None:
        payload = record.get("payload")
        if not isinstance(payload, dict):
            return
        kind = record.get("type")
        if kind in ("event_msg", "response_item"):
            kind = f"{kind}/{payload.get('type')}"
        handler = _HANDLERS.get(as_text(kind))
        if handler is None or self._is_replayed(record.get("ordinal"), payload):
            return
        events: list[Event] = []
        handler(self, parse_timestamp(record.get("timestamp")), payload, events)
        if events or kind == "session_meta":
            out += (self.thread, *events)

    def _is_replayed(self, ordinal: object, payload: Record) -> bool:
        if self.first_ordinal:
            return isinstance(ordinal, int) and ordinal < self.first_ordinal
        if self.replaying:
            own = self.thread.subagent or self.thread.session
            # Both ids begin with their time of birth, so a later one is a turn of this thread.
            own_turn = payload.get("type") == "task_started" and as_text(payload.get("turn_id")) > own
            self.replaying = not own_turn and payload.get("thread_id") != own
        return self.replaying

    def _session_meta(self, time: float, meta: Record, out: list[Event]) -> None:
        if self.introduced:
            return
        self.introduced = True
        self.thread = header.read_thread(meta, self.thread.session)
        self.first_ordinal = _count(meta.get("subagent_history_start_ordinal"))
        self.replaying = bool(meta.get("forked_from_id")) and not meta.get("history_base")

    def _settings(self, time: float, event: Record, out: list[Event]) -> None:
        """A resumed thread may run in another folder, under other hooks."""
        if cwd := as_text(event["thread_settings"].get("cwd")):
            self.thread = msgspec.structs.replace(self.thread, project=cwd)

    def _task_started(self, time: float, event: Record, out: list[Event]) -> None:
        self.empty_turn, self.in_reply, self.stopping, self.tools = True, False, "", Tools()
        self.error = None

    def _chore(self, time: float, event: Record, out: list[Event]) -> None:
        """Compaction and review run as tasks too, with no prompt."""
        self.empty_turn = False
        if self.stopping == "silence":
            self.stopping = ""

    def _error(self, time: float, event: Record, out: list[Event]) -> None:
        self.error = api_errors.failure(time, event, self.limit_resets)

    def _task_complete(self, time: float, event: Record, out: list[Event]) -> None:
        if error := event.get("error"):
            out.append(api_errors.failure(time, error, self.limit_resets))
        elif self.error and not event.get("last_agent_message"):
            out.append(self.error)
        elif self.empty_turn and not event.get("last_agent_message"):
            turn = as_text(event.get("turn_id")) or f"{self.thread.session}:{time}"
            out.append(Refused(time, f"{turn}:prompt", "hook", DROPPED_PROMPT, "UserPromptSubmit"))
        elif self.in_turn:
            if self.stopping:
                self._stop(time, [], out)
            out.append(TurnEnded(time))
        self.empty_turn = self.in_turn = False

    def _turn_aborted(self, time: float, event: Record, out: list[Event]) -> None:
        if self.in_turn:
            out.append(
                TurnEnded(time, "interrupted" if event.get("reason") in ("interrupted", "replaced") else "halted")
            )
        self.empty_turn = self.in_turn = False

    def _prompt(self, time: float, item: Record, out: list[Event]) -> None:
        text, under_way = _text(item), not self.empty_turn
        self.empty_turn, self.in_turn, self.in_reply = False, True, False
        # Codex records a note that was steered into a turn as the user's own message.
        out.append(OwnWords(time, text) if under_way and text.startswith(OWN_MARK) else Prompt(time, text))

    def _agent_mail(self, time: float, item: Record, out: list[Event]) -> None:
        """A message from another agent is a subagent's prompt, if it is what woke the subagent."""
        if self.empty_turn and self.thread.subagent:
            self._prompt(time, item, out)
        self.empty_turn = False

    def _begin_reply(self, time: float, out: list[Event]) -> None:
        if not self.in_reply:
            self.empty_turn, self.in_turn, self.in_reply, self.error = False, True, True, None
            out.append(Reply(time))

    def _prose(self, time: float, item: Record, out: list[Event]) -> None:
        """Read from the event, not the response item: a compaction's summary has only the latter."""
        self._begin_reply(time, out)
        self.stopping = "prose"
        out.append(Prose(time, _text(item), _PHASES.get(as_text(item.get("phase")))))

    def _call(self, time: float, item: Record, out: list[Event]) -> None:
        self._begin_reply(time, out)
        self.tools.called(time, item, self.thread.project, out)

    def _output(self, time: float, item: Record, out: list[Event]) -> None:
        self.in_reply, self.stopping = False, ""
        self.tools.answered(time, item, out)

    def _message(self, time: float, item: Record, out: list[Event]) -> None:
        if item.get("role") != "user":
            return
        parts = output_parts(item.get("content"))
        if parts and parts[0].startswith("<user_shell_command>"):
            self.empty_turn = False
        blocks = [block for block in map(_HOOK_PROMPT.match, parts) if block]
        if not blocks or _typed_by_user(item):
            return
        message = as_text(item.get("id")) or f"{self.thread.subagent or self.thread.session}:{time}"
        self._stop(time, [_block(time, f"{message}:{index}", block) for index, block in enumerate(blocks)], out)

    def _stop(self, time: float, blocks: list[Refused], out: list[Event]) -> None:
        if self.stopping != "prose":
            self._begin_reply(time, out)
        out += (*blocks, StopChecked(time))
        self.in_reply, self.stopping = False, ""

    def _item(self, time: float, event: Record, out: list[Event]) -> None:
        item = event["item"]
        kind = item.get("type")
        if kind == "UserMessage":
            self._prompt(time, item, out)
        elif kind in ("AgentMessage", "Plan"):
            self._prose(time, item, out)
        elif kind == "SubAgentActivity":
            self._subagent(time, item, out)
        else:
            self._chore(time, item, out)
            self._execution(time, item, out, _count(event.get("started_at_ms")) / 1000)

    def _execution(self, time: float, item: Record, out: list[Event], started: float = 0.0) -> None:
        if execution := read_execution(time, item, self.thread.project):
            self.tools.executed(execution, started or time, out)

    def _subagent(self, time: float, item: Record, out: list[Event]) -> None:
        if item.get("kind") in ("completed", "interrupted"):
            out.append(SubagentEnded(time, as_text(item.get("agent_thread_id"))))

    def _usage(self, time: float, record: Record, out: list[Event]) -> None:
        if not self.in_reply:
            self.stopping = "silence"
        self.itemised_usage, self.empty_turn, self.in_reply = True, False, False
        out.append(Usage(time, _count(record["usage"].get("total_tokens"))))

    def _token_count(self, time: float, event: Record, out: list[Event]) -> None:
        """Repeats the usage record where there is one, and repeats itself when only rate limits changed."""
        if limits := event.get("rate_limits"):
            self.limit_resets = api_errors.lifted_at(limits)
        if self.itemised_usage or not (info := event.get("info")):
            return
        total = _count(info["total_token_usage"].get("total_tokens"))
        if total != self.total_tokens:
            self.total_tokens, self.in_reply = total, False
            out.append(Usage(time, _count(info["last_token_usage"].get("total_tokens"))))


def _block(time: float, refusal_id: str, fragment: re.Match[str]) -> Refused:
    run, reason = unescape(fragment[1]), unescape(fragment[2])
    event = "SubagentStop" if run.startswith("subagent-stop:") else "Stop"
    return Refused(time, refusal_id, "hook", reason, event, run, crashed=is_crash(reason))


def _count(value: object) -> int:
    return value if type(value) is int and 0 < value < 2**48 else 0


def _text(item: Record) -> str:
    return as_text(item.get("message") or item.get("text")) or "\n".join(output_parts(item.get("content")))


def _typed_by_user(item: Record) -> bool:
    kinds = (item.get("internal_chat_message_metadata_passthrough") or {}).get("content_item_kinds")
    return "user.text" in (kinds or ())


_HANDLERS: dict[str, Callable[[RolloutParser, float, Record, list[Event]], None]] = {
    "session_meta": RolloutParser._session_meta,
    "token_usage_record": RolloutParser._usage,
    "event_msg/token_count": RolloutParser._token_count,
    "event_msg/thread_settings_applied": RolloutParser._settings,
    "event_msg/task_started": RolloutParser._task_started,
    "event_msg/task_complete": RolloutParser._task_complete,
    "event_msg/turn_aborted": RolloutParser._turn_aborted,
    "event_msg/item_completed": RolloutParser._item,
    "response_item/message": RolloutParser._message,
    "response_item/agent_message": RolloutParser._agent_mail,
    "response_item/function_call": RolloutParser._call,
    "response_item/custom_tool_call": RolloutParser._call,
    "response_item/function_call_output": RolloutParser._output,
    "response_item/custom_tool_call_output": RolloutParser._output,
    # Legacy history has these in place of typed items.
    "event_msg/user_message": RolloutParser._prompt,
    "event_msg/agent_message": RolloutParser._prose,
    "event_msg/error": RolloutParser._error,
    "event_msg/patch_apply_end": RolloutParser._execution,
    "event_msg/mcp_tool_call_end": RolloutParser._execution,
    "event_msg/sub_agent_activity": RolloutParser._subagent,
    "event_msg/context_compacted": RolloutParser._chore,
    "event_msg/entered_review_mode": RolloutParser._chore,
    "event_msg/exited_review_mode": RolloutParser._chore,
}
