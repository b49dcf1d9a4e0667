"""Compares the client's versions."""

import re
from functools import lru_cache


@lru_cache(64)
def numbers_of(version: str) -> tuple[int, ...]:
    return tuple(map(int, re.findall(r"[0-9]{1,9}", version)))


def is_older(version: str, than: tuple[int, ...]) -> bool:
    """False for a version that is not known."""
    return () < numbers_of(version) < than
