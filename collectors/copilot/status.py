"""Whether a session works, waits for a person or is idle. The client tells only through the end of its log."""

import os
import sys
from contextlib import suppress
from typing import Literal, NamedTuple

from gatewatch.collectors.base import Record
from gatewatch.collectors.records import table_of, text_field
from gatewatch.collectors.tail import Cursor, Tail
from gatewatch.system.files import Stamp, stamp
from gatewatch.times import parse_timestamp

_WINDOW = 1 << 20
_QUIET_SECONDS = 1.5
"""No record ends a turn. The client goes on within moments if it means to, so silence for this long is rest."""
_ASKING_TOOLS = ("ask_user", "exit_plan_mode")
_AT_REST = ("session.start", "session.resume", "session.shutdown", "session.error", "abort")


class Status(NamedTuple):
    word: Literal["busy", "idle", "waiting"]
    since: float
    waiting_for: str = ""


class StatusReader:
    def __init__(self, path: str) -> None:
        self._path, self._cursor = path, Cursor()
        self._stamp: Stamp = None
        self._resting, self._since = False, 0.0
        self._hooks: set[str] = set()
        self._prompts: dict[str, Status] = {}

    def read(self, now: float) -> Status:
        if (current := stamp(self._path)) != self._stamp:
            self._stamp = current
            with suppress(OSError), Tail(self._path, self._cursor) as tail:
                self._cursor, start = tail.cursor, os.path.getsize(self._path) - _WINDOW
                if tail.restarted or start > tail.cursor.offset:  # What closes these may be skipped.
                    self._resting, self._hooks, self._prompts = False, set(), {}
                tail.skip_to(start)
                for record in tail.records(sys.maxsize):
                    self._see(record)
        if self._prompts:
            return next(iter(self._prompts.values()))
        idle = self._resting and not self._hooks and abs(now - self._since) >= _QUIET_SECONDS
        return Status("idle" if idle else "busy", self._since)

    def _see(self, record: Record) -> None:
        kind, data = text_field(record, "type"), table_of(record.get("data"))
        time = parse_timestamp(record.get("timestamp"))
        self._see_prompt(kind, data, time)
        if record.get("agentId") or data.get("parentToolCallId"):
            return
        if kind in _AT_REST and not (data.get("alreadyInUse") or data.get("sessionWasActive")):
            self._resting, self._hooks, self._prompts = True, set(), {}
        elif kind in ("user.message", "assistant.turn_start"):
            self._resting, self._hooks = False, set()
        elif kind == "assistant.message":
            self._resting = not data.get("toolRequests") and data.get("phase") != "commentary"
        elif kind == "session.task_complete":
            self._resting = data.get("success") is not False
        elif kind == "hook.start" and data.get("hookType") != "notification":
            self._hooks.add(text_field(data, "hookInvocationId"))
        elif kind == "hook.end":
            self._hooks.discard(text_field(data, "hookInvocationId"))
        else:
            return
        self._since = time

    def _see_prompt(self, kind: str, data: Record, time: float) -> None:
        """A subagent's prompts are put to the same person."""
        if kind == "permission.requested" and not data.get("resolvedByHook"):
            self._prompts[text_field(data, "requestId")] = Status("waiting", time, "permission prompt")
        elif kind == "tool.execution_start" and data.get("toolName") in _ASKING_TOOLS:
            self._prompts[text_field(data, "toolCallId")] = Status("waiting", time, "input needed")
        elif kind in ("permission.completed", "tool.execution_complete"):
            key = text_field(data, "requestId" if kind == "permission.completed" else "toolCallId")
            if self._prompts.pop(key, None):
                self._since = time
