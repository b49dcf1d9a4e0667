"""Settings files and folder listings, read once and again only when they change."""

import os
import time
from collections.abc import Callable
from typing import NamedTuple

import orjson

from gatewatch.collectors.base import Record
from gatewatch.system.file_view import OURS, FileView
from gatewatch.system.files import Stamp, read_regular, stamp
from gatewatch.text import decode_saved

_RECHECK_SECONDS = 1.5

Loader = Callable[[str], object]
"""Reads a path. It raises OSError, or a ValueError whose text follows the path in a sentence."""


class JsonFile(NamedTuple):
    stamp: Stamp
    """None if nothing is there."""
    content: Record
    problem: str = ""


def load_json(path: str) -> object:
    try:
        return orjson.loads(decode_saved(read_regular(path)).strip() or "{}")
    except orjson.JSONDecodeError as error:
        raise ValueError(f"is not valid JSON at line {error.lineno}: {error.msg}") from None


def load_listing(folder: str) -> object:
    """Whether each entry is a folder, by name and in order."""
    try:
        with os.scandir(folder) as entries:
            return dict(sorted((entry.name, os.path.isdir(entry)) for entry in entries))
    except NotADirectoryError:
        return {}


class JsonFiles:
    def __init__(self, view: FileView = OURS) -> None:
        self.view = view
        self._files: dict[tuple[str, Loader], JsonFile] = {}
        self._earlier: dict[tuple[str, Loader], JsonFile] = {}
        self._watched: dict[str, Stamp] = {}
        self._checked = time.monotonic()
        self._generation = 0

    def generation(self) -> int:
        """Grows when any path that was asked for has changed."""
        if time.monotonic() - self._checked > _RECHECK_SECONDS:
            self._checked = time.monotonic()
            if any(stamp(self.view.locate(path)) != known for path, known in self._watched.items()):
                self._earlier, self._files, self._watched = self._files, {}, {}
                self._generation += 1
        return self._generation

    def read(self, path: str, load: Loader = load_json, watch: bool = True) -> JsonFile:
        """Without `watch`, a change is noticed only along with another."""
        key = (path, load)
        if key not in self._files:
            located = self.view.locate(path)
            now, earlier = stamp(located), self._earlier.get(key)
            unchanged = earlier is not None and earlier.stamp == now and not earlier.problem
            self._files[key] = earlier if earlier and unchanged else _read(path, located, now, load)
        if watch:
            self._watched.setdefault(path, self._files[key].stamp)
        return self._files[key]


def _read(path: str, located: str, stamp: Stamp, load: Loader) -> JsonFile:
    if stamp is None:
        return JsonFile(None, {})
    try:
        content = load(located)
    except OSError as error:
        return JsonFile(stamp, {}, f"{path} cannot be read: {error.strerror}")
    except UnicodeError as error:
        return JsonFile(stamp, {}, f"{path}: {error}")
    except ValueError as error:
        return JsonFile(stamp, {}, f"{path} {error}")
    return JsonFile(stamp, content) if type(content) is dict else JsonFile(stamp, {}, f"{path} is not a JSON object")
