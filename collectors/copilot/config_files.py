"""Copilot's config files, each read as strictly as Copilot reads it, with a note of what was looked at."""

import os
from collections.abc import Iterator
from typing import NamedTuple

import orjson
import pyjson5

from gatewatch.collectors.base import Record
from gatewatch.system.file_view import FileView
from gatewatch.system.files import Stamp, read_regular, stamp

_DEEPEST = 8


class ConfigFile(NamedTuple):
    path: str
    content: Record
    problem: str = ""
    unreadable: bool = False
    """Copilot may have been able to read it."""


class ConfigFiles:
    def __init__(self, view: FileView) -> None:
        self.view = view
        self._stamps: dict[str, Stamp] = {}

    def have_changed(self) -> bool:
        return any(stamp(self.view.locate(path)) != known for path, known in self._stamps.items())

    def changed_at(self, path: str) -> float:
        """0 if there is no such file or folder."""
        known = self._stamps.setdefault(path, stamp(self.view.locate(path)))
        return known[0] / 1e9 if known else 0.0

    def listing(self, folder: str) -> list[os.DirEntry[str]]:
        self.changed_at(folder)
        try:
            with os.scandir(self.view.locate(folder)) as entries:
                return sorted((each for each in entries if not each.name.startswith(".")), key=lambda each: each.name)
        except (OSError, ValueError):
            return []

    def hook_files(self, folder: str, depth: int = 0) -> Iterator[str]:
        """Copilot takes a folder's files from the last name to the first, and then the folders in it."""
        entries = self.listing(folder)[::-1]
        yield from (f"{folder}/{each.name}" for each in entries if each.name.endswith(".json") and not each.is_dir())
        for each in entries if depth < _DEEPEST else ():
            if each.is_dir():
                yield from self.hook_files(f"{folder}/{each.name}", depth + 1)

    def read(self, path: str, lenient: bool = False) -> ConfigFile:
        """Only the files in Copilot's own folder may have comments or a byte order mark."""
        self.changed_at(path)
        if self._stamps[path] is None:
            return ConfigFile(path, {})
        try:
            data = read_regular(self.view.locate(path))
            content = pyjson5.decode(data.decode("utf-8-sig")) if lenient else orjson.loads(data)
        except OSError as error:
            return ConfigFile(path, {}, f"{path} cannot be read: {error.strerror}", unreadable=True)
        except (ValueError, RecursionError, pyjson5.Json5Exception) as error:
            # The lenient parser quotes the file, which may hold a token.
            cause = "" if lenient else f" ({error}); it takes no comments and no byte order mark there"
            return ConfigFile(path, {}, f"Copilot CLI ignores {path}, since it is not valid JSON{cause}")
        if not isinstance(content, dict):
            return ConfigFile(path, {}, f"Copilot CLI ignores {path}, since it is not a JSON object")
        return ConfigFile(path, content)
