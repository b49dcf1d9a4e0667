"""One reading of a session's configuration, which keeps note of what it could not see."""

import os
from collections.abc import Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

import orjson

from gatewatch.collectors.base import Record
from gatewatch.collectors.claude.json_files import JsonFiles, Loader, load_json, load_listing
from gatewatch.collectors.records import table_of
from gatewatch.model.setup import Scope
from gatewatch.text import encodable


class Layer(NamedTuple):
    """One source of settings."""

    scope: Scope
    source: str
    content: Record

    def table(self, name: str) -> Record:
        return table_of(self.content.get(name))


class Survey:
    def __init__(self, files: JsonFiles, project: str, arguments: Sequence[str]) -> None:
        self.files, self.project, self.arguments = files, project, arguments
        self.problems: list[str] = []
        self.unseen: list[str] = []

    def read(self, path: str, load: Loader = load_json, watch: bool = True) -> Record:
        file = self.files.read(path, load, watch)
        if file.problem:
            self.problems.append(encodable(file.problem))
            self.miss(f"{path}, which cannot be read")
        return file.content

    def listing(self, folder: str, watch: bool = True) -> dict[str, bool]:
        """Whether each entry is a folder, by name."""
        return self.read(folder, load_listing, watch)

    def miss(self, what: str) -> None:
        self.unseen.append(encodable(what))

    def path(self, given: str) -> str:
        return os.path.normpath(os.path.join(self.project, self.files.view.expanduser(given)))

    def flag(self, name: str) -> list[str]:
        values = [value for flag, value in pairwise(self.arguments) if flag == name]
        return values + [given.partition("=")[2] for given in self.arguments if given.startswith(name + "=")]

    def flag_list(self, name: str) -> list[str]:
        """For a flag that takes every word up to the next flag."""
        rests = (self.arguments[at + 2 :] for at, given in enumerate(self.arguments) if given == name)
        return self.flag(name) + [word for rest in rests for word in takewhile(lambda w: w[:1] != "-", rest)]

    def json_flag(self, name: str) -> tuple[str, Record] | None:
        """The source and content of a flag that takes JSON, or a file of it."""
        if not (values := self.flag(name)):
            return None
        if not values[-1].lstrip().startswith("{"):
            path = self.path(values[-1])
            if self.files.read(path).stamp is None:
                self.miss(f"{path}, given to {name}, which is gone")
            return path, self.read(path)
        try:
            return name, orjson.loads(values[-1])
        except orjson.JSONDecodeError:
            self.problems.append(f"the JSON given to {name} is not valid")
            self.miss(f"the JSON given to {name}, which cannot be read")
            return None
