"""Which Copilot sessions have a process. The client, and never its launcher, locks a file in each session's folder."""

import os
import re
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

import psutil
from msgspec.structs import replace

from gatewatch.collectors import locks
from gatewatch.collectors.containers import ClientFolder, container_of, out_of_sight
from gatewatch.collectors.copilot.launch import Launch, read_launch
from gatewatch.collectors.copilot.status import StatusReader
from gatewatch.collectors.copilot.workspace import LOG, SESSIONS, WORKSPACE, Workspace, read_workspace
from gatewatch.collectors.processes import ProcessSampler, in_its_pane
from gatewatch.model.process import Elsewhere, Presence
from gatewatch.system.files import Stamp, names_in, stamp
from gatewatch.system.liveness import began_by, runs, start_time
from gatewatch.system.processes import command_line, environment, working_folder

_IN_USE = re.compile(r"inuse\.(\d{1,9})\.(hold|lock)")
_CLIENT = re.compile(r"(?:^|/)copilot$|/@github/copilot/")
_SWEEP_SECONDS, _SECONDS_A_FOLDER = 1.5, 0.001
_SETTLED_SECONDS = 2.0
_START_SLACK = 1.0
"""Linux gives its boot time in whole seconds, so a start time can be this much too early."""
_QUIET_AFTER, _SAMPLE_AGE, _QUIET_SAMPLE_AGE = 60.0, 3.0, 30.0
_HELD_UNSEEN = "Its lock is held by a process that cannot be seen from here"


@dataclass
class Registration:
    """A session's folder that has `inuse` files, which a killed client leaves behind."""

    status: StatusReader
    looked_at: object = None
    workspace: Workspace = field(default_factory=Workspace)
    client: psutil.Process | None = None
    certain: bool = False
    """`client` is the one holder of the lock, so it may be signalled."""
    loaded: float = 0.0
    """It read the session's hooks no earlier than this. Its lock may be much younger."""
    arguments: tuple[str, ...] = ()
    launch: Launch = field(default_factory=Launch)
    elsewhere: Elsewhere | None = None
    terminal: dict[str, str] = field(default_factory=dict)
    """The variables that name its tmux pane."""


class Presences:
    def __init__(self, home: str) -> None:
        self._home, self._root = home, f"{home}/{SESSIONS}"
        self._listed: Stamp = None
        self._folders: dict[str, Stamp] = {}
        self._next_sweep = 0.0
        self._sampler = ProcessSampler()
        self._current: list[Presence] = []
        self.registered: dict[str, Registration] = {}

    def read(self) -> list[Presence]:
        due = time.monotonic() >= self._next_sweep
        if (listed := stamp(self._root)) != self._listed or due:
            self._listed = listed
            self._sweep()
            self._next_sweep = time.monotonic() + _SWEEP_SECONDS + _SECONDS_A_FOLDER * len(self._folders)
        elif not any(each.client or each.elsewhere for each in self.registered.values()):
            return self._current
        served = Counter(each.client for each in self.registered.values())
        found = [self._presence(session, each, served[each.client]) for session, each in self.registered.items()]
        if found != self._current:
            self._current = found
        return self._current

    def _sweep(self) -> None:
        """A resumed session changes only its own folder."""
        before, self._folders = self._folders, {}
        for session in names_in(self._root):
            current = stamp(f"{self._root}/{session}")
            # A folder that changed a moment ago can change again within one tick of the file system's clock.
            fresh = current and abs(time.time() - current[0] / 1e9) < _SETTLED_SECONDS
            self._folders[session] = None if fresh else current
            if session in self.registered or current != before.get(session):
                self._look_into(session, current, bool(fresh))
        self.registered = {session: each for session, each in self.registered.items() if session in self._folders}

    def _look_into(self, session: str, current: Stamp, fresh: bool) -> None:
        folder, known = f"{self._root}/{session}", self.registered.get(session)
        state = (current, stamp(f"{folder}/{WORKSPACE}"))
        if known and known.looked_at == state and (runs(known.client) if known.client else not known.elsewhere):
            return
        files = {}
        for name in filter(_IN_USE.fullmatch, names := names_in(folder)):
            with suppress(OSError):
                files[f"{folder}/{name}"] = os.stat(f"{folder}/{name}")
        if not files or LOG not in names:  # The log is begun at the first prompt.
            self.registered.pop(session, None)
            return
        status = known.status if known else StatusReader(f"{folder}/{LOG}")
        self.registered[session] = found = Registration(status, None if fresh else state, read_workspace(folder))
        with suppress(psutil.Error):
            self._find_client(found, files)

    def _find_client(self, found: Registration, files: dict[str, os.stat_result]) -> None:
        holds = {path: status for path, status in files.items() if path.endswith(".hold")}
        held = locks.holders(holds, "copilot") if holds else {}
        # A holder that has come since the table was read is not out of sight.
        if not held and any(map(locks.is_held_unseen, holds)) and not (held := locks.holders(holds, "copilot")):
            found.elsewhere = out_of_sight(_HELD_UNSEEN, self._home)
        unheld = {path: status for path, status in files.items() if f"{path[:-5]}.hold" not in holds}
        if not (clients := held or {path: pid for path in unheld if (pid := _named_client(path, unheld[path]))}):
            return
        path = min(clients, key=lambda path: files[path].st_mtime)
        client = psutil.Process(clients[path])
        found.loaded, found.arguments = start_time(client) + _START_SLACK, tuple(command_line(client))
        env = environment(client)
        found.launch = read_launch(found.arguments, env, working_folder(client))
        found.terminal = {name: env.get(name, "") for name in ("TMUX", "TMUX_PANE")}
        home = ClientFolder(self._home, "COPILOT_HOME", ".copilot")
        found.elsewhere = container_of(client, found.workspace.project, home)
        found.client, found.certain = client, len(set(held.values())) == 1

    def _presence(self, session: str, found: Registration, sessions: int) -> Presence:
        now, client, process = time.time(), found.client, None
        status = found.status.read(now)
        alive = runs(client) if client else bool(found.elsewhere)
        if client and alive and found.certain:
            age = _QUIET_SAMPLE_AGE if now - status.since > _QUIET_AFTER else _SAMPLE_AGE
            if sample := self._sampler.sample(client.pid, start_time(client), age):
                shared = sessions > 1 or found.launch.serves or not found.arguments
                headless = found.launch.headless and not shared
                process = replace(sample, headless=headless, shared=shared, elsewhere=found.elsewhere, escapes=2)
                process = process if shared else in_its_pane(process, found.terminal)
        return Presence(
            session,
            self._home,
            alive,
            process,
            status=status.word,
            status_since=status.since,
            waiting_for=status.waiting_for,
            name=found.workspace.name,
            project=found.workspace.project,
            arguments=found.arguments,
            witness=(client.pid, start_time(client)) if client and alive and not process else None,
            name_is_made_up=not found.workspace.named_by_user,
            elsewhere=found.elsewhere,
        )


def _named_client(path: str, status: os.stat_result) -> int:
    """Early versions hold no lock, and only put their pid in a file's name. 0 if no Copilot that old has it now."""
    with suppress(psutil.Error):
        process = psutil.Process(int(path.split(".")[-2]))
        if began_by(process, status.st_mtime) and any(map(_CLIENT.search, command_line(process)[:3])):
            return process.pid
    return 0
