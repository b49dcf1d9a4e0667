"""An alert, as it is queued and sent."""

from typing import Literal

from msgspec import Struct

Level = Literal["stuck", "attention", "cleared", "test"]


class Alert(Struct, frozen=True):
    title: str
    body: str
    level: Level
    time: float
    sessions: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()
    """The far ones that it is about."""

    @property
    def cleared(self) -> bool:
        return self.level == "cleared"
