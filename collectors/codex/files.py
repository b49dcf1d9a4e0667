"""Cheap questions about files that may be missing."""

import os
from collections.abc import Iterator


def names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except (OSError, ValueError):
        return []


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
