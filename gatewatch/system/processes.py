"""Reads and ends processes. Either can fail in more ways than psutil names."""

import os
import signal
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TypeVar

import psutil

from gatewatch.errors import GatewatchError
from gatewatch.system.liveness import runs

T = TypeVar("T")


UNREADABLE = (psutil.Error, OSError, RuntimeError, SystemError)
"""What reading a process can raise. On macOS psutil lets the last three through when a system call fails."""


_TRIES = 3
_FREEZE_ROUNDS = 20
PATIENCE = 3.0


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


def working_folder(process: psutil.Process) -> str:
    """Empty if it cannot be read."""
    return _read(process.cwd) or ""


def _read(ask: Callable[[], T]) -> T | None:
    for _ in range(_TRIES):
        try:
            return ask()
        except psutil.Error:
            break
        except UNREADABLE:  # These come and go.
            continue
    return None


def stat_fields(pid: int) -> list[bytes]:
    """What Linux tells of a process, from its state on. Raises OSError."""
    with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:
        return file.read(1024).rpartition(b") ")[2].split(b" ", 20)


def start_ticks(pid: int) -> str | None:
    """The kernel's own start time of a running process, on Linux. A zombie has none."""
    try:
        fields = stat_fields(pid)
    except OSError:
        return None
    return fields[19].decode() if len(fields) > 19 and fields[0] not in b"ZX" else None


def send(processes: Sequence[psutil.Process], *numbers: signal.Signals) -> bool:
    """Whether they all end within `PATIENCE`. psutil compares each start time once more."""
    for process in processes:
        try:
            for number in numbers:
                process.send_signal(number)
        except psutil.NoSuchProcess:
            continue
        except psutil.AccessDenied:
            raise GatewatchError(f"pid {process.pid} belongs to another user") from None
    deadline = time.monotonic() + PATIENCE
    while any(map(runs, processes)) and time.monotonic() < deadline:
        time.sleep(0.03)
    return not any(map(runs, processes))


def end(processes: Sequence[psutil.Process]) -> bool:
    """A stopped process sees SIGTERM only once it is continued."""
    return send(processes, signal.SIGTERM, signal.SIGCONT) or send(processes, signal.SIGKILL)


@contextmanager
def frozen_tree(root: psutil.Process) -> Iterator[list[psutil.Process]]:
    """It and its descendants, stopped so that none starts another meanwhile."""
    tree: list[psutil.Process] = []
    try:
        for _ in range(_FREEZE_ROUNDS):
            new = [process for process in (root, *root.children(recursive=True)) if process not in tree]
            new = [process for process in new if process.pid != os.getpid()]
            tree += new
            for process in new:
                with suppress(psutil.Error):
                    process.suspend()
            if not new:
                break
        yield tree
    finally:
        for process in tree:
            with suppress(psutil.Error):
                process.resume()
