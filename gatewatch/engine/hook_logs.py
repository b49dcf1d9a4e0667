"""Reads hook logs into the store."""

import os
import sqlite3
import time
from collections.abc import Collection, Iterator, Sequence
from hashlib import blake2b
from itertools import accumulate

import msgspec

from gatewatch.collectors.base import HookLog
from gatewatch.collectors.own_hooks import is_own_hook
from gatewatch.collectors.tail import Cursor, Tail
from gatewatch.detect.log_tally import BLOCKING_EVENTS, LoggedBlock, LogTally
from gatewatch.engine.catalogue import stamp_of
from gatewatch.events import HookRun
from gatewatch.masking import mask
from gatewatch.store import hook_runs
from gatewatch.store.database import transaction
from gatewatch.text import encodable

_SLICE = 4 << 20
_FEW_FILES = 8
_decode_cursor = msgspec.msgpack.Decoder(Cursor).decode


class HookLogs:
    def __init__(self, db: sqlite3.Connection, logs: Sequence[HookLog], own_folder: str) -> None:
        self.revisions: dict[str, int] = {}
        """Rises for a session whenever any process has read more about it."""
        self.skipped: dict[str, int] = {}
        self.unreadable: dict[str, str] = {}
        self.pending: dict[str, HookLog] = {}
        self._db, self._logs, self._own_folder = db, logs, own_folder
        self._stored = hook_runs.log_files(db)
        self._large: set[HookLog] = set()
        self._revision = 0

    def read(self, changed: Collection[str] | None, seconds: float) -> None:
        """`changed` names the paths that are known to have; None looks at all."""
        present: set[str] = set()
        for log in self._logs:
            if changed is None or log not in self._large:
                files = list(log.files())
                if len(files) > _FEW_FILES:
                    self._large.add(log)
            elif any(path.startswith(tuple(log.roots())) for path in changed):
                files = [path for path in log.files() if path in changed]
            else:
                continue
            present.update(self._note(log, path) for path in files)
        if changed is None:
            self._forget_missing(present)
        deadline = time.monotonic() + seconds
        while self.pending and time.monotonic() < deadline:
            path, log = next(iter(self.pending.items()))
            if self._read_slice(log, path):
                del self.pending[path]

    def changed_sessions(self) -> set[str]:
        fresh = hook_runs.revisions_after(self._db, self._revision)
        if fresh:
            self.revisions |= fresh
            self._revision = max(fresh.values())
        return set(fresh)

    def _note(self, log: HookLog, path: str) -> str:
        try:
            status = os.stat(path)
        except OSError:
            return ""
        key = _key(log, status)
        stamp, cursor = self._stored.get(key, ("", b""))
        if stamp != stamp_of(status):
            self.pending[path] = log
        elif path not in self.skipped:
            self._count_skipped(path, _decode_cursor(cursor))
        return key

    def _count_skipped(self, path: str, cursor: Cursor) -> None:
        self.skipped[path] = cursor.damaged + cursor.oversized

    def _forget_missing(self, present: set[str]) -> None:
        """Only the shim's files come and go often enough to matter, and every process reads those."""
        self.skipped = {path: count for path, count in self.skipped.items() if not count or os.path.exists(path)}
        self.unreadable = {path: cause for path, cause in self.unreadable.items() if os.path.exists(path)}
        if missing := [key for key in self._stored if key.startswith("shim ") and key not in present]:
            hook_runs.forget_log_files(self._db, missing)
            self._stored = {key: row for key, row in self._stored.items() if key not in missing}

    def _read_slice(self, log: HookLog, path: str) -> bool:
        """The offset is read and moved under the write lock, so two processes never take the same line."""
        try:
            with transaction(self._db):
                status = os.stat(path)
                key = _key(log, status)
                saved = hook_runs.log_cursor(self._db, key)
                with Tail(path, _decode_cursor(saved) if saved else Cursor()) as tail:
                    if os.stat(path).st_ino != status.st_ino:
                        return False  # It was rotated meanwhile.
                    self._take_lines(log, path, tail)
                row = (stamp_of(status) if tail.exhausted else "", msgspec.msgpack.encode(tail.cursor))
                hook_runs.save_log_file(self._db, key, *row)
        except FileNotFoundError:
            return True
        except OSError as error:
            self.unreadable[path] = error.strerror or str(error)
            return True
        self._stored[key] = row
        self.unreadable.pop(path, None)
        self._count_skipped(path, tail.cursor)
        return tail.exhausted

    def _take_lines(self, log: HookLog, path: str, tail: Tail) -> None:
        tallies: dict[str, list[LogTally]] = {}
        for offset, line in _numbered_lines(tail):
            try:
                run = log.parse(path, line) if line.strip() else None
            except ValueError:
                tail.cursor.damaged += 1
                continue
            # gatewatch's own hooks are no gates.
            if run is None or not run.time or is_own_hook(self._own_folder, run.hook):
                continue
            if run.session not in tallies:
                tallies[run.session] = hook_runs.tallies(self._db, run.session)
            run.hook = mask(run.hook)
            _tally_for(tallies[run.session], log.name, run).add(run)
            if run.verdict == "block" and run.event in BLOCKING_EVENTS:
                name = blake2b(b"%d %b" % (offset, line.strip()), digest_size=12).hexdigest()
                about = (run.subagent, run.event, run.hook, run.tool, run.call, mask(run.message[:16_000]))
                hook_runs.add_block(self._db, run.session, LoggedBlock(f"log:{name}", log.name, run.time, *about))
        revision = hook_runs.next_revision(self._db, time.time())
        for session, changed in tallies.items():
            hook_runs.save_tallies(self._db, session, changed, revision)


def _numbered_lines(tail: Tail) -> Iterator[tuple[int, bytes]]:
    for lines in tail.batches(_SLICE):
        yield from zip(
            accumulate(map(len, lines), initial=tail.cursor.offset - sum(map(len, lines))), lines, strict=False
        )


def _key(log: HookLog, status: os.stat_result) -> str:
    return encodable(f"{log.name} {status.st_ino}")


def _tally_for(tallies: list[LogTally], source: str, run: HookRun) -> LogTally:
    wanted = (source, run.subagent, run.event, run.hook, run.plugin_root)
    for tally in reversed(tallies):
        if (tally.source, tally.subagent, tally.event, tally.hook, tally.plugin_root) == wanted:
            return tally
    tallies.append(LogTally(*wanted))
    return tallies[-1]
