"""Copilot's config files, each read as strictly as Copilot reads it, with a note of what was looked at."""

import os
from collections.abc import Iterator
from typing import NamedTuple

import orjson
import pyjson5

from gatewatch.collectors.base import Record
from gatewatch.collectors.config_reading import LookedAt
from gatewatch.system.files import read_regular

_DEEPEST = 8


class ConfigFile(NamedTuple):
    path: str
    content: Record
    problem: str = ""
    unreadable: bool = False
    """Copilot may have been able to read it."""


class ConfigFiles(LookedAt):
    def listing(self, folder: str) -> list[str]:
        return [name for name in super().listing(folder) if not name.startswith(".")]

    def hook_files(self, folder: str, depth: int = 0) -> Iterator[str]:
        """Copilot takes a folder's files from the last name to the first, and then the folders in it."""
        paths = [f"{folder}/{name}" for name in reversed(self.listing(folder))]
        folders = [path for path in paths if os.path.isdir(self.view.locate(path))]
        yield from (path for path in paths if path.endswith(".json") and path not in folders)
        for path in folders if depth < _DEEPEST else ():
            yield from self.hook_files(path, depth + 1)

    def read(self, path: str, lenient: bool = False) -> ConfigFile:
        """Only the files in Copilot's own folder may have comments or a byte order mark."""
        if self.changed_at(path) is None:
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
