"""The commands that the shim treats as hooks. It only runs any other line."""

import hashlib
import os
from collections.abc import Iterable
from functools import cache

from gatewatch.collectors.own_hooks import is_own_hook
from gatewatch.collectors.shim_log import hook_list_folder
from gatewatch.masking import mask
from gatewatch.model.setup import HookDef, Setup
from gatewatch.model.snapshot import Notice, Snapshot
from gatewatch.paths import Paths
from gatewatch.system.files import explain, private_dir, read_regular, write_atomically
from gatewatch.text import encodable


def hook_id(command: str) -> str:
    """Starts with the length, which the shim can work out without starting a process."""
    data = encodable(command).encode()
    return f"{len(data)}-{hashlib.sha256(data).hexdigest()[:16]}"


def spellings(hook: HookDef) -> list[str]:
    """The lines that the shim may be handed for a hook. Some clients fill in its folders first."""
    filled = hook.command.replace("${CLAUDE_PLUGIN_ROOT}", hook.plugin_root) if hook.plugin_root else hook.command
    return list(dict.fromkeys((hook.command, hook.line if hook.wrapper else filled)))


def list_hooks(paths: Paths, hooks: Iterable[HookDef]) -> None:
    """Adds to the list."""
    wanted = (hook for hook in hooks if hook.form == "shell" and not is_own_hook(paths.data_dir, hook.command))
    # A client may have filled a wrapped line with the values of variables, so it is listed as it was written.
    names = {line: hook.command if hook.wrapper else line for hook in wanted for line in spellings(hook)}
    for line, name in names.items():
        _list_command(paths, encodable(line), encodable(name))


def twins_of(hook: HookDef, hooks: Iterable[HookDef]) -> list[HookDef]:
    """The other hooks of its event that the shim would take for it."""
    others = (other for other in hooks if other.event == hook.event and other.identity != hook.identity)
    return [other for other in others if {other.command, other.line} & {hook.command, hook.line}]


def start_list(paths: Paths) -> None:
    for listed in private_dir(hook_list_folder(paths)).glob("[!.]*"):
        # Version 0.1.0 listed secrets in clear.
        if listed.name == hook_id(command := read_regular(listed).removesuffix(b"\0").decode(errors="replace")):
            _list_command(paths, command, command)


def _list_command(paths: Paths, line: str, name: str) -> None:
    path, data = hook_list_folder(paths) / hook_id(line), mask(name).encode() + b"\0"
    if mask(name) != line:
        data += _checksum(line)
    # Another hook may be written as this line, and then needs it for its name.
    if not path.exists() or read_regular(path) not in (data, mask(line).encode() + b"\0"):
        write_atomically(path, data)


@cache
def _checksum(command: str) -> bytes:
    """By the program that the shim will use."""
    import subprocess

    env = {"PATH": f"/usr/bin:/bin:{os.environ.get('PATH', '')}"}
    return subprocess.run(["cksum"], input=command.encode(), capture_output=True, env=env).stdout


class ListUpkeep:
    """Keeps the list whole. Where there is none, it writes nothing."""

    def __init__(self, paths: Paths) -> None:
        self._paths, self._list = paths, str(hook_list_folder(paths))
        self._listed: dict[int, Setup] = {}
        self._stamp = 0

    def refresh(self, snapshot: Snapshot, setups: Iterable[Setup]) -> None:
        try:
            stamp = os.stat(self._list).st_mtime_ns
        except OSError:
            return
        known = self._listed if stamp == self._stamp else {}
        current = {id(setup): setup for setup in setups}
        try:
            list_hooks(self._paths, (hook for key, each in current.items() if key not in known for hook in each.hooks))
        except OSError as error:
            snapshot.notices.append(Notice(f"new hooks go unlogged, as the shim's list cannot grow: {explain(error)}"))
        else:
            self._listed, self._stamp = current, stamp
