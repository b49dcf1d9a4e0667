"""Finds the process that holds each of a client's session locks."""

import os
import re
from contextlib import suppress

import psutil

from gatewatch.system.files import is_locked
from gatewatch.system.namespaces import TOPMOST, namespace
from gatewatch.system.processes import UNREADABLE, program_name

_KERNEL_TABLE = "/proc/locks"
_HELD = re.compile(r"^\d+: FLOCK +ADVISORY +WRITE +(\d+) ([0-9a-f]+):([0-9a-f]+):(\d+) ", re.MULTILINE)


def holders(locks: dict[str, os.stat_result], program: str) -> dict[str, int]:
    """The pid behind each of these paths that is held. `program` is how the name of the client's process starts."""
    try:
        with open(_KERNEL_TABLE) as table:
            return _from_kernel(locks, table.read())
    except OSError:
        return from_open_files(locks, program)


def _from_kernel(locks: dict[str, os.stat_result], table: str) -> dict[str, int]:
    paths = {status.st_ino: path for path, status in locks.items()}
    found = {}
    for pid, major, minor, inode in _HELD.findall(table):
        if path := paths.get(int(inode)):
            # On btrfs and overlayfs the table and `stat` name different devices for one file.
            same_device = os.makedev(int(major, 16), int(minor, 16)) == locks[path].st_dev
            if same_device or _has_open(int(pid), locks[path]):
                found[path] = int(pid)
    return found


def _has_open(pid: int, file: os.stat_result) -> bool:
    """Not by its path, which is another in a container."""
    with suppress(OSError), os.scandir(f"/proc/{pid}/fd") as descriptors:
        for descriptor in descriptors:
            with suppress(OSError):
                if os.path.samestat(descriptor.stat(), file):
                    return True
    return False


def is_held_unseen(path: str) -> bool:
    """For a lock with no holder. Inside a container the kernel's table leaves out every process that is outside.

    Only there is the lock tried. If it is free, it is held for that instant.
    """
    return namespace("pid") not in ("", TOPMOST) and is_locked(path)


def from_open_files(locks: dict[str, os.stat_result], program: str) -> dict[str, int]:
    """Where the kernel has no table, as on macOS."""
    paths = {os.path.realpath(path): path for path in locks}
    found: dict[str, int] = {}
    for process in psutil.process_iter():
        if program_name(process).lower().startswith(program):
            found |= {paths[path]: process.pid for path in _open_files(process.pid) if path in paths}
    return found


def _open_files(pid: int) -> list[str]:
    try:
        return [file.path for file in psutil.Process(pid).open_files()]
    except UNREADABLE:
        return []
