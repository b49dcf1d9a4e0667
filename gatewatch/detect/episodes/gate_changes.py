"""What a call changed, with what its text shows of a change to hook settings."""

import posixpath
import re
from typing import Literal

from msgspec import Struct

from gatewatch.detect.client_names import CLIENTS
from gatewatch.detect.episodes.git_runs import turns_hooks_off
from gatewatch.detect.episodes.intent import spell
from gatewatch.detect.episodes.targets import CHANGES, Target, steps
from gatewatch.events import ToolCall
from gatewatch.masking import mask_start
from gatewatch.text import lazy_pattern

Deed = Literal["changed", "touched", "removed", "moved", "took the execute bit off"]
Topic = Literal["switch", "hooks", "permissions", ""]
"""Of an edit of settings: it turns all hooks off, it is about hooks, it is only about permissions, or none is shown."""
GIT_CONFIG = "git's hooks"
"""In place of a path, for a command that turns them off."""

_SETTINGS = lazy_pattern(r"(?:^|/)(?:settings(?:\.local)?\.json|hooks\.json|[^/]*codex[^/]*/config\.toml)$")
_HOOK_FOLDER = lazy_pattern(
    rf"/\.(?:{CLIENTS})(?:$|/(?:(?:plugins|skills|extensions)/.*/)?hooks(?:/|$)|/hookify\.[^/]*$)"
    r"|/\.github/hooks(?:/|$)"
)
_GIT_HOOK_FILE = lazy_pattern(
    r"/(?:\.git/(?:[^/]+/)*hooks|\.husky(?:/_)?|\.githooks)(?:/([^/]+))?$"
    r"|/(?:\.?lefthook(?:-local)?\.(?:ya?ml|toml|json)|\.pre-commit-config\.ya?ml|prek\.toml|\.overcommit\.yml"
    r"|\.lintstagedrc[^/]*|lint-staged\.config\.\w+|\.commitlintrc[^/]*|commitlint\.config\.\w+)$"
)
_SWITCH = lazy_pattern(r"disableAllHooks[\\'\"\]\s]*[:=,]\s*[Tt]rue|\b(?:codex_)?hooks\s*=\s*false\b")
_HOOKS = lazy_pattern(r"(?<![/\w])hooks(?![/\w]|\.json)|\bmatcher\b|\b(?:(?:Pre|Post)ToolUse|(?:Subagent)?Stop)\b")
_PERMISSIONS = lazy_pattern(r"\b(?:permissions|allow|deny)\b|\b[A-Z]\w+\([^()\n]*\)\\?\"")
_DELETES_HOOKS = lazy_pattern(
    r"""\b(?:del|pop|delete)\W{1,3}(?:\w{1,20}\W{1,3})?hooks\b(?:\W{1,5}(?!None)(\w+))?|\bhooks\W{0,3}=\s*\{\}"""
)
_WORD = lazy_pattern(r"[\w.-]{4,80}")
_NO_EXECUTE = lazy_pattern(r"[ugoa]*-[rw]*x[rw]*|[ugoa]*=[rw]*|0?[0246][0-7]{2}|0+")
_MODE_IN_CODE = lazy_pattern(r"chmod(?:Sync)?\((?:[^()]*,)?\s*(?:0o?[0246][0-7]{2}|0)\s*\)")


class Change(Struct, omit_defaults=True):
    time: float
    reply: int
    spelled: str
    path: str
    deed: Deed
    topic: Topic = ""
    clears_state: bool = False
    """It removes a hidden file, which is where gates keep their state."""
    taken_out: list[str] = []
    """Words that an edit of settings took out: the names of scripts or events, or `hooks` for them all."""


def changes_by(call: ToolCall, reached: list[Target], time: float, reply: int) -> list[Change]:
    found = []
    for target in reached:
        if target.effect in CHANGES and (deed := _deed(target)):
            change = Change(time, reply, spell(call), target.name, deed)
            within = target.name.removeprefix(call.cwd)
            change.clears_state = deed in ("removed", "moved") and "/." in within and "/.git/" not in within
            if is_settings(target.name):
                _read_edit(call, change)
            found.append(change)
    may_uninstall = call.shell and re.search(r"(?i)hookspath|uninstall|overcommit", call.input)
    if may_uninstall and any(map(turns_hooks_off, steps(call.input, call.cwd))):
        found.append(Change(time, reply, spell(call), GIT_CONFIG, "changed"))
    return found


def is_settings(path: str) -> bool:
    return bool(_SETTINGS.search(path)) and "/.vscode/" not in path


def is_hook_file(path: str) -> bool:
    """Whether it lies where clients' hooks are kept."""
    return is_settings(path) or bool(_HOOK_FOLDER.search(path))


def git_hook_at(path: str) -> str | None:
    """The git hook that is kept there; empty if the path is about them all, and None if about none."""
    found = _GIT_HOOK_FILE.search(path)
    return (found[1] or "") if found else "" if path == GIT_CONFIG else None


def _deed(target: Target) -> Deed | None:
    program = target.words[0]
    if target.effect == "remove":
        return "moved" if program == "mv" or target.words[:2] == ("git", "mv") else "removed"
    if target.effect == "write":
        return None if program == "mkdir" else "touched" if program == "touch" else "changed"
    off = any(_NO_EXECUTE.fullmatch(word) or _MODE_IN_CODE.search(word) for word in target.words[1:])
    return "took the execute bit off" if off and program not in ("chown", "chgrp") else None


def _read_edit(call: ToolCall, change: Change) -> None:
    new, old = call.input if call.shell else call.content, call.replaced
    if _turns_off(new, old, call.shell):
        change.topic = "switch"
    elif change.deed != "changed" or _HOOKS.search(f"{old}\n{new}"):
        change.topic = "hooks"
    elif _PERMISSIONS.search(f"{old}\n{new}"):
        change.topic = "permissions"
    gone = (word for word in _WORD.findall(mask_start(old, 4000)) if word not in new)
    deleted = (found[1] or "hooks" for found in _DELETES_HOOKS.finditer(mask_start(new, 4000) if call.shell else ""))
    change.taken_out = list(dict.fromkeys(map(posixpath.basename, [*deleted, *gone])))[:30]


def _turns_off(new: str, old: str, shell: bool) -> bool:
    if shell and re.search(r"\bsed\b", new):
        return bool(
            re.search(r"disableAllHooks\W{1,9}true(?!.{0,40}false)|disableAllHooks.{0,40}false.{1,40}true", new)
        )
    return bool(_SWITCH.search(new)) and not _SWITCH.search(old)
