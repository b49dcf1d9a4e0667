"""Writing files so that a crash, a full disk or a second gatewatch leaves them whole."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gatewatch.errors import GatewatchError
from gatewatch.paths import private_dir


@contextmanager
def staged(path: Path, data: bytes, mode: int = 0o600) -> Iterator[Path]:
    """A complete copy beside `path`, ready to be renamed over it."""
    draft = path.with_name(f".{path.name}.gatewatch-{os.urandom(4).hex()}")
    try:
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(data)
            file.flush()
            os.fchmod(file.fileno(), mode)
            os.fsync(file.fileno())
        yield draft
    finally:
        with suppress(OSError):
            draft.unlink()


def write_atomically(path: Path, data: bytes, mode: int = 0o600) -> None:
    private_dir(path.parent)
    with staged(path, data, mode) as draft:
        draft.replace(path)


@contextmanager
def locked(folder: Path, patience: float = 10.0) -> Iterator[None]:
    """Keep other gatewatch processes and threads out of `folder`. Needs no free space."""
    handle = os.open(private_dir(folder), os.O_RDONLY)
    try:
        deadline = time.monotonic() + patience
        while True:
            try:
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    raise Busy(f"another gatewatch holds {folder}; try again") from None
                time.sleep(0.02)
        yield
    finally:
        os.close(handle)


class Busy(GatewatchError):
    """A lock was not to be had."""


def explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)
