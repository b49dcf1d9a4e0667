"""What Linux tells of a process's namespaces. Other systems tell nothing."""

import os
import re
import subprocess
from contextlib import suppress

from gatewatch.system.files import read_regular
from gatewatch.system.processes import start_ticks

TOPMOST = "pid:[4026531836]"
"""The kernel's first pid namespace, which holds all others."""


def namespace(kind: str, pid: int | None = None) -> str:
    """Ours without a pid. Empty if it cannot be read, as for another user's process."""
    try:
        return os.readlink(f"/proc/{pid or 'self'}/ns/{kind}")
    except OSError:
        return ""


def shares_namespace(kind: str, pid: int) -> bool:
    return namespace(kind, pid) == namespace(kind) != ""


def pids_of(pid: int) -> list[int]:
    """Its pid here, and then in each namespace down to its own. Any user may read these."""
    with suppress(OSError, ValueError):
        status = read_regular(f"/proc/{pid}/status").decode(errors="replace")
        return [int(each) for each in status.partition("\nNSpid:")[2].partition("\n")[0].split()] or [pid]
    return [pid]


def sees_every_process() -> bool:
    """`hidepid` hides other users' processes, and the first one with them."""
    return namespace("pid") == TOPMOST and start_ticks(1) is not None


def root_of(pid: int) -> str:
    """Where its root folder can be read. Empty if it cannot."""
    root = f"/proc/{pid}/root"
    return root if os.path.isdir(f"{root}/.") else ""


def mount_points() -> set[str]:
    """Ours. `os.path.ismount` misses a folder that is mounted from the same file system."""
    try:
        lines = read_regular("/proc/self/mountinfo").splitlines()
    except OSError:
        return set()
    escaped = (line.split(b" ")[4] for line in lines)
    return {os.fsdecode(re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), path)) for path in escaped}


def hostname_of(pid: int) -> str:
    """No file shows another namespace's name, so our own `uname` is run in that one namespace. Empty if refused."""
    for owner in ((), ("--user", "--preserve-credentials")):
        with suppress(OSError, subprocess.SubprocessError):
            command = ["nsenter", "--target", str(pid), *owner, "--uts", "uname", "-n"]
            done = subprocess.run(command, env={}, stdin=subprocess.DEVNULL, capture_output=True, timeout=2, check=True)
            return done.stdout.decode(errors="replace").strip()
    return ""
