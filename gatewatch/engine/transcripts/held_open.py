"""Finds the appends that raise no file event. macOS reports none for a file that its writer holds open."""

import math
import os
from collections.abc import Collection, Iterable
from time import monotonic

Stamp = tuple[int, int]
"""A file's modification time in nanoseconds, and its size."""

_PAUSE = 0.9  # Passes come a second apart, give or take.
_BATCH = 50


def stamps(paths: Iterable[str]) -> dict[str, Stamp]:
    """A file that cannot be seen has zeros."""
    found = {}
    for path in paths:
        try:
            status = os.stat(path)
            found[path] = (status.st_mtime_ns, status.st_size)
        except OSError:
            found[path] = (0, 0)
    return found


class _Group:
    """The latest files are looked at every time and the others in turns, so a long history costs no more."""

    def __init__(self, known: dict[str, Stamp]) -> None:
        self._known = known
        self._by_age = sorted(known, key=known.__getitem__)
        self._latest = self._by_age[-_BATCH:]
        self._waiting: list[str] = []

    def changed(self) -> list[str]:
        self._waiting = self._waiting or self._by_age[:-_BATCH]
        found = stamps({*self._latest, *self._waiting[-_BATCH:]})
        del self._waiting[-_BATCH:]
        changed = [path for path, stamp in found.items() if stamp != self._known[path]]
        self._known |= found
        self._latest = _newest(self._latest, changed)
        return changed


class HeldOpenFiles:
    def __init__(self) -> None:
        self._groups: list[_Group] = []
        self._announced: list[str] = []
        """Named by events. One that was still empty may belong to no group yet."""
        self._announced_stamps: dict[str, Stamp] = {}
        self._looked = -math.inf

    def follow(self, groups: Iterable[dict[str, Stamp]]) -> None:
        """Start afresh after a scan. Each source is a group, so that a busy one cannot crowd out a quiet one."""
        self._groups = [_Group(known) for known in groups]

    def add_to(self, events: Collection[str]) -> set[str]:
        """The paths that events named, and those that have changed without one."""
        changed = set(events)
        self._announced = _newest(self._announced, events)
        if monotonic() - self._looked >= _PAUSE:
            self._looked = monotonic()
            before, self._announced_stamps = self._announced_stamps, stamps(self._announced)
            changed.update(path for path, now in self._announced_stamps.items() if now != before.get(path, (0, 0)))
            changed.update(path for group in self._groups for path in group.changed())
        return changed


def _newest(paths: list[str], fresh: Collection[str]) -> list[str]:
    return [*(path for path in paths if path not in fresh), *fresh][-_BATCH:]
