"""Finds the `.claude/skills` folders below a project. The client loads one when it touches a file beside it.

An untracked skill beyond the nearest folders is missed, as is one in a folder that was added with `/add-dir`.
"""

import os
import time
from typing import NamedTuple

from gatewatch.system.checkouts import checkout_of
from gatewatch.system.file_view import OURS, FileView

_SKILLS = ".claude/skills"
_MOST_FOLDERS = 200
_KEPT_SECONDS = 120.0
_NOT_SEARCHED = frozenset({"node_modules", "__pycache__", "site-packages"})


class Nested(NamedTuple):
    folders: tuple[str, ...] = ()
    complete: bool = True


class NestedSkills:
    def __init__(self, view: FileView = OURS) -> None:
        self._view = view
        self._found: dict[str, Nested] = {}
        self._since = time.monotonic()

    def below(self, project: str) -> Nested:
        if time.monotonic() - self._since > _KEPT_SECONDS:
            self._found, self._since = {}, time.monotonic()
        if project not in self._found:
            self._found[project] = _search(project, self._view) if project else Nested()
        return self._found[project]


def _search(project: str, view: FileView) -> Nested:
    """The nearest folders are looked at. In a larger tree, git's index stands in for the rest."""
    queue, owners = [project], set()
    for count, folder in enumerate(queue):
        if count == _MOST_FOLDERS:
            break
        names = _subfolders(view.locate(folder))
        if ".claude" in names and folder != project:
            owners.add(folder)
        queue += [f"{folder}/{name}" for name in names if name[0] != "." and name not in _NOT_SEARCHED]
    tracked: list[str] | None = []
    if len(queue) > _MOST_FOLDERS:
        checkout = checkout_of(project, view)
        tracked = checkout.folders_with(_SKILLS) if checkout else None
    owners.update(folder for folder in tracked or () if folder.startswith(project + "/"))
    return Nested(tuple(f"{folder}/{_SKILLS}" for folder in sorted(owners)), tracked is not None)


def _subfolders(folder: str) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            return sorted(e.name for e in entries if e.name == ".claude" or e.is_dir(follow_symlinks=False))
    except (OSError, ValueError):
        return []
