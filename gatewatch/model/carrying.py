"""Carries what was worked out for one snapshot's sessions over to the next's, in which most are the same objects."""

from collections.abc import Sequence
from itertools import compress, count, islice, repeat
from operator import is_, is_not
from typing import TypeVar

Item = TypeVar("Item")
Value = TypeVar("Value")


def same_end(before: Sequence[Item], now: Sequence[Item]) -> int:
    """How many objects both end with. Old sessions come last, and there may be tens of thousands."""
    differences = compress(count(), map(is_not, reversed(before), reversed(now)))
    return len(now) if before is now else next(differences, min(len(before), len(now)))


def carried(before: Sequence[Item], values: list[Value], now: Sequence[Item], new: Value) -> list[Value]:
    """For each of `now`, the value that it had in `before`, or else `new`."""
    same = same_end(before, now)
    rest = len(before) - same
    known = dict(zip(map(id, before[:rest]), values, strict=False))
    return [*map(known.get, map(id, now[: len(now) - same]), repeat(new)), *values[rest:]]


def gaps(values: Sequence[object], most: int | None = None) -> list[int]:
    """Where there is None."""
    return list(islice(compress(count(), map(is_, values, repeat(None))), most))
