"""Points out the config folders of the same home that have live sessions and are not watched."""

import os
import shlex
import time
from collections import deque
from collections.abc import Callable, Collection, Iterator
from pathlib import Path

import orjson

from gatewatch.agents.agent import Agent
from gatewatch.collectors.base import Collector
from gatewatch.model.snapshot import Notice
from gatewatch.paths import Paths
from gatewatch.text import encodable, plural

_SEARCH_EVERY, _LOOK_EVERY = 30.0, 5.0
_DEEPEST, _MOST_FOLDERS, _LARGEST = 3, 1500, 300
_NOT_ENTERED = frozenset({"Desktop", "Documents", "Downloads", "Library", "Movies", "Music", "Pictures"})
"""macOS asks the user before a program may look into these."""
_BULKY = frozenset({".cache", ".git", ".npm", ".Trash", ".venv", "node_modules"})


class OtherFolders:
    def __init__(self, paths: Paths, makers: dict[Agent, Callable[[Path], Collector]]) -> None:
        self._paths, self._makers = paths, makers
        self._collectors: dict[tuple[Agent, str], Collector] = {}
        self._live: dict[tuple[Agent, str], set[str]] = {}
        self._searched = self._looked = -_SEARCH_EVERY

    def notices(self, shown: Collection[str]) -> Iterator[Notice]:
        """`shown` are the live sessions that are watched; a folder may share them through a link."""
        if time.monotonic() - self._searched >= _SEARCH_EVERY:
            self._searched, self._looked = time.monotonic(), -_LOOK_EVERY
            self._search()
        if time.monotonic() - self._looked >= _LOOK_EVERY:
            self._looked = time.monotonic()
            self._live = {
                key: {presence.session for presence in collector.presences() if presence.alive}
                for key, collector in self._collectors.items()
            }
        for (agent, folder), live in self._live.items():
            if unseen := live.difference(shown):
                yield Notice(encodable(self._text(agent, folder, len(unseen))), "info")

    def _search(self) -> None:
        names = [agent.default_dir.lstrip(".") for agent in self._makers]
        marks = {agent.mark for agent in self._makers}
        found, known = list(_config_folders(str(self._paths.home), names, marks)), self._collectors
        self._collectors = {}
        for agent, make in self._makers.items():
            met = {os.path.realpath(folder) for folder in self._paths.folders(agent)}
            for folder in (folder for folder in found if _is_marked(folder, agent.mark)):
                if (real := os.path.realpath(folder)) not in met:
                    met.add(real)
                    key = (agent, folder)
                    self._collectors[key] = known.get(key) or make(Path(folder))

    def _text(self, agent: Agent, folder: str, count: int) -> str:
        # A flag replaces the folders that are watched, and the config adds to them.
        flags = shlex.join(
            word for each in (*self._paths.folders(agent), folder) for word in (agent.dir_flag, str(each))
        )
        entry = orjson.dumps(encodable(folder)).decode()
        return (
            f"{folder} has {plural(count, f'live {agent.title} session')} that gatewatch does not watch. Run it with "
            f"`{flags}`, or add `{agent.dirs_key} = [{entry}]` under [sources] in {self._paths.config_file}."
        )


def _config_folders(home: str, names: list[str], marks: set[str]) -> Iterator[str]:
    """The nearest first. Below the second level only hidden folders and those named after a client are entered."""
    inside, queue, left = os.path.realpath(home) + "/", deque([(home, 1)]), _MOST_FOLDERS
    while queue and left > 0:
        parent, depth = queue.popleft()
        for entry in _folders_in(parent, _MOST_FOLDERS if depth == 1 else _LARGEST):
            if (depth == 1 and entry.name in _NOT_ENTERED) or entry.name in _BULKY:
                continue
            if entry.is_symlink() and not os.path.realpath(entry).startswith(inside):
                continue
            left -= 1
            named = any(name in entry.path[len(home) :].lower() for name in names)
            if any(_is_marked(entry.path, mark) for mark in marks):
                yield entry.path
            elif depth < _DEEPEST and named:
                queue.appendleft((entry.path, depth + 1))
            elif depth == 1 or (depth < _DEEPEST and entry.path[len(home) :].startswith("/.")):
                queue.append((entry.path, depth + 1))


def _folders_in(parent: str, most: int) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(parent) as listing:
            return [entry for _, entry in zip(range(most), listing, strict=False) if _is_folder(entry)]
    except OSError:
        return []


def _is_folder(entry: os.DirEntry[str]) -> bool:
    """A link is judged by where it leads, which is not looked at yet."""
    return entry.is_symlink() or entry.is_dir(follow_symlinks=False)


def _is_marked(folder: str, mark: str) -> bool:
    try:
        return os.stat(f"{folder}/{mark}").st_uid == os.getuid()
    except OSError:
        return False
