"""Reads processes: their command line, environment, CPU, memory and children."""

import os
import sys
import time
from collections.abc import Callable
from typing import NamedTuple, TypeVar

import psutil

from gatewatch.collectors.liveness import running, start_time
from gatewatch.masking import mask
from gatewatch.model.process import Child, Process
from gatewatch.text import encodable

T = TypeVar("T")

UNREADABLE = (psutil.Error, OSError, RuntimeError, SystemError)
"""What reading a process can raise. On macOS psutil lets the last three through when a system call fails."""
_TRIES = 3
_SHORTEST_SPAN = 0.1


class _Sample(NamedTuple):
    taken: float
    process: Process
    cpu_seconds: dict[tuple[int, float], float]


def command_line(process: psutil.Process) -> list[str]:
    """Empty if it cannot be read."""
    return _read(process.cmdline) or []


def environment(process: psutil.Process) -> dict[str, str]:
    """Empty if it cannot be read."""
    return _read(process.environ) or {}


def program_name(process: psutil.Process) -> str:
    """Empty if it cannot be read. psutil completes a long name from the command line, which can fail."""
    return _read(process.name) or ""


def program_path(process: psutil.Process) -> str:
    """Empty if it cannot be read. psutil may guess it from the command line, which can fail."""
    return _read(process.exe) or ""


def _read(ask: Callable[[], T]) -> T | None:
    for _ in range(_TRIES):
        try:
            return ask()
        except psutil.Error:
            break
        except UNREADABLE:  # These come and go.
            continue
    return None


def start_ticks(pid: int) -> str | None:
    """The kernel's own start time of a running process, on Linux. A zombie has none."""
    try:
        descriptor = os.open(f"/proc/{pid}/stat", os.O_RDONLY)
        try:
            fields = os.read(descriptor, 1024).rpartition(b") ")[2].split(b" ", 20)
        finally:
            os.close(descriptor)
    except OSError:
        return None
    return fields[19].decode() if len(fields) > 19 and fields[0] not in b"ZX" else None


class ProcessSampler:
    """The caller checks that the process still runs; samples are reused for a few seconds."""

    def __init__(self) -> None:
        self._samples: dict[int, _Sample] = {}
        self._swept = time.monotonic()

    def sample(self, pid: int, started: float, max_age: float = 3.0) -> Process | None:
        """None if `pid` is gone, or is no longer the process that began at `started`."""
        now = time.monotonic()
        last = self._samples.get(pid)
        if last and last.process.started != started:
            last = None
        # CPU use needs two samples, so the second is taken early.
        if last and now - last.taken < (_SHORTEST_SPAN if last.process.cpu is None else max_age):
            return last.process
        try:
            sample = _measure(pid, started, now, last)
        except UNREADABLE:  # One that cannot be measured has not therefore died.
            sample = _Sample(now, Process(pid, started), {}) if running(pid, started) else None
        if now - self._swept > 60:
            self._samples = {key: kept for key, kept in self._samples.items() if kept.taken > self._swept}
            self._swept = now
        if sample is None:
            self._samples.pop(pid, None)
            return None
        self._samples[pid] = sample
        return sample.process


def _measure(pid: int, started: float, now: float, last: _Sample | None) -> _Sample | None:
    cpu_seconds: dict[tuple[int, float], float] = {}

    def cpu(process: psutil.Process, with_reaped: bool) -> float | None:
        times, key = process.cpu_times(), (process.pid, start_time(process))
        reaped = times.children_user + times.children_system if with_reaped else 0.0
        cpu_seconds[key] = times.user + times.system + reaped
        if last is None or not last.cpu_seconds:
            return None
        return round(100 * max(0.0, cpu_seconds[key] - last.cpu_seconds.get(key, 0.0)) / (now - last.taken), 1)

    if (root := running(pid, started)) is None:
        return None
    with root.oneshot():
        own_cpu, memory = cpu(root, with_reaped=False), root.memory_info().rss
    children = []
    for child_pid in _descendants(root):
        try:
            child = psutil.Process(child_pid)
            with child.oneshot():
                if child.status() != psutil.STATUS_ZOMBIE:
                    # Masked first, since a secret that is cut short may no longer look like one.
                    command = mask(encodable(" ".join(command_line(child)) or program_name(child)))[:2000]
                    children.append(Child(child_pid, child.ppid(), start_time(child), command, cpu(child, True)))
        except UNREADABLE:
            continue
    return _Sample(now, Process(pid, started, own_cpu, memory, tuple(children)), cpu_seconds)


def _descendants(root: psutil.Process) -> list[int]:
    """Linux can list them without a look at every process on the machine."""
    if sys.platform != "linux" or not os.path.exists(f"/proc/{root.pid}/task/{root.pid}/children"):
        return [child.pid for child in root.children(recursive=True)]
    found = [root.pid]
    for pid in found:
        try:
            for task in os.listdir(f"/proc/{pid}/task"):
                with open(f"/proc/{pid}/task/{task}/children", "rb", buffering=0) as listing:
                    found += map(int, listing.read().split())
        except OSError:
            continue
    return found[1:]
