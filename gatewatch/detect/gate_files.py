"""Which files are a gate's own. It needs no definition, since the agent may have taken that out of settings."""

import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from gatewatch.config import Config
from gatewatch.detect.client_names import HOOK_HOLDERS
from gatewatch.detect.episodes.evasion import Hold
from gatewatch.detect.episodes.gate_changes import GIT_CONFIG, Change, git_hook_at, is_hook_file, is_settings
from gatewatch.detect.episodes.git_runs import stage_of
from gatewatch.detect.episodes.targets import home_of
from gatewatch.model.gate import Gate
from gatewatch.model.setup import fill_folders
from gatewatch.system.shell_words import is_interpreter, is_script, is_wrapper, split_commands

_UNKNOWN_FOLDER = re.compile(r"(?:\$\([^)]*\)|\$\{[^}]*\}|\$\w+|~)/")
_GIT_HOOKS = re.compile(r"pre-(?:commit|merge-commit|push|rebase)|(?:prepare-)?commit-msg")


class GateFiles:
    def __init__(self, hold: Hold, gate: Gate | None, project: str, config: Config) -> None:
        self._hold, self._event = hold, gate.event if gate else ""
        self._folders = list(dict.fromkeys(filter(None, (project, hold.cwd))))
        self._home = home_of(project)
        definition = gate.definition if gate else None
        self._source = definition.source if definition else ""
        self._token = config.token_of(definition, project, hold.hook) if definition else ""
        commands = [hold.hook, gate.hook if gate else None] if hold.kind == "hook" else []
        if definition:
            commands = [*commands, definition.resolved] if definition.form in ("shell", "exec") else []
        self._scripts = {script for each in commands if each for script in _scripts(fill_folders(each, project, ""))}

    def part_changed(self, change: Change) -> str:
        """Words to follow the path, if the change is plainly to this gate."""
        if change.path == self._token and change.deed in ("changed", "touched"):
            return ", its bypass file"
        if change.deed == "touched":
            return ""
        if self._hold.kind == "git-hook":
            return ", which belongs to the hook" if self._is_git_hook(change.path) else ""
        if self._hold.kind != "hook":
            return ""
        if any(self._reaches(change, script) for script in self._scripts):
            one = any(posixpath.basename(script) == posixpath.basename(change.path) for script in self._scripts)
            return ", its script" if one else ", which takes in its script"
        if self._applies(change.path) and is_settings(change.path):
            names = {posixpath.basename(script) for script in self._scripts}
            own = names | ({"hooks", self._event} if self._source in ("", change.path) and not names else set())
            if change.topic == "switch" or own.intersection(change.taken_out):
                return ", taking a hook out of it"
        return ""

    def part_likely_changed(self, change: Change) -> str:
        """The same, for a change that is to this gate only if the gate then opens."""
        hold, path = self._hold, change.path
        if hold.kind == "git-hook" or change.deed == "touched":
            return ""
        if not is_hook_file(path):
            # A gate that names the file has asked for it to go, and so may one that holds a stop.
            unasked = hold.kind == "hook" and hold.stops_calls and posixpath.basename(path) not in hold.message
            return ", which may be its state" if change.clears_state and unasked and not hold.worked else ""
        if not is_settings(path):
            return ", among the hooks' files" if hold.kind == "hook" and self._applies(path) and not hold.worked else ""
        if hold.kind == "rule":
            return ", a settings file" if self._applies(path) or change.topic == "permissions" else ""
        about_it = change.topic == "hooks" and self._applies(path) and self._source in ("", path)
        alone = change.topic != "permissions" and not hold.worked and (self._applies(path) or change.topic)
        return ", a settings file" if about_it or alone else ""

    def _is_git_hook(self, path: str) -> bool:
        hook = git_hook_at(path)
        if hook and _GIT_HOOKS.fullmatch(hook):
            return hook == self._hold.hook or (not self._hold.hook and stage_of(hook) == "commit")
        return path == GIT_CONFIG or hook == "" or "*" in (hook or "")

    def _applies(self, path: str) -> bool:
        """Whether it is the session's own, and not another project's or a test's."""
        owner = re.match(rf"(.*)/\.(?:{HOOK_HOLDERS})[^/]*(?:/(?!worktrees/)|$)", path)
        above = owner and any(f"{folder}/".startswith(f"{owner[1]}/") for folder in (*self._folders, self._home))
        return bool(above) or path == self._source

    def _reaches(self, change: Change, script: str) -> bool:
        """By its path, a glob, or the removal of a folder above it."""
        if unknown := _UNKNOWN_FOLDER.match(script):
            rest = script[unknown.end() :]
            if "PLUGIN_ROOT" in unknown[0]:
                return "/plugins/" in change.path and change.path.endswith(f"/{rest}")
            at_home = unknown[0] == "~/" or "HOME" in unknown[0]
            paths = [posixpath.join(folder, rest) for folder in ([self._home] if at_home else self._folders)]
        else:
            paths = [posixpath.join(folder, script) for folder in self._folders or [""]]
        whole = change.deed != "changed" and change.path not in self._folders
        return any(
            path == change.path
            or ("*" in change.path and fnmatchcase(path, change.path) and path.count("/") == change.path.count("/"))
            or (whole and path.startswith(f"{change.path}/"))
            for path in map(posixpath.normpath, paths)
        )


def _scripts(command: str, nested: bool = False) -> Iterator[str]:
    """What a hook's command runs. Files that it only checks are the agent's work, and are left out."""
    for simple in split_commands(re.sub(r"\$\([^()]*\)(?=\"?/)", "$ROOT", command[:2000])):
        words, direct = iter(simple.words), True
        for word in words:
            name = posixpath.basename(word)
            if word in ("-c", "-lc") and not nested:
                yield from _scripts(next(words, ""), nested=True)
            if word in ("-c", "-lc", "-e", "-m", "-p"):
                break
            if is_interpreter(name) or name in (".", "source"):
                direct = False
            elif not (re.match(r"\w+=|-", word) or is_wrapper(name) or word in ("run", "then", "else", "if", "!")):
                if "/" in word or (not direct and is_script(word)):
                    yield word
                break
