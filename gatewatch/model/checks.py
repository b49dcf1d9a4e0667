"""What `doctor` finds."""

from typing import Literal

from msgspec import Struct

Level = Literal["error", "warning", "info", "ok"]


LEVELS: tuple[Level, ...] = ("error", "warning", "info", "ok")


class Check(Struct, frozen=True):
    level: Level
    topic: str
    text: str
