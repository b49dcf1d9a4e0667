"""What the kernel knows of a listening socket: who holds it, and whether they take its connections."""

import contextlib
import os
import socket
import struct
import sys
import time
from collections.abc import Callable
from typing import Any

import psutil

from gatewatch.system.processes import UNREADABLE

_MAC_PEER_PID = (0, 2)  # SOL_LOCAL, LOCAL_PEERPID
_UNIX_CONNECTING = "02"
_holders: dict[object, int] = {}
"""The pid that last held each address. Looking there first saves a walk through every process."""
_next_search: dict[object, float] = {}
_SEARCH_PAUSE = 30.0  # after a walk in vain, as for another user's daemon


def unix_holder(connection: socket.socket) -> int | None:
    """The process that listens at the other end."""
    name = _unix_name(connection)
    return _holder(name, "unix", lambda found: os.fsdecode(found.laddr or "") == name, _peer_pid(connection))


def unix_path_holder(path: str) -> int | None:
    return _holder(path, "unix", lambda found: found.laddr == path, None)


def port_holder(host: str, port: int) -> int | None:
    """The process that listens on a port of this machine. `host` is a numeric address."""
    if not _is_local(host):
        return None

    def listens(found: Any) -> bool:
        return bool(found.status == "LISTEN" and found.laddr.port == port and found.laddr.ip in (host, "0.0.0.0", "::"))

    return _holder((host, port), "tcp", listens, None)


def _is_local(host: str) -> bool:
    own = (found.address for addresses in psutil.net_if_addrs().values() for found in addresses)
    return host.startswith("127.") or host in own


def _holder(address: object, kind: str, listens: Callable[[Any], bool], hint: int | None) -> int | None:
    def holds(pid: int) -> bool:
        try:
            return any(map(listens, psutil.Process(pid).net_connections(kind)))
        except UNREADABLE:
            return False

    # The hint is whoever called listen(), which may since have forked and gone.
    found = next((pid for pid in (hint, _holders.get(address)) if pid and holds(pid)), None)
    if found is None and time.monotonic() >= _next_search.get(address, 0):
        try:
            pids = {each.pid for each in psutil.net_connections(kind) if each.pid and listens(each)}
        except UNREADABLE:  # macOS lists sockets one process at a time
            pids = set(filter(holds, psutil.pids()))
        found = _eldest(pids, holds)
        _next_search[address] = 0 if found else time.monotonic() + _SEARCH_PAUSE
    if found:
        _holders[address] = found
    return found


def _eldest(pids: set[int], holds: Callable[[int], bool]) -> int | None:
    """Workers share their parent's socket."""
    pid = min(pids, default=None)
    with contextlib.suppress(psutil.Error):
        while pid and (parent := psutil.Process(pid).ppid()) > 1 and holds(parent):
            pid = parent
    return pid


def _peer_pid(connection: socket.socket) -> int | None:
    try:
        if sys.platform == "darwin":
            return connection.getsockopt(*_MAC_PEER_PID) or None
        else:
            credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, struct.calcsize("3i"))
            return struct.unpack("3i", credentials)[0] or None
    except OSError:
        return None


def _unix_name(connection: socket.socket) -> str:
    return os.fsdecode(connection.getpeername()).replace("\0", "@")


def still_queued(connection: socket.socket) -> bool:
    """Whether the kernel holds a connection that its listener has not accepted. Only Linux tells."""
    try:
        if connection.family == socket.AF_UNIX:
            name = _unix_name(connection)
            return any(row[5] == _UNIX_CONNECTING and row[7:] == [name] for row in _table("unix", 7))
        ours, theirs = (f":{end[1]:04X}" for end in (connection.getsockname(), connection.getpeername()))
        rows = _table("tcp", 10) + _table("tcp6", 10)
    except OSError:
        return False
    # Until it is accepted, the listener's end (established, or waiting to close) has no inode.
    return any(r[1].endswith(theirs) and r[2].endswith(ours) and r[3] in ("01", "08") and r[9] == "0" for r in rows)


def _table(name: str, columns: int) -> list[list[str]]:
    try:
        with open(f"/proc/net/{name}", errors="surrogateescape") as file:
            rows = [line.rstrip("\n").split(None, columns) for line in file]
    except OSError:
        return []
    return [row for row in rows[1:] if len(row) >= columns]
