"""An answer that several hosts have a part in, with what it lacks."""

from typing import Generic, TypeVar

from msgspec import Struct

Answer = TypeVar("Answer")


class Gap(Struct, frozen=True):
    """A host whose part is missing, or old."""

    host: str | None
    """None for this machine."""
    why: str


class Gathered(Struct, Generic[Answer]):
    answer: Answer
    gaps: list[Gap] = []
    awaited: bool = False
    """A slow host is still at work, so asking again may bring more."""
