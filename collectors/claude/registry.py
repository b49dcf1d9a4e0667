"""Joins the client's live registry, `sessions/<pid>.json`, with the process table.

Two containers can give their clients one pid, and so one file. Its status is then not believed, and a client is
signalled only if its command line names the session.
"""

import os
import sys
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime
from typing import Literal, NamedTuple

import orjson
import psutil
from msgspec.structs import replace

from gatewatch.collectors.base import Record
from gatewatch.collectors.claude.namespaces import Origin
from gatewatch.collectors.claude.strays import Strays, client_folder, session_named
from gatewatch.collectors.containers import container_of, out_of_sight
from gatewatch.collectors.processes import ProcessSampler
from gatewatch.collectors.records import text_field
from gatewatch.model.process import UNNAMED, Elsewhere, Presence, Process
from gatewatch.system.file_view import view_of
from gatewatch.system.files import read_regular
from gatewatch.system.liveness import began_by, began_near, runs, start_time
from gatewatch.system.namespaces import pids_of
from gatewatch.system.processes import command_line, environment, start_ticks
from gatewatch.text import encodable
from gatewatch.times import parse_timestamp

_STATUS: dict[str, Literal["busy", "idle", "waiting"]] = {"busy": "busy", "idle": "idle", "waiting": "waiting"}
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_OF_A_PROCESS = ("pid", "procStart", "pidDomain")
_SOONEST_SAMPLE = 2.0
_SAMPLES_A_SECOND = 3
"""Over all sessions, so that a large fleet costs no more than a small one."""


class _Identity(NamedTuple):
    """What does not change while a process runs."""

    started: float
    arguments: tuple[str, ...]
    env: dict[str, str]
    whole: bool
    """False if the command line or the environment could not be read."""
    started_by: str
    elsewhere: Elsewhere | None


class _Entry:
    def __init__(self, stamp: tuple[int, int], record: Record, identity: _Identity | None) -> None:
        self.stamp, self.record, self.identity = stamp, record, identity
        self.sample: Process | None = None
        self.presence: Presence | None = None
        self.origin = Origin.of(record)
        self.place = self.origin.place()
        self.fitting: list[int] | None = None
        """The processes here that it may be, on Linux. None until they have been looked for."""
        self.mixed = False
        """Another client with the same pid may have written to it."""


class Registry:
    def __init__(self, config_dir: str, wanted_env: Collection[str]) -> None:
        self._config_dir, self.strays = config_dir, Strays(config_dir, wanted_env)
        self._wanted_env = {*wanted_env, "TMUX"}
        self._entries: dict[str, _Entry] = {}
        self._sampler = ProcessSampler()

    def presences(self) -> list[Presence]:
        try:
            with os.scandir(f"{self._config_dir}/sessions") as listing:
                # The key files beside these are never opened.
                files = [file.path for file in listing if file.name.endswith(".json") and file.name[:-5].isdigit()]
        except OSError:
            files = []
        self._entries = {path: entry for path in files if (entry := self._read(path))}
        return [self._presence(entry) for entry in self._entries.values()]

    def _read(self, path: str) -> _Entry | None:
        """A file that is caught half-written keeps its last reading."""
        known = self._entries.get(path)
        try:
            status = os.stat(path)
            stamp = (status.st_mtime_ns, status.st_size)
            if not status.st_size or (known and known.stamp == stamp):
                return known
            record = orjson.loads(read_regular(path, 1 << 20))
        except FileNotFoundError:
            return None
        except (OSError, ValueError):
            return known
        if type(record) is not dict or not text_field(record, "sessionId"):
            return None
        if type(pid := record.get("pid")) is not int or not 0 < pid < 1 << 31:
            return None
        same_process = known and all(known.record.get(key) == record.get(key) for key in _OF_A_PROCESS)
        entry = _Entry(stamp, record, None)
        if known and same_process:
            entry.identity, entry.fitting = known.identity, known.fitting
        return entry

    def _presence(self, entry: _Entry) -> Presence:
        pid = _pid_here(entry)
        sample = self._sample(entry, pid) if pid else None
        mixed = entry.mixed or (sample is not None and self._is_mixed(entry, sample.pid))
        if entry.presence is None or sample is not entry.sample or mixed != entry.mixed:
            presence = self._describe(entry.record, entry.identity, sample)
            if not sample:
                presence = self._absent(entry, presence)
            elif mixed:
                presence = _doubted(presence)
            entry.sample, entry.presence, entry.mixed = sample, presence, mixed
        return entry.presence

    def _is_mixed(self, entry: _Entry, pid: int) -> bool:
        return pid != entry.origin.pid and self.strays.has_namesake(pid, entry.origin.pid)

    def _sample(self, entry: _Entry, pid: int) -> Process | None:
        project, sample = text_field(entry.record, "cwd"), None
        entry.identity = entry.identity or self._identify(pid, project)
        age = max(_SOONEST_SAMPLE, len(self._entries) / _SAMPLES_A_SECOND)
        if entry.identity and not (sample := self._sampler.sample(pid, entry.identity.started, age)):
            # A file without `procStart` may have been written again by a new client with the same pid.
            entry.identity = self._identify(pid, project)
            sample = entry.identity and self._sampler.sample(pid, entry.identity.started, age)
        elif entry.identity and not entry.identity.whole and sample is not entry.sample:
            entry.identity = self._identify(pid, project) or entry.identity
        return sample

    def _absent(self, entry: _Entry, presence: Presence) -> Presence:
        origin, place, several = entry.origin, entry.place, len(entry.fitting or ()) > 1
        name = UNNAMED if several or origin.is_contained(place) else ""
        if entry.identity:  # Its process was seen, and has gone.
            left = presence.elsewhere and replace(presence.elsewhere, root="")
            return replace(presence, absence="unsure" if place == "unknown" else "certain", elsewhere=left)
        if place == "unknown" and not several:
            return presence
        if not several and origin.would_be_seen(place):
            left = None if place == "here" else Elsewhere(UNNAMED, shared=(encodable(self._config_dir),))
            return replace(presence, absence="certain", elsewhere=left)
        if several:
            cause = "Its process cannot be told from another container's"
        elif place == "nearby":
            cause = "It registered in a process table that cannot be seen from here"
        else:
            cause = "It registered on another machine, or in a container whose processes cannot be seen from here"
        return replace(presence, absence="unseen", elsewhere=out_of_sight(cause, self._config_dir, name))

    def _identify(self, pid: int, project: str) -> _Identity | None:
        try:
            process = psutil.Process(pid)
            started = start_time(process)
        except psutil.Error:
            return None
        arguments, env = command_line(process), environment(process)
        wanted = {name: encodable(value) for name, value in env.items() if name in self._wanted_env}
        container = container_of(process, project, client_folder(self._config_dir))
        return _Identity(started, tuple(arguments), wanted, bool(arguments and env), _starter(env), container)

    def _describe(self, record: Record, identity: _Identity | None, process: Process | None) -> Presence:
        env, arguments = (identity.env, identity.arguments) if identity else ({}, ())
        elsewhere = identity.elsewhere if identity else None
        if process:
            job = text_field(record, "jobId") if record.get("kind") == "bg" else ""
            in_our_tmux = not elsewhere or _is_our_tmux(env.get("TMUX", ""), process.pid, elsewhere)
            process = replace(
                process,
                elsewhere=elsewhere,
                tmux=text_field(record, "tmux") if in_our_tmux else "",
                tmux_socket=env.get("TMUX", "").rsplit(",", 2)[0] if in_our_tmux else "",
                headless=text_field(record, "entrypoint").startswith("sdk")
                or not {"-p", "--print"}.isdisjoint(arguments),
                stop_command=("claude", "stop", job) if job else (),
                join_command=("claude", "attach", job) if job else (),
            )
        return Presence(
            session=record["sessionId"],
            config_dir=self._config_dir,
            alive=process is not None,
            process=process,
            status=_STATUS.get(text_field(record, "status")),
            status_since=parse_timestamp(
                record.get("statusUpdatedAt") or record.get("updatedAt") or record.get("startedAt")
            ),
            waiting_for=text_field(record, "waitingFor"),
            name=text_field(record, "name"),
            name_is_made_up=record.get("nameSource") in ("derived", "auto"),
            project=text_field(record, "cwd"),
            entrypoint=text_field(record, "entrypoint"),
            pid_domain=text_field(record, "pidDomain"),
            arguments=arguments,
            env=env,
            started_by=identity.started_by if identity else "",
            version=text_field(record, "version"),
            elsewhere=elsewhere,
        )


