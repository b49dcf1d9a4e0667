"""Finds the running Gemini CLIs of one folder. They register nowhere, so the process table is all there is."""

import os
import time
from contextlib import suppress
from dataclasses import dataclass, field

import psutil

from gatewatch.collectors.containers import ClientFolder
from gatewatch.model.process import Child
from gatewatch.system.file_view import FileView
from gatewatch.system.liveness import running, runs, start_time
from gatewatch.system.namespaces import root_of
from gatewatch.system.processes import UNREADABLE, command_line, environment, program_name, working_folder

_RUNTIMES = ("node", "nodejs", "bun", "MainThread", "node-MainThread")
_SCRIPTS = ("/gemini", "/bundle/gemini.js", "/gemini-cli/dist/index.js")
_NO_SESSION = frozenset({"mcp", "extensions", "extension", "skills", "skill", "hooks", "hook", "gemma"})
_SHORT_FLAGS = {"-p": "--prompt", "-i": "--prompt-interactive", "-r": "--resume", "-e": "--extensions"}
_SETTLED_AFTER = 5.0
"""Until then a process may yet become a client, by `exec`."""


@dataclass(eq=False)
class Client:
    process: psutil.Process
    started: float
    arguments: tuple[str, ...]
    """Those after the program."""
    env: dict[str, str] = field(repr=False)
    has_terminal: bool

    def values(self, flag: str) -> list[str]:
        """What follows each use of a flag; empty text where nothing does."""
        words = [part for word in self.arguments for part in (word.split("=", 1) if word.startswith("--") else [word])]
        following = zip(words, [*words[1:], ""], strict=False)
        return [
            after * (not after.startswith("-")) for word, after in following if _SHORT_FLAGS.get(word, word) == flag
        ]

    @property
    def serves_an_editor(self) -> bool:
        return bool(self.values("--acp") or self.values("--experimental-acp"))

    @property
    def headless(self) -> bool:
        return not self.serves_an_editor and (bool(self.values("--prompt")) or not self.has_terminal)

    def session_of_its_hooks(self, children: list[Child]) -> str:
        """A hook that is running has the session's id in its environment, which is the only proof to be had."""
        name, alive = "GEMINI_SESSION_ID", filter(None, (running(child.pid, child.started) for child in children))
        named = {environment(child).get(name, "") for child in alive} - {"", self.env.get(name, "")}
        return named.pop() if len(named) == 1 else ""


def client_folder(home: str) -> ClientFolder:
    return ClientFolder(home, "GEMINI_CLI_HOME", ".gemini", variable_is_home=True)


class Clients:
    def __init__(self, home: str) -> None:
        self._folder = client_folder(home)
        self._others: set[int] = set()
        self._clients: dict[int, Client] = {}

    def running(self) -> list[Client]:
        pids = set(psutil.pids())
        self._others &= pids
        self._clients = {pid: client for pid, client in self._clients.items() if runs(client.process)}
        for pid in pids - self._others - self._clients.keys():
            with suppress(*UNREADABLE):
                process = psutil.Process(pid)
                if client := self._as_client(process):
                    self._clients[pid] = client
                elif time.time() - start_time(process) > _SETTLED_AFTER:
                    self._others.add(pid)
        return list(self._clients.values())

    def _as_client(self, process: psutil.Process) -> Client | None:
        if (arguments := _arguments(process)) is None or not _NO_SESSION.isdisjoint(arguments[:1]):
            return None
        env = environment(process)
        # The launcher has the same command line. It gives one of these to the client that it starts.
        if not (env.get("GEMINI_CLI_NO_RELAUNCH") or env.get("SANDBOX")):
            return None
        used = FileView(root_of(process.pid) or "/").locate(self._folder.named_by(env, working_folder(process)))
        if not os.path.samefile(used, self._folder.path):
            return None
        return Client(process, start_time(process), arguments, env, _has_terminal(process))


def _arguments(process: psutil.Process) -> tuple[str, ...] | None:
    """None if it is another program."""
    name = program_name(process)
    if name not in (*_RUNTIMES, "gemini"):
        return None
    words = command_line(process)
    script = next((at for at, word in enumerate(words) if at and not word.startswith("-")), 0)
    if script and words[script].endswith(_SCRIPTS):
        return tuple(words[script + 1 :])
    return tuple(words[1:]) if name == "gemini" else None


def _has_terminal(process: psutil.Process) -> bool:
    """The client is headless unless both its input and its output are one. Only Linux shows where they lead."""
    try:
        return all(os.readlink(f"/proc/{process.pid}/fd/{n}").startswith(("/dev/pts/", "/dev/tty")) for n in (0, 1))
    except OSError:
        return process.terminal() is not None
