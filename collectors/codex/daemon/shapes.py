"""The parts of the daemon's messages that gatewatch reads. Other fields are ignored."""

from typing import Any, Literal

from msgspec import Struct


class Shape(Struct, rename="camel", frozen=True):
    """On its own, any object."""


class Status(Shape, frozen=True):
    type: Literal["notLoaded", "idle", "systemError", "active"]
    active_flags: tuple[str, ...] = ()

    @property
    def waiting(self) -> bool:
        return any(flag.startswith("waiting") for flag in self.active_flags)


class _Thread(Shape, frozen=True):
    status: Status


class ThreadRead(Shape, frozen=True):
    thread: _Thread


class Item(Shape, frozen=True):
    id: str
    type: str
    status: Any = None
    changes: list[dict[str, Any]] | None = None


class Turn(Shape, frozen=True):
    id: str
    status: str
    items: list[Item] = []


class Turns(Shape, frozen=True):
    data: list[Turn]


class LatestTurn(Shape, frozen=True):
    initial_turns_page: Turns


class AboutThread(Shape, frozen=True):
    thread_id: str


class StatusChanged(AboutThread, frozen=True):
    status: Status


class AboutItem(AboutThread, frozen=True):
    item: Item


class AboutTurn(AboutThread, frozen=True):
    turn: Turn


class Resolved(AboutThread, frozen=True):
    request_id: int | str


class _Entry(Shape, frozen=True):
    kind: str
    text: str


class _Run(Shape, frozen=True):
    id: str
    event_name: str
    status: str
    display_order: int
    source_path: str
    entries: list[_Entry] = []


class HookCompleted(AboutThread, frozen=True):
    run: _Run


class Asked(AboutThread, frozen=True):
    """What every request for a person has."""

    turn_id: str | None = None
    item_id: str = ""
    started_at_ms: int = 0


class _Option(Shape, frozen=True):
    label: str
    description: str = ""


class _Part(Shape, frozen=True):
    id: str
    question: str
    is_secret: bool = False
    options: list[_Option] | None = None


class Questions(Shape, frozen=True):
    questions: list[_Part]
