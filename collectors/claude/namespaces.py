"""Places a registration, which may have been written in another process table, such as a container's."""

import os
import sys
from contextlib import suppress
from typing import Literal, NamedTuple

import psutil

from gatewatch.collectors.base import Record
from gatewatch.collectors.claude.strays import client_arguments
from gatewatch.collectors.records import text_field
from gatewatch.system.file_view import OURS, FileView
from gatewatch.system.files import read_regular
from gatewatch.system.liveness import began_by
from gatewatch.system.namespaces import TOPMOST, namespace, pids_of, root_of, sees_every_process
from gatewatch.system.processes import UNREADABLE, start_ticks
from gatewatch.times import parse_timestamp

Place = Literal["here", "nearby", "far", "unknown"]
"""`nearby` is another process table of this machine. `far` may be on any machine."""

_SLOWEST_START = 120.0
"""How long after its process began a client may have registered."""


class Origin(NamedTuple):
    """What a registration says of its process. A Linux client writes the domain `linux:MACHINE-ID:pid:[INODE]`."""

    pid: int
    ticks: str
    """Since boot. Empty unless the client runs on Linux."""
    registered: float
    system: str
    machine: str
    table: str

    @classmethod
    def of(cls, record: Record) -> "Origin":
        system, _, rest = text_field(record, "pidDomain").partition(":")
        machine, _, table = rest.partition(":") if system == "linux" else ("", "", "")
        start, registered = str(record.get("procStart")), parse_timestamp(record.get("startedAt"))
        ticks = start if start.isascii() and start.isdigit() and len(start) < 20 else ""
        return cls(record["pid"], ticks, registered, system, machine, table)

    def place(self) -> Place:
        if sys.platform != "linux":
            return "far" if self.system == "linux" or self.ticks else "unknown"
        if not self.system:
            return self._place_by_ticks()
        if self.system != "linux" or self.machine != _machine_id(OURS):
            return "far"
        return "here" if self.table == namespace("pid") else "nearby" if self.machine else "far"

    def _place_by_ticks(self) -> Place:
        """Older clients write no domain."""
        if not (self.ticks and self.registered > psutil.boot_time()):
            return "unknown"
        began = psutil.boot_time() + int(self.ticks) / os.sysconf("SC_CLK_TCK")
        if not -_SLOWEST_START < self.registered - began < _SLOWEST_START:
            return "far"
        # Another process had its pid all the while, or our table is younger than it.
        rival, first = start_ticks(self.pid), start_ticks(1)
        outside = (rival and int(rival) < int(self.ticks)) or (first and int(first) > int(self.ticks))
        return "nearby" if outside else "unknown"

    def is_contained(self, place: Place) -> bool:
        """From inside a container, another process table may as well be the host's."""
        nested = self.table not in ("", TOPMOST) or place == "nearby"
        return nested and place != "here" and namespace("pid") in ("", TOPMOST)

    def would_be_seen(self, place: Place) -> bool:
        """Whether its process has ended if it is not found."""
        if place != "nearby":
            return place == "here"
        return sees_every_process() or any(namespace("pid", pid) == self.table != "" for pid in psutil.pids())

    def processes(self) -> list[int]:
        """Those here that fit, by our pids. A host sees a container's under another pid, with the same start time."""
        if not self.ticks or sys.platform != "linux" or self.system not in ("", "linux"):
            return []
        if self._fits(self.pid):
            return [self.pid]
        return [] if self.table == namespace("pid") else [pid for pid in psutil.pids() if self._fits(pid)]

    def _fits(self, pid: int) -> bool:
        if start_ticks(pid) != self.ticks or (pids := pids_of(pid))[-1] != self.pid:
            return False
        if self.system:
            table, root, nested = namespace("pid", pid), root_of(pid), len(pids) > 1
            if table != self.table if table else nested == (self.table == namespace("pid")):
                return False
            # The numbers of namespaces repeat from machine to machine.
            if (root or not nested) and self.machine != _machine_id(FileView(root) if root else OURS):
                return False
        # Pids and ticks repeat from boot to boot. A client only seems younger than its file if the clock was set.
        with suppress(*UNREADABLE):
            process = psutil.Process(pid)
            return not self.registered or began_by(process, self.registered) or client_arguments(process) is not None
        return False


def _machine_id(view: FileView) -> str:
    with suppress(OSError):
        return read_regular(view.locate("/etc/machine-id"), 256).decode(errors="replace").strip()
    return ""
