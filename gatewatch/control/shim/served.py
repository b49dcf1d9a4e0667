"""The lines of the shim that name its data folder: one for each gatewatch that it serves."""

import os
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from gatewatch.system.file_view import OURS, FileView
from gatewatch.system.files import Stamp, read_regular, stamp

_NONE = "/dev/null"
_LONGEST = 1 << 20
_OTHERWISE = b"[[ -O $gw_dir ]] || "
_WORD = rb"""gw_dir=((?:'[^']*'|"'"|[^\s'"\\])+)"""
_LINES = re.compile(rb"^%b gw_line=\$1\n(?:%b%b\n)*" % (_WORD, re.escape(_OTHERWISE), _WORD), re.MULTILINE)


class Script(NamedTuple):
    """A shim as it is on disk."""

    text: bytes = b""
    folders: tuple[str, ...] = ()
    """Empty if it is missing, damaged or of version 0.1.0."""

    @property
    def bash(self) -> str:
        return os.fsdecode(self.text.partition(b"\n")[0].removeprefix(b"#!").removesuffix(b" -p"))

    def folder_used(self, view: FileView = OURS) -> str:
        """The one that the shim picks where the files are those of `view`."""
        return next((folder for folder in self.folders if is_present(folder, view)), "")


def is_present(folder: str, view: FileView = OURS) -> bool:
    """Another user's does not count, or that user could write grants."""
    with suppress(OSError, ValueError):
        return os.stat(view.locate(folder)).st_uid == os.geteuid()
    return False


def serving(text: bytes, folders: Sequence[str]) -> bytes:
    """That shim with these data folders. With only one, it has nothing to look for at each call."""
    first, *rest = (b"gw_dir=" + os.fsencode(shlex.quote(folder)) for folder in (*folders, _NONE))
    lines = [first + b" gw_line=$1", *(_OTHERWISE + line for line in rest if folders[1:]), b""]
    return _LINES.sub(lambda _: b"\n".join(lines), text, 1)


def read_script(path: Path | str) -> Script:
    return _read(str(path), stamp(str(path)))


@lru_cache(maxsize=16)
def _read(path: str, _: Stamp) -> Script:
    try:
        text = read_regular(path, _LONGEST)
    except (OSError, ValueError):
        return Script()
    lines = _LINES.search(text)
    named = ("".join(shlex.split(os.fsdecode(word))) for word in re.findall(_WORD, lines[0] if lines else b""))
    return Script(text, tuple(folder for folder in named if os.path.isabs(folder) and folder != _NONE))
