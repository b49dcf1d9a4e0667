"""Finds the script that a hook's command runs, without running anything."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from gatewatch.model.setup import HookDef
from gatewatch.system.shell_words import is_interpreter, is_script, is_wrapper, split_commands

_INLINE_CODE = ("-c", "-e", "-m", "-p")


def _script(hook: HookDef) -> tuple[str, bool] | None:
    """The first command's script, and whether it is run directly."""
    commands, direct = split_commands(hook.command) if hook.form in ("shell", "exec") else [], True
    for word in commands[0].words if commands else ():
        name = os.path.basename(word)
        if word in _INLINE_CODE:
            break
        if is_interpreter(name):
            direct = False
        elif re.match(r"\w+=", word) or is_wrapper(name):
            continue
        elif "/" in word or (not direct and is_script(word)):
            return word, direct
        elif direct:
            break
    return None


def _expanded(written: str, hook: HookDef, project: str, home: Path) -> str:
    script = hook.fill(written, project)
    return re.sub(r"^~(?=/)|\$HOME\b|\$\{HOME\}", lambda _: str(home), script)


def script_of(hook: HookDef, project: str, home: Path) -> str:
    """Its real path; empty if the hook runs none."""
    found, folder = _script(hook), hook.runs_in(project)
    return os.path.realpath(os.path.join(folder, _expanded(found[0], hook, project, home))) if found else ""


def script_problems(hook: HookDef, project: str, home: Path) -> Iterator[tuple[str, str]]:
    """Each as a topic and a text."""
    found = _script(hook)
    if not found or found[0].startswith("@"):
        return
    written, direct = found
    if "CLAUDE_PLUGIN_ROOT" in written and not hook.plugin_root:
        yield "missing-script", "CLAUDE_PLUGIN_ROOT is set only for a plugin's hooks, so its script will not be found"
        return
    script = _expanded(written, hook, project, home)
    if re.search(r"[$`*]", script):
        return
    if not os.path.isabs(script):
        if "PWD" not in dict(hook.folders):
            yield "relative-path", f"{written} is relative, so it fails once the agent changes folder; make it absolute"
        if not project:
            return
    path = os.path.normpath(os.path.join(hook.runs_in(project), script))
    if project and not os.path.isdir(project):
        return
    if not os.path.exists(path):
        yield "missing-script", f"{path} is missing, so the hook either denies everything or enforces nothing"
    elif direct and not os.access(path, os.X_OK):
        yield "missing-script", f"{path} is not executable, so the hook cannot start; run chmod +x on it"
