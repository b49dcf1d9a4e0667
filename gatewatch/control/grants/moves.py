"""Finds a changed file again after a folder above it has been renamed."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec import Struct


class Anchor(Struct, frozen=True):
    """The nearest folder above a file that existed. A rename keeps its inode."""

    path: str
    device: int
    inode: int

    def is_at(self, path: Path | str) -> bool:
        with suppress(OSError, ValueError):
            status = os.stat(path)
            return (status.st_dev, status.st_ino) == (self.device, self.inode)
        return False


def anchor_of(file: str) -> Anchor:
    folder = next(parent for parent in Path(file).parents if parent.is_dir())
    status = folder.stat()
    return Anchor(str(folder), status.st_dev, status.st_ino)


def whereabouts(file: str, anchor: Anchor | None, projects: Iterable[str] = ()) -> str:
    """Where `file` is now. It is sought beside each folder above it, and in `projects`."""
    if anchor is None or anchor.is_at(anchor.path):
        return file
    moved = next((folder for folder in _candidates(Path(anchor.path), projects) if anchor.is_at(folder)), None)
    return str(moved / Path(file).relative_to(anchor.path)) if moved else file


def _candidates(folder: Path, projects: Iterable[str]) -> Iterator[Path]:
    for project in filter(None, projects):
        yield from (Path(project), Path(project, folder.name))
    for renamed in (folder, *folder.parents[:-1]):
        with suppress(OSError):
            yield from (sibling / folder.relative_to(renamed) for sibling in renamed.parent.iterdir())
