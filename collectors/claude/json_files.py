"""Settings files, parsed once and again only when they change."""

import os
import stat
import time
from typing import NamedTuple

import orjson

from gatewatch.collectors.base import Record
from gatewatch.saved_text import decode_saved

_RECHECK_SECONDS = 1.5


class JsonFile(NamedTuple):
    stamp: tuple[int, int, int] | None
    content: Record
    problem: str = ""


_MISSING = JsonFile(None, {})


class JsonFiles:
    def __init__(self) -> None:
        self._files: dict[str, JsonFile] = {}
        self._checked = time.monotonic()
        self._generation = 0

    def generation(self) -> int:
        """Grows when any path that was asked for has changed."""
        if time.monotonic() - self._checked > _RECHECK_SECONDS:
            self._checked = time.monotonic()
            if any(_stamp(path) != file.stamp for path, file in self._files.items()):
                self._files.clear()
                self._generation += 1
        return self._generation

    def read(self, path: str) -> JsonFile:
        if path not in self._files:
            self._files[path] = _read(path)
        return self._files[path]

    def listing(self, folder: str) -> list[str]:
        """The JSON files of a folder, in order."""
        self._files[folder] = JsonFile(_stamp(folder), {})
        try:
            return sorted(f"{folder}/{name}" for name in os.listdir(folder) if name.endswith(".json"))
        except OSError:
            return []


def _stamp(path: str) -> tuple[int, int, int] | None:
    try:
        status = os.stat(path)
    except (OSError, ValueError):
        return None
    return status.st_mtime_ns, status.st_size, status.st_mode


def _read(path: str) -> JsonFile:
    stamp = _stamp(path)
    if stamp is None:
        return _MISSING
    if not stat.S_ISREG(stamp[2]):
        return JsonFile(stamp, {}, f"{path} is not a regular file")
    try:
        with open(path, "rb") as file:
            content = orjson.loads(decode_saved(file.read()).strip() or "{}")
    except OSError as error:
        return JsonFile(stamp, {}, f"{path} cannot be read: {error.strerror}")
    except orjson.JSONDecodeError as error:
        return JsonFile(stamp, {}, f"{path} is not valid JSON at line {error.lineno}: {error.msg}")
    except UnicodeError as error:
        return JsonFile(stamp, {}, f"{path}: {error}")
    return JsonFile(stamp, content) if type(content) is dict else JsonFile(stamp, {}, f"{path} is not a JSON object")
