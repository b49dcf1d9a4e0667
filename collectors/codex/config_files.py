"""Codex's config files, read as strictly as Codex reads them, once and again only when they change."""

import os
import time
import tomllib
from typing import NamedTuple

import orjson

from gatewatch.collectors.base import Record
from gatewatch.collectors.codex.files import names_in
from gatewatch.system.file_view import OURS, FileView
from gatewatch.system.files import Stamp, stamp

_RECHECK_SECONDS = 1.5


class ConfigFile(NamedTuple):
    path: str
    content: Record
    problem: str = ""
    changed: float = 0.0


class ConfigFiles:
    def __init__(self, view: FileView = OURS) -> None:
        self.view = view
        self._stamps: dict[str, Stamp] = {}
        self._parsed: dict[str, ConfigFile] = {}
        self._checked = time.monotonic()

    def forget_if_changed(self) -> bool:
        if time.monotonic() - self._checked < _RECHECK_SECONDS:
            return False
        self._checked = time.monotonic()
        if all(stamp(self.view.locate(path)) == known for path, known in self._stamps.items()):
            return False
        self._stamps, self._parsed = {}, {}
        return True

    def listing(self, folder: str) -> list[str]:
        located = self.view.locate(folder)
        self._stamps[folder] = stamp(located)
        return names_in(located)

    def read(self, path: str) -> ConfigFile:
        if path not in self._parsed:
            located = self.view.locate(path)
            known = self._stamps[path] = stamp(located)
            self._parsed[path] = (
                ConfigFile(path, *_parse(path, located), known[0] / 1e9) if known else ConfigFile(path, {})
            )
        return self._parsed[path]


def table(content: object, *keys: str) -> Record:
    """The table under `keys`, or an empty one where anything else is found."""
    for key in keys:
        content = content.get(key) if isinstance(content, dict) else None
    return content if isinstance(content, dict) else {}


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
