"""Which Codex sessions have a process. Codex holds a lock file for each thread that it has loaded."""

import contextlib
import io
import os
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import orjson
import psutil
from msgspec.structs import replace

from gatewatch.collectors import locks
from gatewatch.collectors.codex import header
from gatewatch.collectors.codex.calls import as_text, parse_arguments
from gatewatch.collectors.containers import ClientFolder, container_of, out_of_sight
from gatewatch.collectors.processes import ProcessSampler
from gatewatch.events import Thread
from gatewatch.model.process import Elsewhere, Presence, Process
from gatewatch.system.files import Stamp, names_in, open_regular, stamp
from gatewatch.system.liveness import runs, start_time
from gatewatch.system.processes import command_line

_SERVERS = {"app-server", "mcp-server", "exec-server", "remote-control", "codex-app-server"}
_HEADLESS = {"exec", "e", "review", "codex-exec"}
_LIVENESS_SECONDS = 1.5
_QUIET_AFTER = 60.0
_SAMPLE_AGE, _QUIET_SAMPLE_AGE = 3.0, 30.0
_SETTLED_SECONDS = 2.0
_LONGEST_HEADER = 4 << 20
_NAMES_TAIL = 256 << 10
_UNLISTED = (0, 0, 0)
_HELD_UNSEEN = "Its lock is held by a process that cannot be seen from here"


@dataclass
class _Lock:
    status: os.stat_result
    rollout: str = ""
    thread: Thread | None = None
    """None until the first prompt, since only that makes a rollout."""
    holder: psutil.Process | None = None
    arguments: tuple[str, ...] = ()
    sample: Process | None = None
    looked_at: object = None
    """What the disk showed when the rollout or the holder was last looked for."""
    elsewhere: Elsewhere | None = None
    """The holder's container, or why it is held and has no `holder`."""


