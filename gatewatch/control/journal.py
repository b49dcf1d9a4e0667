"""The record of each grant in force, with all that is needed to undo it.

It is kept in files, not in the database, so that undoing never depends on the database.
"""

import math
import os
import time
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from gatewatch.control.files import write_atomically
from gatewatch.model.grants import Grant
from gatewatch.paths import Paths

NO_BOOT_CLOCK = "none"


class Removal(Struct):
    """A hook entry that is out of its settings file."""

    file: str
    event: str
    group: dict[str, Any]
    """Its group, without the hooks."""
    position: tuple[int, int]
    entry: dict[str, Any]
    before: bytes
    after: bytes


class Watched(Struct):
    """A gate whose next verdict will show whether the grant works."""

    session: str
    key: str
    event: str
    hook: str | None
    subagent: str | None
    blocks: int


class Entry(Struct):
    grant: Grant
    boot: str
    deadline: int
    """In seconds since that boot."""
    through_shim: bool = True
    watched: list[Watched] = []
    turn: int | None = None
    """The turn that it belongs to, if it must not outlast one."""
    token: str = ""
    removal: Removal | None = None
    audited: int = 0
    """Calls that are already in the audit trail."""
    ending: str = ""
    """Why it ended, while undoing it is still to be done."""


def boot_clock() -> tuple[str, float]:
    """This boot's id and age. Unlike the wall clock it cannot be set, and it runs on during sleep."""
    try:
        boot = Path("/proc/sys/kernel/random/boot_id").read_text().strip()
        return boot, float(Path("/proc/uptime").read_text().split()[0])
    except (OSError, ValueError, IndexError):
        return NO_BOOT_CLOCK, time.monotonic()


def new_entry(grant: Grant, **details: Any) -> Entry:
    boot, age = boot_clock()
    return Entry(grant, boot, math.ceil(age + grant.expires - grant.created), **details)


def is_due(entry: Entry, now: float) -> bool:
    """A clock that went back past the grant's start ends it too."""
    boot, age = boot_clock()
    in_time = entry.grant.created - 2 <= now < entry.grant.expires and boot == entry.boot and age < entry.deadline
    return bool(entry.ending) or not in_time


def folder(paths: Paths) -> Path:
    return paths.state_dir / "journal"


def path_of(paths: Paths, grant_id: str) -> Path:
    return folder(paths) / f"{grant_id}.json"


def ids(paths: Paths) -> list[str]:
    try:
        return sorted(name.removesuffix(".json") for name in os.listdir(folder(paths)) if name.endswith(".json"))
    except OSError:
        return []


def save(paths: Paths, entry: Entry) -> None:
    write_atomically(path_of(paths, entry.grant.id), msgspec.json.encode(entry))


def load(paths: Paths, grant_id: str) -> Entry | None:
    """None if it is gone. Raises ValueError if it is damaged."""
    try:
        return msgspec.json.decode(path_of(paths, grant_id).read_bytes(), type=Entry)
    except FileNotFoundError:
        return None
    except msgspec.DecodeError as error:
        raise ValueError(f"{path_of(paths, grant_id)} is damaged ({error})") from None
