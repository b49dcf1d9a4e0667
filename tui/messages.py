"""What the dashboard has told the operator: the message that shows now, and the latest ones in full."""

import time
from collections import deque
from typing import Literal, NamedTuple

from gatewatch.tui.spans import Span, Tone

Level = Literal["information", "warning", "error"]
ALERTS = "alerts"
"""The slot of what nobody asked for. It gives way to the others, and never takes more than a line."""
KEYS = "keys"
"""The slot of what is said of a key that did nothing. It holds until the next key at the most."""

_SECONDS: dict[Level, int] = {"information": 6, "warning": 8, "error": 15}
_TONES: dict[Level, Tone] = {"information": "key", "warning": "attention", "error": "stuck"}
_LETTERS_A_SECOND = 20
_LONGEST_SECONDS = 20
_KEPT = 30


class Message(NamedTuple):
    text: str
    title: str
    level: Level
    slot: str
    time: float

    @property
    def seconds(self) -> float:
        return max(_SECONDS[self.level], min(_LONGEST_SECONDS, len(self.text) / _LETTERS_A_SECOND))

    def line(self, separator: str) -> list[Span]:
        """`separator` goes between the lines of its text."""
        title = Span(f"{self.title}: " if self.title else "", _TONES[self.level])
        return [title, Span(separator.join(self.text.splitlines()), "strong")]

    @property
    def mark(self) -> Span:
        return Span("» " if self.level == "information" else "! ", _TONES[self.level])


class Messages:
    def __init__(self) -> None:
        self.latest: deque[Message] = deque(maxlen=_KEPT)
        """Newest first."""
        self._slots: dict[str, Message] = {}

    def add(self, text: str, title: str, level: Level, slot: str) -> Message:
        message = Message(text, title, level, slot, time.time())
        if self.latest and self.latest[0][:2] == message[:2]:
            self.latest.popleft()
        self.latest.appendleft(message)
        self._slots.pop(slot, None)
        self._slots[slot] = message
        return message

    def expire(self, message: Message) -> None:
        if self._slots.get(message.slot) is message:
            del self._slots[message.slot]

    def drop(self, slot: str) -> bool:
        return self._slots.pop(slot, None) is not None

    @property
    def current(self) -> list[Message]:
        """The one to show comes first."""
        return sorted(self._slots.values(), key=lambda message: message.slot != ALERTS)[::-1]
