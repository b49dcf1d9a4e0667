"""What can be told of a session from the two ends of its file, cheaply enough to ask often."""

import os
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal

from gatewatch.collectors.gemini.chat import ChatFormat
from gatewatch.collectors.transcript_end import TranscriptEnd
from gatewatch.events import (
    ApiFailed,
    Event,
    OwnWords,
    Prompt,
    Prose,
    Refused,
    Reply,
    Thread,
    ToolCall,
    ToolResult,
    TurnEnded,
)

_WINDOW = 1 << 20
_LONGEST_PROMPT = 1 << 16


@dataclass(eq=False)
class Transcript:
    path: str
    session: str = ""
    born: float = 0.0
    written: float = 0.0
    first_prompt: str = field(default="", repr=False)
    """Empty if it has none yet, or the file was too long to be read from its start."""
    at: Literal["rest", "turn", "stop"] = "rest"
    """`stop`: the turn is over, unless a hook objects."""
    has_begun: bool = False
    open_calls: dict[str, ToolCall] = field(default_factory=dict)
    _end: TranscriptEnd | None = None
    _size: int = -1
    _whole: bool = True

    def refresh(self, status: os.stat_result) -> None:
        if (status.st_size, status.st_mtime) == (self._size, self.written):
            return
        self._whole &= status.st_size <= _WINDOW
        self._size, self.written = status.st_size, status.st_mtime
        self._end = self._end or TranscriptEnd(self.path, ChatFormat.name, _WINDOW)
        with suppress(OSError):
            for event in self._end.read():
                self._follow(event)

    def _follow(self, event: Event) -> None:
        match event:
            case Thread():
                self.session, self.born = event.session, event.born
            case Prompt():
                if self._whole and not self.has_begun and len(event.text) < _LONGEST_PROMPT:
                    self.first_prompt = event.text
                self.at, self.has_begun, self.open_calls = "turn", True, {}
            case Reply():
                self.at, self.has_begun, self.open_calls = "turn", True, {}
            case Prose() | ApiFailed():
                self.at = "stop"
            case ToolCall():
                self.at, self.open_calls[event.id] = "turn", event
            case TurnEnded() | Refused(event="UserPromptSubmit"):
                self.at, self.open_calls = "rest", {}
            case Refused() | ToolResult():
                self.open_calls.pop(event.call, None)
                self.at = "turn" if isinstance(event, Refused) and event.event == "Stop" else self.at
            case OwnWords(holds_stop=True):
                self.at = "turn"


class Transcripts:
    def __init__(self) -> None:
        self._known: dict[str, Transcript] = {}
        self._asked: set[str] = set()

    def written_since(self, folder: str, since: float) -> list[Transcript]:
        """Those directly in the folder, oldest write first."""
        found = []
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in (entry for entry in entries if entry.name.endswith(".jsonl")):
                with suppress(OSError):
                    if (status := entry.stat()).st_mtime >= since:
                        found.append(known := self._known.setdefault(entry.path, Transcript(entry.path)))
                        known.refresh(status)
        self._asked.update(each.path for each in found)
        return sorted((each for each in found if each.session), key=lambda each: each.written)

    def forget_the_rest(self) -> None:
        self._known, self._asked = {path: self._known[path] for path in self._asked}, set()
