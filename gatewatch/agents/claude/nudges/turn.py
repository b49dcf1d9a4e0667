"""Reads the latest turn from the end of a transcript, whatever the file's size."""

import contextlib
import os
import time
from dataclasses import dataclass, field

from gatewatch.collectors.claude.formats import TranscriptFormat
from gatewatch.collectors.claude.hook_call import HookCall
from gatewatch.collectors.transcript_end import TranscriptEnd
from gatewatch.events import Event, Prompt, Prose, Refused, Reply, ToolCall, ToolResult

_WINDOWS = (1 << 18, 1 << 21, 1 << 24)
_PATIENCE = 1.5
"""The client writes its transcript about every 100 ms, so a hook often starts ahead of it."""


@dataclass
class LatestTurn:
    prose: list[str] = field(default_factory=list)
    """The text of each reply that has any."""
    failures: set[str] = field(default_factory=set)
    answered: set[str] = field(default_factory=set)
    replies: dict[str, str] = field(default_factory=dict)
    """For each call, the first call of the reply that made it."""
    whole: bool = False
    _reply: str = ""
    _spoke: bool = False

    def add(self, event: Event) -> None:
        if isinstance(event, Reply):
            self._reply, self._spoke = "", False
        elif isinstance(event, Prose) and event.text.strip():
            self.prose.append(f"{self.prose.pop()}\n{event.text}" if self._spoke else event.text)
            self._spoke = True
        elif isinstance(event, ToolCall):
            self._reply = self.replies[event.id] = self._reply or event.id
        elif isinstance(event, ToolResult | Refused) and event.call and event.call not in self.answered:
            self.answered.add(event.call)
            if isinstance(event, Refused) or event.failed:
                self.failures.add(event.call)

    def reaches(self, call: HookCall) -> bool:
        if call.calls:
            return all(each in (self.replies if call.failed else self.answered) for each in call.calls)
        message = call.last_message.strip()
        return not message or (bool(self.prose) and self.prose[-1].split()[-20:] == message.split()[-20:])


def latest_turn(call: HookCall) -> LatestTurn:
    """With what the hook's input tells and the transcript does not hold yet."""
    deadline, size, turn = time.monotonic() + _PATIENCE, -1, LatestTurn()
    while True:
        with contextlib.suppress(FileNotFoundError):
            if size != (size := os.path.getsize(call.transcript)):
                turn = _read(call.transcript, size)
        if turn.reaches(call) or time.monotonic() > deadline:
            break
        time.sleep(0.02)
    if call.failed:
        turn.failures.update(call.calls)
    elif not call.calls and not turn.reaches(call):
        turn.prose.append(call.last_message)
    return turn


def _read(path: str, size: int) -> LatestTurn:
    for window in _WINDOWS:
        turn = LatestTurn()
        for event in TranscriptEnd(path, TranscriptFormat.name, window).read():
            if isinstance(event, Prompt):
                turn = LatestTurn(whole=True)
            turn.add(event)
        if turn.whole or size <= window:
            break
    return turn
