"""What a daemon's life depends on."""

import os
import sys

import psutil
from msgspec import Struct

from gatewatch.system.processes import stat_fields


class Lineage(Struct, frozen=True):
    ancestors: tuple[int, ...]
    group: int
    on_terminal: bool
    """It, or a process above it, has a controlling terminal."""


def lineage_of(pid: int) -> Lineage | None:
    try:
        process = psutil.Process(pid)
        above = [parent for parent in process.parents() if parent.pid > 1]
        on_terminal = any(map(_has_terminal, [process, *above]))
        return Lineage(tuple(parent.pid for parent in above), os.getpgid(pid), on_terminal)
    except (psutil.Error, OSError):
        return None


def _has_terminal(process: psutil.Process) -> bool:
    if sys.platform == "linux":  # psutil lists the terminals once, and so misses any that open later.
        return stat_fields(process.pid)[4] != b"0"
    else:
        return process.terminal() is not None
