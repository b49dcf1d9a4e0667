"""Finds the script that a hook's command runs, without running anything."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from gatewatch.model.setup import HookDef

_INTERPRETER = re.compile(r"(ba|z|da)?sh|python[\d.]*|node|ruby|perl|bun|deno|tsx|npx|uvx?|env|exec|timeout")
_SCRIPT_SUFFIX = re.compile(r"\.(sh|bash|py|[cm]?js|ts|rb|pl)$")
_INLINE_CODE = ("-c", "-e", "-m", "-p")


def _script(hook: HookDef) -> tuple[str, bool] | None:
    """The first command's script, and whether it is run directly."""
    lexer = shlex.shlex(hook.command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:
        return None
    direct = True
    for word in words:
        if word in _INLINE_CODE or not word.strip("();<>|&"):
            break
        if re.match(r"\w+=", word):
            continue
        if _INTERPRETER.fullmatch(os.path.basename(word)):
            direct = direct and os.path.basename(word) in ("env", "exec", "timeout")
        elif "/" in word or (not direct and _SCRIPT_SUFFIX.search(word)):
            return word, direct
        elif direct and not word[0].isdigit():
            break
    return None


def _expanded(written: str, hook: HookDef, project: str, home: Path) -> str:
    folders = {"CLAUDE_PROJECT_DIR": project, "CLAUDE_PLUGIN_ROOT": hook.plugin_root, "HOME": str(home)}
    script = re.sub(r"\$(?:\{(\w+)\}|(\w+))", lambda name: folders.get(name[1] or name[2]) or name[0], written)
    return re.sub(r"^~(?=/)", lambda _: str(home), script)


def script_of(hook: HookDef, project: str, home: Path) -> str:
    """Its real path; empty if the hook runs none."""
    found = _script(hook) if hook.form in ("shell", "exec") else None
    return os.path.realpath(os.path.join(project, _expanded(found[0], hook, project, home))) if found else ""


def script_problems(hook: HookDef, project: str, home: Path) -> Iterator[tuple[str, str]]:
    """Each as a topic and a text."""
    found = _script(hook) if hook.form in ("shell", "exec") else None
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
        yield "relative-path", f"{written} is relative, so it fails once the agent changes folder; make it absolute"
        if not project:
            return
    path = os.path.normpath(os.path.join(project, script))
    if project and not os.path.isdir(project):
        return
    if not os.path.exists(path):
        yield "missing-script", f"{path} is missing, so the hook either denies everything or enforces nothing"
    elif direct and not os.access(path, os.X_OK):
        yield "missing-script", f"{path} is not executable, so the hook enforces nothing; run chmod +x on it"
