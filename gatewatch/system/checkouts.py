"""A folder's git checkout, read from git's own files. git itself is never run."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from gatewatch.system.file_view import OURS, FileView
from gatewatch.system.files import read_regular

DETACHED = "HEAD"
"""In place of a branch, as git and Claude Code put it."""


class Checkout(NamedTuple):
    root: str
    git_dir: str
    view: FileView = OURS

    @property
    def main(self) -> str:
        """The main checkout, if this is a worktree."""
        main, found, _ = self.git_dir.partition("/.git/worktrees/")
        return main if found else self.root

    def repository(self) -> str:
        """The folder that all its worktrees share: the main checkout, or else the bare repository."""
        real: Callable[[str], str] = os.path.realpath if self.view.is_ours else os.path.normpath
        if not (common := self._line("commondir")):
            return real(self.main)
        shared = real(os.path.join(self.git_dir, common))
        return os.path.dirname(shared) if os.path.basename(shared) in (".git", ".bare") else shared

    def branch(self) -> str:
        """Empty if the files do not tell, as with a reftable. A rebase keeps the name of its branch."""
        head = self._line("HEAD")
        if head and not head.startswith("ref:"):
            head = self._line("rebase-merge/head-name") or self._line("rebase-apply/head-name")
            return head.partition("refs/heads/")[2] or DETACHED
        return head.partition("refs/heads/")[2].removesuffix(".invalid")

    def _line(self, name: str) -> str:
        try:
            return os.fsdecode(read_regular(self.view.locate(f"{self.git_dir}/{name}"), 4096)).strip()
        except (OSError, ValueError):
            return ""

    def folders_with(self, inner: str) -> list[str] | None:
        """The subfolders that have tracked files under `inner`; None if the index does not tell."""
        try:
            index = read_regular(self.view.locate(f"{self.git_dir}/index"))
        except (OSError, ValueError):
            return None
        if index[:8] not in (b"DIRC\0\0\0\2", b"DIRC\0\0\0\3"):
            return None  # Later versions abbreviate their paths.
        found, wanted, at = set(), f"/{inner}/".encode(), 0
        while (at := index.find(wanted, at + 1)) > 0:
            end = index.find(b"\0", at)
            # A path follows twelve bits that give its length.
            starts = range(at - 1, max(at - 4096, 2), -1)
            if start := next((s for s in starts if int.from_bytes(index[s - 2 : s]) & 0xFFF == end - s), 0):
                found.add(f"{self.root}/{os.fsdecode(index[start:at])}")
        return sorted(found)


def checkout_of(project: str, view: FileView = OURS) -> Checkout | None:
    for folder in (Path(project), *Path(project).parents):
        if not (located := view.locate(str(folder / ".git"))):
            break
        marker = Path(located)
        try:
            if marker.is_dir():
                return Checkout(str(folder), str(folder / ".git"), view)
            if marker.is_file():
                named = marker.read_text().removeprefix("gitdir:").strip()
                return Checkout(str(folder), os.path.normpath(folder / named), view)
        except (OSError, ValueError):
            break
    return None
