"""Finds rollouts in folders that may be missing."""

import os
from collections.abc import Iterator


def walk(folder: str) -> Iterator[os.DirEntry[str]]:
    """Every file below `folder`, newest day first."""
    try:
        with os.scandir(folder) as found:
            entries = sorted(found, key=lambda entry: entry.name, reverse=True)
    except OSError:
        return
    for entry in entries:
        if entry.is_dir(follow_symlinks=False):
            yield from walk(entry.path)
        else:
            yield entry
