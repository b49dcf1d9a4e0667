"""Whether a pid is still the process that was meant.

psutil's `create_time` cannot settle that. On macOS it adds however far `kern.boottime` has moved since psutil was
imported, and on Linux it moves whenever the clock is set. The kernel's own record of a start never moves.

A gatewatch that starts after the clock was set does not recognise a start time that was stored before, and sends no
signal on that evidence. If the clock went forward, it also takes a daemon's pid file for stale.
"""

from contextlib import suppress
from functools import lru_cache

import psutil

_SAME_START = 0.005  # under one tick of Linux's clock
_CLOCK_SLACK = 2.0  # Linux gives its boot time, and `ps` a start time, to the second
_LONGEST_UPTIME = 1e9


def start_time(process: psutil.Process) -> float:
    """When it began, in epoch seconds. Asking again gives the same answer. Raises `psutil.Error`."""
    # What psutil itself tells processes apart by: an epoch time on macOS, and seconds since boot on Linux.
    recorded: float = getattr(process, "_ident", (0, None))[1] or process.create_time()
    return recorded if recorded > _LONGEST_UPTIME else _dated(process.pid, recorded)


@lru_cache(maxsize=4096)
def _dated(pid: int, since_boot: float) -> float:
    """Remembered for each process, so one that is known keeps its date and a new one follows the clock."""
    with suppress(OSError), open("/proc/stat", "rb") as table:
        for line in table:
            if line.startswith(b"btime "):
                return since_boot + int(line.split()[1])
    return since_boot + psutil.boot_time()


def runs(process: psutil.Process) -> bool:
    """False once it has ended, even if nobody has reaped it or another process has its pid."""
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def running(pid: int | None, started: float) -> psutil.Process | None:
    """The process with this pid, if it runs and began at `started`: its `start_time`, or its `create_time` now."""
    with suppress(psutil.Error):
        if pid and (process := psutil.Process(pid)).status() != psutil.STATUS_ZOMBIE:
            same = abs(start_time(process) - started) < _SAME_START
            return process if same or abs(process.create_time() - started) < _SAME_START else None
    return None


def began_by(process: psutil.Process, moment: float) -> bool:
    """Whether it is old enough to have written its pid down at that moment."""
    return start_time(process) <= moment + _CLOCK_SLACK


def began_near(process: psutil.Process, moment: float) -> bool:
    """For a start time that another program has read, to the second."""
    return abs(start_time(process) - moment) < _CLOCK_SLACK
