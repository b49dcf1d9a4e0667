"""Finds the process that holds each of Codex's thread locks. It never takes a lock itself."""

import os
import re

import psutil

from gatewatch.system.processes import UNREADABLE, program_name

_KERNEL_TABLE = "/proc/locks"
_HELD = re.compile(r"^\d+: FLOCK +ADVISORY +WRITE +(\d+) ([0-9a-f]+):([0-9a-f]+):(\d+) ", re.MULTILINE)


def holders(locks: dict[str, os.stat_result]) -> dict[str, int]:
    """The pid behind each of these paths that is held."""
    try:
        with open(_KERNEL_TABLE) as table:
            return _from_kernel(locks, table.read())
    except OSError:
        return from_open_files(locks)


def _from_kernel(locks: dict[str, os.stat_result], table: str) -> dict[str, int]:
    paths = {status.st_ino: path for path, status in locks.items()}
    found = {}
    for pid, major, minor, inode in _HELD.findall(table):
        if path := paths.get(int(inode)):
            # On btrfs and overlayfs the table and `stat` name different devices for one file.
            same_device = os.makedev(int(major, 16), int(minor, 16)) == locks[path].st_dev
            if same_device or os.path.realpath(path) in _open_files(int(pid)):
                found[path] = int(pid)
    return found


def from_open_files(locks: dict[str, os.stat_result]) -> dict[str, int]:
    """Where the kernel has no table, as on macOS."""
    paths = {os.path.realpath(path): path for path in locks}
    found: dict[str, int] = {}
    for process in psutil.process_iter():
        if program_name(process).lower().startswith("codex"):
            found |= {paths[path]: process.pid for path in _open_files(process.pid) if path in paths}
    return found


def _open_files(pid: int) -> list[str]:
    try:
        return [file.path for file in psutil.Process(pid).open_files()]
    except UNREADABLE:
        return []
