"""Signs that a config folder is also used from a container or another machine."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import orjson
import psutil

from gatewatch.collectors.containers import project_signs
from gatewatch.collectors.records import text_field
from gatewatch.system.files import read_regular
from gatewatch.system.processes import start_ticks


def container_signs(config_dir: Path, projects: Iterable[str]) -> Iterator[str]:
    """Each as a phrase. `projects` are those of the folder's sessions."""
    for file in config_dir.glob("sessions/[0-9]*.json"):
        with suppress(OSError, ValueError, AttributeError):
            record = orjson.loads(read_regular(file, 1 << 20))
            domain = text_field(record, "pidDomain")
            if _is_foreign(domain) if domain else _runs_under_another_pid(file.stem, text_field(record, "procStart")):
                yield f"a client in {text_field(record, 'cwd')} is registered from another process table"
    yield from project_signs(config_dir, projects)


def _is_foreign(domain: str) -> bool:
    """A Linux client writes `linux:MACHINE-ID:pid:[INODE]`."""
    system, _, rest = domain.partition(":")
    if system != "linux":
        return False
    machine, _, namespace = rest.partition(":")
    try:
        if namespace != os.readlink("/proc/self/ns/pid"):
            return True
    except OSError:
        return True
    with suppress(OSError):
        return machine != (read_regular("/etc/machine-id").decode().strip() or machine)
    return False


def _runs_under_another_pid(pid: str, ticks: str) -> bool:
    """Older clients name no namespace, but a Linux host sees the process, with the same start time."""
    if not ticks.isdigit() or start_ticks(int(pid)) == ticks:
        return False
    for outer in psutil.pids():
        with suppress(OSError):
            if start_ticks(outer) == ticks:
                status = read_regular(f"/proc/{outer}/status").decode(errors="replace")
                if status.partition("\nNSpid:")[2].partition("\n")[0].split()[-1:] == [pid]:
                    return True
    return False