def _doubted(presence: Presence) -> Presence:
    """A client updates the file in place, so the status and even the session may be its namesake's."""
    presence = replace(presence, status=None, waiting_for="")
    if session_named(presence.arguments) == presence.session:
        return presence
    return replace(presence, process=None, witness=presence.client)


def _starter(env: dict[str, str]) -> str:
    """Hooks and MCP servers are given the project's folder. The agent's own commands can only inherit it."""
    by_harness = "CLAUDE_PROJECT_DIR" in env and not env.get("AI_AGENT", "").endswith("_agent")
    return encodable(env.get("CLAUDE_CODE_SESSION_ID", "")) if by_harness else ""


def _is_our_tmux(variable: str, client: int, container: Elsewhere) -> bool:
    """For a container that was started from one of our panes. The variable is `SOCKET,SERVER,SESSION`."""
    with suppress(ValueError, psutil.Error):
        socket, server, _ = variable.rsplit(",", 2)
        above = [each.pid for each in psutil.Process(client).parents()]
        return int(server) in above and len(pids_of(int(server))) == 1 and view_of(container).shares(socket)
    return False


def _pid_here(entry: _Entry) -> int | None:
    """A killed client leaves its file behind, and its pid may since have gone to another process."""
    origin = entry.origin
    if not (sys.platform == "linux" and origin.ticks):
        return origin.pid if entry.place in ("here", "unknown") and _still_runs(entry.record) else None
    if entry.fitting is None:
        entry.fitting = origin.processes()
    return entry.fitting[0] if len(entry.fitting) == 1 and start_ticks(entry.fitting[0]) == origin.ticks else None


def _still_runs(record: Record) -> bool:
    start = str(record.get("procStart"))
    try:
        process = psutil.Process(record["pid"])
        if began := _parse_start(start):
            return runs(process) and began_near(process, began)
        return runs(process) and began_by(process, parse_timestamp(record.get("startedAt")))
    except psutil.Error:
        return False


def _parse_start(text: str) -> float | None:
    """On macOS it is UTC text, such as `Fri Sep 11 09:43:48 2026`. `strptime` would expect our locale's names."""
    try:
        _, month, day, clock, year = text.split()
        hour, minute, second = map(int, clock.split(":"))
        return datetime(int(year), _MONTHS.index(month) + 1, int(day), hour, minute, second, tzinfo=UTC).timestamp()
    except (ValueError, OverflowError):
        return None
