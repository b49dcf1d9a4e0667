"""What the inventory needs to know of a project's git repository. git itself is never run."""

import os
from pathlib import Path
from typing import NamedTuple

from gatewatch.system.files import read_regular


class Checkout(NamedTuple):
    root: str
    git_dir: str

    @property
    def main(self) -> str:
        """The main checkout, if this is a worktree."""
        main, found, _ = self.git_dir.partition("/.git/worktrees/")
        return main if found else self.root

    def folders_with(self, inner: str) -> list[str] | None:
        """The subfolders that have tracked files under `inner`; None if the index does not tell."""
        try:
            index = read_regular(f"{self.git_dir}/index")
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


def checkout_of(project: str) -> Checkout | None:
    for folder in (Path(project), *Path(project).parents):
        marker = folder / ".git"
        try:
            if marker.is_dir():
                return Checkout(str(folder), str(marker))
            if marker.is_file():
                named = marker.read_text().removeprefix("gitdir:").strip()
                return Checkout(str(folder), os.path.normpath(folder / named))
        except (OSError, ValueError):
            break
    return None
