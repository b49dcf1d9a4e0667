"""Files that others control, and files that must stay whole through a crash, a full disk or a second gatewatch."""

import fcntl
import io
import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from gatewatch.errors import GatewatchError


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
def locked(path: Path, patience: float = 10.0) -> Iterator[None]:
    """Keep other gatewatch processes and threads out of a folder, or off a file. Needs no free space."""
    handle = os.open(path if path.is_file() else private_dir(path), os.O_RDONLY)
    try:
        deadline = time.monotonic() + patience
        while True:
            try:
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    raise Busy(f"another gatewatch holds {path}; try again") from None
                time.sleep(0.02)
        yield
    finally:
        os.close(handle)


class Busy(GatewatchError, TimeoutError):
    """A lock was not to be had."""


def explain(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return str(error)


def open_regular(path: str | Path) -> io.FileIO:
    """Unbuffered. Raises OSError for anything but a regular file: a pipe or a device could block for ever."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(0, "not a regular file", os.fspath(path))
    return io.FileIO(descriptor)


def read_regular(path: str | Path, limit: int = -1) -> bytes:
    with open_regular(path) as file:
        return file.read(limit)


def private_dir(path: Path) -> Path:
    """Make `path`, and any missing parent, readable by this user alone."""
    if not path.is_dir():
        private_dir(path.parent)
        path.mkdir(mode=0o700, exist_ok=True)
    return path


Stamp = tuple[int, int, int] | None
"""Change time, size and inode. That time also moves when a file becomes readable, or is rewritten under its old one."""


def names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except (OSError, ValueError):
        return []


def stamp(path: str) -> Stamp:
    try:
        status = os.stat(path)
    except PermissionError:
        return 0, 0, 0  # Something may be there.
    except (OSError, ValueError):
        return None
    return status.st_ctime_ns, status.st_size, status.st_ino


def stamp_at(path: str) -> str:
    """Empty if there is no such file."""
    try:
        return stamp_of(os.stat(path))
    except (OSError, ValueError):
        return ""


def stamp_of(status: os.stat_result) -> str:
    """As it is stored."""
    return f"{status.st_size} {status.st_ctime_ns} {status.st_ino}"


def is_locked(path: Path | str) -> bool:
    """Whether a process has it locked for writing. A free lock is taken for an instant."""
    try:
        with open_regular(path) as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
