"""What holds a process in from outside: its user, and on Linux its namespaces, root, filters and security label."""

import os
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import psutil

_NAMESPACES = ("mnt", "net", "pid", "user", "ipc")
_LIMITS = ("NoNewPrivs", "Seccomp_filters", "Seccomp", "CapBnd", "CapEff")


def _status(pid: int) -> dict[str, str]:
    with suppress(OSError):
        lines = Path(f"/proc/{pid}/status").read_text(errors="replace").splitlines()
        return {name: value.strip() for name, _, value in (line.partition(":") for line in lines)}
    return {}


def umask(process: psutil.Process) -> int:
    """The strictest usual one, where the system does not tell."""
    return int(_status(process.pid).get("Umask", "077"), 8)


def confinement(process: psutil.Process) -> dict[str, str]:
    status, found = _status(process.pid), {"user id": str(process.uids().effective)}
    found |= {name: status[name] for name in _LIMITS if name in status}
    for name in _NAMESPACES:
        with suppress(OSError):
            found[f"{name} namespace"] = os.readlink(f"/proc/{process.pid}/ns/{name}")
    with suppress(OSError):
        found["root folder"] = str(os.stat(f"/proc/{process.pid}/root").st_ino)
    with suppress(OSError):
        found["security label"] = Path(f"/proc/{process.pid}/attr/current").read_text(errors="replace")
    return found


def escapes(was: Mapping[str, str]) -> list[str]:
    """The ways in which a child of this process might be freer than a process that was confined so."""
    now = confinement(psutil.Process())
    unlimited = [name for name in ("NoNewPrivs", "Seccomp", "Seccomp_filters") if was.get(name) == "0"]
    return sorted(name for name in {*now, *was} if now.get(name) != was.get(name) and name not in unlimited)
