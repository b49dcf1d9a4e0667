"""Follows the memory and the open files of long-lived processes."""

from statistics import median
from typing import NamedTuple

import psutil

_MOST_GROWTH = 1.1


class Use(NamedTuple):
    megabytes: float
    files: float


class Growth:
    def __init__(self, name: str, process: psutil.Process) -> None:
        self.name, self._process = name, process
        self.samples: list[Use] = []

    def alive(self) -> bool:
        try:
            return self._process.is_running() and self._process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    def sample(self) -> None:
        self.samples.append(Use(self._process.memory_info().rss / 1e6, self._process.num_fds()))

    def problems(self) -> list[str]:
        pairs = zip(("memory", "open files"), *self._early_and_late(), strict=True)
        return [
            f"{self.name}: {what} grew by over a tenth" for what, early, late in pairs if late > early * _MOST_GROWTH
        ]

    def row(self) -> tuple[str, ...]:
        early, late = self._early_and_late()
        return self.name, f"{early.megabytes:.1f}", f"{late.megabytes:.1f}", f"{early.files:g}", f"{late.files:g}"

    def _early_and_late(self) -> tuple[Use, Use]:
        """The medians of the second fifth and of the last. The first is for warming up."""
        fifth = len(self.samples) // 5
        parts = self.samples[fifth : 2 * fifth], self.samples[-fifth:]
        early, late = (Use(*map(median, zip(*part, strict=True))) for part in parts)
        return early, late
