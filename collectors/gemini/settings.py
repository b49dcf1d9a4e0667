"""Gemini CLI's JSON files, read as strictly as it reads them."""

import os
import re
import stat
from typing import NamedTuple

import orjson

from gatewatch.collectors.base import Record
from gatewatch.system.file_view import FileView
from gatewatch.system.files import Stamp, explain, read_regular, stamp

# The parsers of JSON with comments also take trailing commas, which the client rejects.
_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*+")|//[^\n]*|/\*.*?(?:\*/|\Z)', re.S)


class JsonFile(NamedTuple):
    path: str
    content: Record
    problem: str = ""
    changed: float = 0.0


class Files:
    """Remembers what it has looked at, so that one reading can tell when it is out of date."""

    def __init__(self, view: FileView) -> None:
        self.view = view
        self._stamps: dict[str, Stamp] = {}

    def have_changed(self) -> bool:
        return any(stamp(self.view.locate(path)) != known for path, known in self._stamps.items())

    def listing(self, folder: str) -> list[str]:
        self._stamps[folder] = stamp(located := self.view.locate(folder))
        try:
            return sorted(os.listdir(located))
        except (OSError, ValueError):
            return []

    def read(self, path: str, comments: bool = False) -> JsonFile:
        known = self._stamps[path] = stamp(located := self.view.locate(path))
        if not known:
            return JsonFile(path, {})
        try:
            text = read_regular(located).decode(errors="replace")
            content = orjson.loads(_STRING_OR_COMMENT.sub(lambda found: found[1] or " ", text) if comments else text)
        except (OSError, ValueError) as error:
            return JsonFile(path, {}, explain(error))
        if not isinstance(content, dict):
            return JsonFile(path, {}, "it is not a JSON object")
        return JsonFile(path, content, "", known[0] / 1e9)

    def is_roots_alone(self, path: str) -> bool:
        """Whether only root can change the file and the folders above it."""
        try:
            statuses = [os.stat(self.view.locate(each)) for each in (path, *_above(path))]
        except (OSError, ValueError):
            return False
        return all(each.st_uid == 0 and not each.st_mode & (stat.S_IWGRP | stat.S_IWOTH) for each in statuses)


def _above(path: str) -> list[str]:
    parent = os.path.dirname(path)
    return [] if parent == path or not parent else [parent, *_above(parent)]


def setting(content: object, *keys: str) -> object:
    for key in keys:
        content = content.get(key) if isinstance(content, dict) else None
    return content
