"""Opens files that others control. A named pipe or a device in a file's place would block the reader for ever."""

import io
import os
import stat
from pathlib import Path


def open_regular(path: str | Path) -> io.FileIO:
    """Unbuffered. Raises OSError for anything but a regular file."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise OSError(0, "not a regular file", os.fspath(path))
    return io.FileIO(descriptor)


def read_regular(path: str | Path, limit: int = -1) -> bytes:
    with open_regular(path) as file:
        return file.read(limit)
