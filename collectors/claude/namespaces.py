"""Places a registration that was written in another process table, such as a container's."""

import os
import sys
from contextlib import suppress
from typing import Literal

import psutil

from gatewatch.system.files import read_regular
from gatewatch.system.processes import start_ticks

_TOPMOST = "pid:[4026531836]"
"""The kernel's first namespace, which no other can see into."""


def place_of(domain: str) -> Literal["here", "nearby", "far", "unknown"]:
    """A Linux client writes `linux:MACHINE-ID:pid:[INODE]`. A namespace `nearby` may lie inside ours."""
    system, _, rest = domain.partition(":")
    if system != "linux":
        return "far" if system and sys.platform == "linux" else "unknown"
    machine, _, namespace = rest.partition(":")
    try:
        ours = os.readlink("/proc/self/ns/pid")
    except OSError:
        return "far"
    with suppress(OSError):
        if machine != (read_regular("/etc/machine-id").decode().strip() or machine):
            return "far"
    return "here" if namespace == ours else "far" if namespace == _TOPMOST else "nearby"


def outer_pid(pid: int, ticks: str) -> int | None:
    """A Linux host sees a container's process under another pid, with the same start time."""
    for outer in psutil.pids() if ticks.isdigit() and sys.platform == "linux" else ():
        with suppress(OSError):
            if outer != pid and start_ticks(outer) == ticks:
                status = read_regular(f"/proc/{outer}/status").decode(errors="replace")
                if status.partition("\nNSpid:")[2].partition("\n")[0].split()[-1:] == [str(pid)]:
                    return outer
    return None
