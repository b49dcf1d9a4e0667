"""Samples a client's process: its CPU, memory and children."""

import os
import sys
import time
from collections.abc import Mapping
from typing import NamedTuple

import psutil
from msgspec.structs import replace

from gatewatch.masking import mask
from gatewatch.model.process import LONGEST_COMMAND, Child, Process
from gatewatch.system.liveness import running, start_time
from gatewatch.system.processes import UNREADABLE, command_line, program_name, working_folder
from gatewatch.text import encodable

_SHORTEST_SPAN = 0.1


class _Sample(NamedTuple):
    taken: float
    process: Process
    cpu_seconds: dict[tuple[int, float], float]


def in_its_pane(process: Process, env: Mapping[str, str]) -> Process:
    """With the tmux pane that its environment names. Its input box is not one that gatewatch can read."""
    if process.headless or process.elsewhere:
        return replace(process, typeable=False)
    pane, socket = encodable(env.get("TMUX_PANE", "")), encodable(env.get("TMUX", "").rsplit(",", 2)[0])
    return replace(process, tmux=pane, tmux_socket=socket, typeable=False)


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
                    command = mask(encodable(" ".join(command_line(child)) or program_name(child)))
                    known = (child_pid, child.ppid(), start_time(child), command[:LONGEST_COMMAND])
                    children.append(Child(*known, cpu(child, True), encodable(working_folder(child))))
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
