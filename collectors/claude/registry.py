"""Joins the client's live registry, `sessions/<pid>.json`, with the process table."""

import os
import sys
from collections.abc import Collection
from datetime import UTC, datetime
from typing import Literal, NamedTuple

import orjson
import psutil
from msgspec.structs import replace

from gatewatch.collectors.base import Record
from gatewatch.collectors.claude.namespaces import outer_pid, place_of
from gatewatch.collectors.processes import ProcessSampler
from gatewatch.collectors.records import text_field
from gatewatch.model.process import Presence, Process
from gatewatch.system.files import read_regular
from gatewatch.system.liveness import began_by, began_near, runs, start_time
from gatewatch.system.processes import command_line, environment, start_ticks
from gatewatch.text import encodable
from gatewatch.times import parse_timestamp

_STATUS: dict[str, Literal["busy", "idle", "waiting"]] = {"busy": "busy", "idle": "idle", "waiting": "waiting"}
_ABSENCE: dict[str, Literal["unsure", "certain", "unseen"]] = {"here": "certain", "far": "unseen"}
_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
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


class _Entry:
    def __init__(self, stamp: tuple[int, int], record: Record, identity: _Identity | None) -> None:
        self.stamp, self.record, self.identity = stamp, record, identity
        self.sample: Process | None = None
        self.presence: Presence | None = None
        self.place = place_of(text_field(record, "pidDomain"))
        self.outer: int | None = 0
        """Its pid here, if it registered in a container. 0 until that has been looked for."""


class Registry:
    def __init__(self, config_dir: str, wanted_env: Collection[str]) -> None:
        self._config_dir = config_dir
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
        same_process = known and all(known.record.get(key) == record.get(key) for key in ("pid", "procStart"))
        entry = _Entry(stamp, record, None)
        if known and same_process:
            entry.identity, entry.outer = known.identity, known.outer
        return entry

    def _presence(self, entry: _Entry) -> Presence:
        record, sample = entry.record, None
        if _still_runs(record):
            entry.identity = entry.identity or self._identify(record["pid"])
            age = max(_SOONEST_SAMPLE, len(self._entries) / _SAMPLES_A_SECOND)
            if entry.identity and not (sample := self._sampler.sample(record["pid"], entry.identity.started, age)):
                # A file without `procStart` may have been written again by a new client with the same pid.
                entry.identity = self._identify(record["pid"])
                sample = entry.identity and self._sampler.sample(record["pid"], entry.identity.started, age)
            elif entry.identity and not entry.identity.whole and sample is not entry.sample:
                entry.identity = self._identify(record["pid"]) or entry.identity
        witness = None if sample else self._contained(entry)
        if entry.presence is None or sample is not entry.sample or witness != entry.presence.witness:
            presence = self._describe(record, entry.identity, sample)
            if not sample:
                absence = _ABSENCE.get(entry.place, "unsure")
                presence = replace(presence, alive=witness is not None, witness=witness, absence=absence)
            entry.sample, entry.presence = sample, presence
        return entry.presence

    def _contained(self, entry: _Entry) -> tuple[int, float] | None:
        """The pids, paths and tmux panes that such a client speaks of are not ours, so it is only seen to be alive."""
        ticks = str(entry.record.get("procStart"))
        if entry.outer == 0:
            entry.outer = None if entry.place == "here" else outer_pid(entry.record["pid"], ticks)
        if not entry.outer or start_ticks(entry.outer) != ticks:
            return None
        entry.identity = entry.identity or self._identify(entry.outer)
        return (entry.outer, entry.identity.started) if entry.identity else None

    def _identify(self, pid: int) -> _Identity | None:
        try:
            process = psutil.Process(pid)
            started = start_time(process)
        except psutil.Error:
            return None
        arguments, env = command_line(process), environment(process)
        wanted = {name: encodable(value) for name, value in env.items() if name in self._wanted_env}
        return _Identity(started, tuple(arguments), wanted, bool(arguments and env), _starter(env))

    def _describe(self, record: Record, identity: _Identity | None, process: Process | None) -> Presence:
        env, arguments = (identity.env, identity.arguments) if identity else ({}, ())
        if process:
            job = text_field(record, "jobId") if record.get("kind") == "bg" else ""
            process = replace(
                process,
                tmux=text_field(record, "tmux"),
                tmux_socket=env.get("TMUX", "").rsplit(",", 2)[0],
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
        )


def _starter(env: dict[str, str]) -> str:
    """Hooks and MCP servers are given the project's folder. The agent's own commands can only inherit it."""
    by_harness = "CLAUDE_PROJECT_DIR" in env and not env.get("AI_AGENT", "").endswith("_agent")
    return encodable(env.get("CLAUDE_CODE_SESSION_ID", "")) if by_harness else ""


def _still_runs(record: Record) -> bool:
    """A killed client leaves its file behind, and its pid may since have gone to another process."""
    start = str(record.get("procStart"))
    if sys.platform == "linux" and start.isdigit():
        return start_ticks(record["pid"]) == start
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
