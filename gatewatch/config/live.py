"""The config of a gatewatch that keeps running: the one in force, and when its file is worth reading again.

A file that is still being written is read once it has stood still, and one that stays missing or empty gives the
defaults. A config that comes from a pipe needs a restart.
"""

import os
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from gatewatch.config import Config
from gatewatch.paths import Paths
from gatewatch.system.files import Stamp, stamp

_SETTLE = 0.5
"""A file that has stood still for this long is no longer being written."""
_SETTLE_IF_BLANK = 3.0
"""An editor or a checkout may leave it missing or empty for a while, and that would read as the defaults."""
_RETRY = 5.0
"""What was wrong may lie outside the file, as a theme or the shim does."""

Load = Callable[[], tuple[Paths, Config]]


class InForce(NamedTuple):
    paths: Paths
    config: Config
    news: str = ""
    """How it differs from the one before."""
    acts: bool = False
    """Whether that changes what gatewatch runs, opens, deletes or sends."""
    asked_for: bool = False
    """This gatewatch wrote it, so its operator has just seen the change."""


def is_special(path: Path) -> bool:
    return os.path.exists(path) and not os.path.isfile(path)


class LiveConfig:
    """The host's thread moves it on. Any thread may read `current` and `problem`."""

    def __init__(self, paths: Paths, config: Config, load: Load) -> None:
        self.current, self.load = InForce(paths, config), load
        self.problem = ""
        """Why the file is not in force, if it is not."""
        self.checks: list[Callable[[Paths, Config], object]] = []
        """Each raises GatewatchError for a config that its owner could not have started with."""
        self.version: Stamp = None
        """Of the file as it was last seen. It may have changed since the start, so it is read once in any case."""
        self.written: Stamp = None
        """The version that this gatewatch last wrote."""
        self._read_at: float | None = None
        self._is_pipe = is_special(paths.config_file)

    def wait(self, clock: Callable[[], float] = time.monotonic) -> float | None:
        """Seconds until the file should be read: 0 for now, and None if there is no reason to."""
        if self._is_pipe:  # As with `--config <(...)`. Read again, it would be empty.
            return None
        if self.has_moved():
            self._read_at = clock() + (_SETTLE if self.version and self.version[1] else _SETTLE_IF_BLANK)
        elif self._read_at is None and self.problem:
            self._read_at = clock() + _RETRY
        if self._read_at is None:
            return None
        if not (left := max(0.0, self._read_at - clock())):
            self._read_at = None
        return left

    def has_moved(self) -> bool:
        """By its path, so that a rename, a new file and a symlink's target all count."""
        before, self.version = self.version, stamp(str(self.current.paths.config_file))
        return before != self.version

    def hurry(self) -> None:
        """After a write of this gatewatch's own, which is known to be whole."""
        self.has_moved()
        self.written, self._read_at = self.version, 0.0
