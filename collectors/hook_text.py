"""Reads what a hook is made of, without running it: its command, and the scripts that the command names."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress

from gatewatch.model.setup import HookDef
from gatewatch.system.file_view import OURS, FileView
from gatewatch.system.files import read_regular
from gatewatch.system.shell_words import is_script, split_commands

_MOST_BYTES = 256 << 10
_COMMENT = re.compile(r"^\s*(?:#|//).*", re.MULTILINE)


def expand(word: str, hook: HookDef, project: str, home: str) -> str:
    """With the folders that a hook's shell would fill in. Any other variable stays."""
    filled = hook.fill(word, project)
    return re.sub(r"^~(?=/)|\$HOME\b|\$\{HOME\}", lambda _: home, filled)


def hook_text(hook: HookDef, project: str, home: str, view: FileView = OURS) -> str:
    """Without comment lines. Empty for a hook that runs no program."""
    if hook.form not in ("shell", "exec"):
        return ""
    scripts = (data for _, data in named_files(hook, project, home, view) if b"\0" not in data)
    return "\n".join([hook.command, *(_COMMENT.sub("", data.decode(errors="replace")) for data in scripts)])


def named_files(hook: HookDef, project: str, home: str, view: FileView = OURS) -> Iterator[tuple[str, bytes]]:
    """The scripts and programs that its command gives by their paths, each with its start."""
    for words in [list(hook.argv)] if hook.argv else [command.words for command in split_commands(hook.resolved)]:
        for word in (word for word in words if is_script(word) or ("/" in word and word is words[0])):
            with suppress(OSError, ValueError):
                path = expand(word, hook, project, home if view.is_ours else view.home)
                path = os.path.join(hook.runs_in(project), path)
                yield os.path.normpath(path), read_regular(view.locate(path), _MOST_BYTES)