class Presences:
    def __init__(self, home: Path, transcripts: Callable[[], Iterator[str]]) -> None:
        self._home, self._transcripts = str(home), transcripts
        self._locks: dict[str, _Lock] = {}
        self._listed: Stamp = None
        self._checked = 0.0
        self._sampler = ProcessSampler()
        self._names: dict[str, str] = {}
        self._names_stamp: Stamp = None
        self._current: list[Presence] = []

    def read(self) -> list[Presence]:
        changed = self._list_locks()
        if self._locks:
            changed |= self._find_rollouts() | self._sample_holders() | self._find_holders() | self._read_names()
        if changed:
            self._current = self._describe()
        return self._current

    def loaded_at(self, session: str) -> float | None:
        """When the session's process loaded it, and its hooks with it."""
        for lock in self._locks.values():
            if lock.holder and lock.thread and lock.thread.session == session:
                # A lock that a killed process left behind is used again as it is.
                return max(lock.status.st_mtime, start_time(lock.holder))
        return None

    def threads_of(self, session: str) -> list[str]:
        """Its own, and those of its subagents that are loaded."""
        threads = (lock.thread for lock in self._locks.values() if lock.thread)
        return [thread.subagent or session for thread in threads if thread.session == session]

    def _list_locks(self) -> bool:
        folder = f"{self._home}/thread-writer-locks"
        if (current := stamp(folder)) == self._listed:
            return False
        # A folder that changed a moment ago can change again within one tick of the file system's clock.
        fresh = current and abs(time.time() - current[0] / 1e9) < _SETTLED_SECONDS
        self._listed = _UNLISTED if fresh else current
        before, self._locks = self._locks, {}
        new = False
        with contextlib.suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if entry.name.endswith(".lock") and not entry.name.startswith("."):
                    with contextlib.suppress(OSError):
                        status, lock = entry.stat(), before.get(entry.path)
                        if lock is None or lock.status.st_ctime_ns != status.st_ctime_ns:
                            lock, new = _Lock(status), True
                        self._locks[entry.path] = lock
        return new or len(before) != len(self._locks)

    def _sample_holders(self) -> bool:
        """A holder that has no sample is dead or unreadable. Either way its lock is looked at again."""
        due = time.monotonic() - self._checked >= _LIVENESS_SECONDS
        if due:
            self._checked = time.monotonic()
        changed = False
        for lock in self._locks.values():
            if due and lock.elsewhere and not lock.holder:
                lock.looked_at = None
            elif lock.holder and (due or (lock.sample and lock.sample.cpu is None)):
                quiet = time.time() - _last_write(lock.rollout) > _QUIET_AFTER
                before, lock.sample = lock.sample, self._sample(lock.holder, quiet)
                changed |= lock.sample is not before
                if lock.sample is None:
                    lock.holder, lock.looked_at, lock.elsewhere = None, None, None
                elif lock.sample is not before and not lock.arguments:
                    lock.arguments = tuple(command_line(lock.holder))
        return changed

    def _sample(self, holder: psutil.Process, quiet: bool) -> Process | None:
        age = _QUIET_SAMPLE_AGE if quiet else _SAMPLE_AGE
        return self._sampler.sample(holder.pid, start_time(holder), age) if runs(holder) else None

    def _find_rollouts(self) -> bool:
        """A new lock may be any old thread, resumed. After one full search, only a new file can be its rollout."""
        missing = {os.path.basename(path)[:-5]: lock for path, lock in self._locks.items() if not lock.rollout}
        if missing:
            days = self._recent_days(min(lock.status.st_mtime for lock in missing.values()))
            state = [stamp(day) for day in days]
            if any(lock.looked_at is None for lock in missing.values()):
                _assign(missing, self._transcripts())
            elif any(lock.looked_at != state for lock in missing.values()):
                _assign(missing, (f"{day}/{name}" for day in days for name in names_in(day)))
            for lock in missing.values():
                lock.looked_at = state
        unread = [lock for lock in self._locks.values() if lock.rollout and not lock.thread]
        for lock in unread:
            lock.thread = _read_header(lock.rollout)
        return any(lock.thread for lock in unread)

    def _recent_days(self, locked: float) -> list[str]:
        """The client's time zone may differ from ours."""
        moments = (moment + hours * 3600 for moment in (locked, time.time()) for hours in (-12, 0, 14))
        return sorted({f"{self._home}/sessions/{time.strftime('%Y/%m/%d', time.gmtime(at))}" for at in moments})

    def _find_holders(self) -> bool:
        """A lock that nobody held is looked at again only once its rollout has changed."""
        wanted = {}
        for path, lock in self._locks.items():
            unheld = lock.thread and not lock.thread.subagent and not lock.holder
            if unheld and lock.looked_at != (state := (stamp(lock.rollout),)):
                lock.looked_at, wanted[path] = state, lock.status
        held = locks.holders(wanted, "codex") if wanted else {}
        for path in wanted:
            lock = self._locks[path]
            if path in held:
                self._take_holder(lock, held[path])
            else:
                # A holder that has come since the table was read is not out of sight.
                unseen = locks.is_held_unseen(path) and not locks.holders({path: lock.status}, "codex")
                lock.elsewhere = out_of_sight(_HELD_UNSEEN, self._home) if unseen else None
        return bool(wanted)

    def _take_holder(self, lock: _Lock, pid: int) -> None:
        with contextlib.suppress(psutil.Error):
            holder, project = psutil.Process(pid), lock.thread.project if lock.thread else ""
            container = container_of(holder, project, ClientFolder(self._home, "CODEX_HOME", ".codex"))
            lock.arguments, lock.sample = tuple(command_line(holder)), self._sample(holder, quiet=False)
            lock.holder, lock.elsewhere = (holder, container) if lock.sample else (None, None)

    def _read_names(self) -> bool:
        path = f"{self._home}/session_index.jsonl"
        if (current := stamp(path)) == self._names_stamp:
            return False
        self._names_stamp = current
        with contextlib.suppress(OSError), io.BufferedReader(open_regular(path)) as index:
            index.seek(max(0, index.seek(0, os.SEEK_END) - _NAMES_TAIL))
            entries = (parse_arguments(line.decode(errors="replace")) for line in index)
            self._names = {as_text(entry.get("id")): as_text(entry.get("thread_name")) for entry in entries}
        return True

    def _describe(self) -> list[Presence]:
        roots = [(lock, lock.thread) for lock in self._locks.values() if lock.thread and not lock.thread.subagent]
        served = Counter(lock.holder for lock, _ in roots)
        return [
            Presence(
                thread.session,
                self._home,
                alive=bool(lock.holder or lock.elsewhere),
                process=lock.sample and _process(lock, lock.sample, served[lock.holder]),
                status_since=lock.status.st_mtime if lock.holder else _last_write(lock.rollout),
                name=self._names.get(thread.session, ""),
                project=thread.project,
                arguments=lock.arguments,
                elsewhere=lock.elsewhere,
            )
            for lock, thread in roots
        ]


def _process(lock: _Lock, sample: Process, sessions: int) -> Process:
    """A server is shared even while it has one session: another may join it at any moment."""
    arguments = lock.arguments
    words = {*map(os.path.basename, arguments[:1]), *arguments[1:]}
    shared = sessions > 1 or not arguments or bool(words & _SERVERS)
    return replace(sample, headless=not shared and bool(words & _HEADLESS), shared=shared, elsewhere=lock.elsewhere)


def _last_write(path: str) -> float:
    try:
        return os.path.getmtime(path)
    except OSError:
        return 0.0


def _assign(missing: dict[str, _Lock], paths: Iterator[str]) -> None:
    for path in paths:
        if path.endswith(".jsonl") and (lock := missing.get(header.thread_id(path))):
            lock.rollout = path


def _read_header(path: str) -> Thread | None:
    """None while the first line is still being written."""
    own = header.thread_id(path)
    try:
        with io.BufferedReader(open_regular(path)) as rollout:
            line = rollout.readline(_LONGEST_HEADER)
        record = orjson.loads(line)
        return header.read_thread(record["payload"] if record["type"] == "session_meta" else {}, own)
    except OSError:
        return None
    except (ValueError, LookupError, TypeError, AttributeError):
        return Thread(own) if line.endswith(b"\n") or len(line) == _LONGEST_HEADER else None
