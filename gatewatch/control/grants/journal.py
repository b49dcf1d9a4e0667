"""The record of each grant in force, with all that is needed to undo it.

It is kept in files, not in the database, so that undoing never depends on the database.
"""

import math
import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import msgspec
from msgspec import Struct

from gatewatch.control.grants.moves import Anchor
from gatewatch.events import Effect
from gatewatch.model.grants import Grant
from gatewatch.paths import Paths
from gatewatch.system.files import read_regular, write_atomically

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
    committed: bool = False
    """The latest commit had the hook."""


class Watched(Struct):
    """A gate whose next verdict will show whether the grant works."""

    session: str
    key: str
    event: str
    hook: str | None
    subagent: str | None
    blocks: int
    transcript: str = ""
    offset: int = 0
    """The transcript's size when the grant was made."""
    refused: list[int] = []
    """Checksums of the calls that had been refused; 0 for a stop or a prompt."""
    tools: list[str] = []
    """The tools of which the gate has been refusing one call after another."""
    format: str = ""
    effect: Effect = ""
    """That of its latest block."""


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
    anchor: Anchor | None = None
    restored: bool = True
    """Whether the changed file was seen to be as before, once the change was undone."""
    only_subagents: list[str] = []
    """Those whose turns it ends, where it cannot reach the session's own."""
    wrapped: bool = False
    """The shim is reached through a wrapped command, and not as a shell prefix."""

    @property
    def changed_file(self) -> str:
        return self.removal.file if self.removal else self.token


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


def path_of(paths: Paths, grant_id: str) -> Path:
    return paths.journal_dir / f"{grant_id}.json"


def ids(paths: Paths) -> list[str]:
    try:
        return sorted(name.removesuffix(".json") for name in os.listdir(paths.journal_dir) if name.endswith(".json"))
    except OSError:
        return []


def entries(paths: Paths) -> list[Entry]:
    """Those that can be read."""
    found: list[Entry] = []
    for grant_id in ids(paths):
        with suppress(OSError, ValueError):
            found += filter(None, [load(paths, grant_id)])
    return found


def save(paths: Paths, entry: Entry) -> None:
    write_atomically(path_of(paths, entry.grant.id), msgspec.json.encode(entry))


def load(paths: Paths, grant_id: str) -> Entry | None:
    """None if it is gone. Raises ValueError if it is damaged."""
    try:
        return msgspec.json.decode(read_regular(path_of(paths, grant_id)), type=Entry)
    except FileNotFoundError:
        return None
    except msgspec.DecodeError as error:
        raise ValueError(f"{path_of(paths, grant_id)} is damaged ({error})") from None
