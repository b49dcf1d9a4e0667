"""Codex's config files, read as strictly as Codex reads them, once and again only when they change."""

import os
import time
import tomllib
from typing import NamedTuple

import orjson

from gatewatch.collectors.base import Record
from gatewatch.collectors.config_reading import LookedAt
from gatewatch.collectors.records import table_of, value_at
from gatewatch.system.file_view import OURS, FileView

_RECHECK_SECONDS = 1.5


class ConfigFile(NamedTuple):
    path: str
    content: Record
    problem: str = ""
    changed: float = 0.0


class ConfigFiles(LookedAt):
    def __init__(self, view: FileView = OURS) -> None:
        super().__init__(view)
        self._parsed: dict[str, ConfigFile] = {}
        self._checked = time.monotonic()

    def forget_if_changed(self) -> bool:
        if time.monotonic() - self._checked < _RECHECK_SECONDS:
            return False
        self._checked = time.monotonic()
        if not self.have_changed():
            return False
        self._stamps, self._parsed = {}, {}
        return True

    def read(self, path: str) -> ConfigFile:
        if path not in self._parsed:
            changed = self.changed_at(path)
            found = ({}, "") if changed is None else _parse(path, self.view.locate(path))
            self._parsed[path] = ConfigFile(path, *found, changed or 0.0)
        return self._parsed[path]


def table(content: object, *keys: str) -> Record:
    """The table under `keys`, or an empty one where anything else is found."""
    return table_of(value_at(content, *keys))


def _parse(path: str, located: str) -> tuple[Record, str]:
    if not os.path.isfile(located):
        return {}, f"{path} is not a regular file"
    try:
        with open(located, "rb") as file:
            data = file.read()
        if path.endswith(".toml"):
            return tomllib.loads(data.decode("utf-8-sig")), ""
        if data.startswith(b"\xef\xbb\xbf"):
            return {}, f"Codex ignores {path}, since it starts with a byte order mark; save it as plain UTF-8"
        content = orjson.loads(data)
    except OSError as error:
        return {}, f"{path} cannot be read: {error.strerror}"
    except (ValueError, RecursionError) as error:
        return {}, f"Codex cannot parse {path}, so it runs none of its hooks: {error}"
    return (content, "") if isinstance(content, dict) else ({}, f"Codex ignores {path}, since it is not a JSON object")
