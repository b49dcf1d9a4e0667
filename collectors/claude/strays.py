"""Finds this user's running clients in the process table, for the sessions that the registry does not list."""

import os
import time
from collections.abc import Collection
from contextlib import suppress
from itertools import pairwise

import psutil

from gatewatch.collectors.containers import ClientFolder, container_of
from gatewatch.model.process import Elsewhere, Stray
from gatewatch.system.file_view import FileView
from gatewatch.system.liveness import running, start_time
from gatewatch.system.namespaces import pids_of, root_of
from gatewatch.system.processes import UNREADABLE, command_line, environment, program_name, working_folder
from gatewatch.text import encodable

_NAMES = ("claude", "claude.exe")
_RUNTIMES = ("node", "bun")
_SCRIPTS = ("/claude", "/claude-code/cli.js", "/claude-agent-sdk/cli.js")
_NO_SESSION = frozenset({"agents", "attach", "auth", "daemon", "doctor", "install", "mcp", "plugin", "update"})
_SCAN_EVERY = 2.0
_SETTLED_AFTER = 5.0
"""Until then a process may yet become a client, by `exec` or by setting its title."""


def client_folder(config_dir: str) -> ClientFolder:
    return ClientFolder(config_dir, "CLAUDE_CONFIG_DIR", ".claude")


class Strays:
    def __init__(self, config_dir: str, wanted_env: Collection[str]) -> None:
        self._folder, self._wanted_env = client_folder(config_dir), wanted_env
        self._others: set[int] = set()
        self._clients: dict[int, Stray] = {}
        self._environments: dict[Stray, dict[str, str] | None] = {}
        self._containers: dict[tuple[Stray, str], Elsewhere | None] = {}
        self._scanned = -_SCAN_EVERY

    def running(self, afresh: bool) -> list[Stray]:
        """Registered or not, and of any config folder."""
        if afresh or time.monotonic() - self._scanned >= _SCAN_EVERY:
            pids, self._scanned = set(psutil.pids()), time.monotonic()
            self._others &= pids
            self._clients = {pid: known for pid, known in self._clients.items() if pid in pids}
            for pid in pids - self._others - self._clients.keys():
                self._examine(pid)
            self._environments = {each: env for each, env in self._environments.items() if each.pid in self._clients}
            self._containers = {key: found for key, found in self._containers.items() if key[0].pid in pids}
        return list(self._clients.values())

    def environment(self, stray: Stray) -> dict[str, str] | None:
        """The wanted variables; None if it has ended or uses another config folder."""
        if (process := running(stray.pid, stray.started)) is None:
            self._clients.pop(stray.pid, None)
            return None
        if stray not in self._environments:
            env = environment(process)
            wanted = {name: encodable(value) for name, value in env.items() if name in self._wanted_env}
            self._environments[stray] = wanted if not env or self._is_ours(stray, env) else None
        return self._environments[stray]

    def container(self, stray: Stray, project: str) -> Elsewhere | None:
        if (stray, project) not in self._containers and (process := running(stray.pid, stray.started)):
            self._containers[stray, project] = container_of(process, project, self._folder)
        return self._containers.get((stray, project))

    def has_namesake(self, pid: int, registered_as: int) -> bool:
        """Whether a client in another process table has the same pid there, and so writes to the same file."""
        others = (each for each in self.running(afresh=False) if each.pid != pid)
        return any(pids_of(each.pid)[-1] == registered_as and self.environment(each) is not None for each in others)

    def _is_ours(self, stray: Stray, env: dict[str, str]) -> bool:
        """A container has the folder under a path of its own, and may have another one under ours."""
        view, folder = FileView(root_of(stray.pid) or "/"), self._folder.named_by(env, stray.folder)
        with suppress(OSError):
            return os.path.samefile(view.locate(f"{folder}/projects"), f"{self._folder.path}/projects")
        return False

    def _examine(self, pid: int) -> None:
        with suppress(*UNREADABLE):
            process = psutil.Process(pid)
            started = start_time(process)
            arguments = client_arguments(process) if _may_be_ours(process) else None
            if arguments is not None:
                self._clients[pid] = Stray(pid, started, working_folder(process), arguments, session_named(arguments))
            elif time.time() - started > _SETTLED_AFTER:
                self._others.add(pid)


def _may_be_ours(process: psutil.Process) -> bool:
    """A container's user seldom has our id."""
    return process.uids().real == os.getuid() or len(pids_of(process.pid)) > 1


def client_arguments(process: psutil.Process) -> tuple[str, ...] | None:
    """None if it is no client. A native install is named after its version, and 2.0 blanks its arguments."""
    name = program_name(process)
    if name not in _NAMES + _RUNTIMES and not name[:1].isdigit():
        return None
    words = command_line(process)
    if name in _RUNTIMES and any(word.endswith(_SCRIPTS) for word in words[1:3]):
        words = words[1:]
    elif name not in _NAMES and not any(word in _NAMES or "/claude/versions/" in word for word in words[:1]):
        return None
    if not _NO_SESSION.isdisjoint(words[1:2]):
        return None
    return tuple(words) if any(words[1:]) or len(words) == 1 else ()


def session_named(arguments: tuple[str, ...]) -> str:
    words = [part for word in arguments for part in (word.split("=", 1) if word.startswith("--") else [word])]
    given = dict(pairwise(words))
    resumed = "" if "--fork-session" in words else given.get("--resume") or given.get("-r", "")
    # `--resume` also takes a name to search for.
    return given.get("--session-id") or (resumed if resumed.count("-") == 4 and len(resumed) == 36 else "")
