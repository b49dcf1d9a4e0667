"""Reads what recipes look at on disk: a loop's state file, and scripts that may be copies of its hook."""

import os
import re
from collections.abc import Iterable
from functools import lru_cache

from gatewatch.config.recipes.format import Loop, Recipe, programs
from gatewatch.detect.commands_used import gist
from gatewatch.model.recipes import LoopFile
from gatewatch.model.setup import HookDef
from gatewatch.system.file_view import OURS, FileView
from gatewatch.system.files import Stamp, read_regular, stamp
from gatewatch.text import decode_saved, lazy_pattern
from gatewatch.times import parse_timestamp

_MOST_BYTES = 1 << 16
_FRONT_MATTER = lazy_pattern(r"(?ms)\s*---[ \t]*\n(.*?)^---[ \t]*$(.*)")
# Not as YAML: the hook reads it line by line, and its own script writes quotes into it unescaped.
_ENTRY = lazy_pattern(r"""(?m)^(\w+):[ \t]*["']?(.*?)["']?(?:[ \t]+#.*)?[ \t]*$""")


def read_loop_file(project: str, loop: Loop, view: FileView = OURS) -> LoopFile | None:
    """None if there is none that can be read."""
    try:
        text = decode_saved(read_regular(view.locate(os.path.join(project, loop.file)), _MOST_BYTES), errors="replace")
    except (OSError, ValueError):
        return None
    if not (found := _FRONT_MATTER.match(text)):
        return None
    values = dict(_ENTRY.findall(found[1]))
    session = values.get(loop.session, "")
    return LoopFile(
        round=_number(values.get(loop.round, "")),
        limit=_number(values.get(loop.limit, "")),
        session=session if session != "null" and re.fullmatch(r"[\w-]{1,80}", session, re.ASCII) else "",
        started=parse_timestamp(values.get(loop.started)),
        task=gist(found[2]),
    )


def _number(text: str) -> int:
    return int(text) if re.fullmatch(r"[0-9]{1,9}", text) else 0


def copied_scripts(
    recipes: Iterable[Recipe], hooks: Iterable[HookDef], project: str, view: FileView = OURS
) -> dict[str, str]:
    """The recipe whose script each Stop hook runs a copy of, by the hook's resolved command."""
    marked = [recipe for recipe in recipes if recipe.know.script]
    return {
        hook.resolved: recipe.name
        for hook in hooks
        if hook.event == "Stop" and hook.form in ("shell", "exec")
        for words in programs(hook.resolved)[:4]
        if (path := view.locate(os.path.join(project, view.expanduser(re.sub(r"^\$\{?HOME\}?/", "~/", words[0])))))
        for recipe in marked
        if _holds(path, stamp(path), recipe.know.script)
    }


@lru_cache(maxsize=1024)
def _holds(path: str, version: Stamp, marks: tuple[str, ...]) -> bool:
    try:
        text = read_regular(path, _MOST_BYTES) if version else b""
    except OSError:
        return False
    return all(mark.encode() in text for mark in marks)
