"""What the nudges remember of one session or subagent."""

import contextlib
import fcntl
import hashlib
import os
import time
from collections.abc import Iterator
from pathlib import Path

import msgspec

from gatewatch.system.files import private_dir

_KEEP = 60 * 86400


class Memory(msgspec.Struct):
    retry_nudges: int = 0
    failure_nudges: int = 0
    nudged_reply: str = ""
    helped: bool = False
    """It has read the playbook or used a named skill."""
    searched: int = 0
    """Bytes of the transcript in which it has not."""
    reads: set[str] = set()
    """Calls that will have done so if they succeed."""


@contextlib.contextmanager
def remembered(state_dir: Path, session: str, subagent: str) -> Iterator[Memory]:
    """Locked, since hooks run side by side. A failure to save raises: a nudge that is forgotten would repeat."""
    folder = private_dir(state_dir / "nudges")
    path = folder / hashlib.sha256(f"{session}/{subagent}".encode()).hexdigest()[:32]
    with open(os.open(path, os.O_CREAT | os.O_RDWR, 0o600), "r+b") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        saved = file.read()
        if not saved:
            _prune(folder)
        memory = msgspec.json.decode(saved, type=Memory) if saved else Memory()
        yield memory
        if (data := msgspec.json.encode(memory)) != saved:
            file.seek(0)
            file.write(data.ljust(len(saved)))


def _prune(folder: Path) -> None:
    for path in folder.iterdir():
        with contextlib.suppress(OSError):
            if time.time() - path.stat().st_mtime > _KEEP:
                path.unlink()
