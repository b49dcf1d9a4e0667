"""Gemini CLI's JSON files, read as strictly as it reads them."""

import os
import re
import stat
from typing import NamedTuple

import orjson

from gatewatch.collectors.base import Record
from gatewatch.collectors.config_reading import LookedAt
from gatewatch.system.files import explain, read_regular

# The parsers of JSON with comments also take trailing commas, which the client rejects.
_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\]|\\.)*+")|//[^\n]*|/\*.*?(?:\*/|\Z)', re.S)


class JsonFile(NamedTuple):
    path: str
    content: Record
    problem: str = ""
    changed: float = 0.0


class Files(LookedAt):
    def read(self, path: str, comments: bool = False) -> JsonFile:
        if (changed := self.changed_at(path)) is None:
            return JsonFile(path, {})
        try:
            text = read_regular(self.view.locate(path)).decode(errors="replace")
            content = orjson.loads(_STRING_OR_COMMENT.sub(lambda found: found[1] or " ", text) if comments else text)
        except (OSError, ValueError) as error:
            return JsonFile(path, {}, explain(error))
        if not isinstance(content, dict):
            return JsonFile(path, {}, "it is not a JSON object")
        return JsonFile(path, content, "", changed)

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
