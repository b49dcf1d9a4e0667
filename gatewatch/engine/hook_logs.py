"""Reads hook logs into the store."""

import os
import sqlite3
import sys
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cache
from hashlib import blake2b
from itertools import accumulate
from zlib import crc32

import msgspec
from msgspec.structs import asdict

from gatewatch.collectors.base import HookLog
from gatewatch.collectors.own_hooks import is_own_hook
from gatewatch.collectors.tail import Cursor, Tail
from gatewatch.collectors.user_logs import UserLog
from gatewatch.detect.log_tally import LogFacts, LoggedBlock, LogTally
from gatewatch.events import HookRun
from gatewatch.hook_events import HOOK_EVENTS
from gatewatch.masking import mask, mask_start
from gatewatch.store import hook_runs, trials
from gatewatch.store.database import transaction
from gatewatch.system.files import stamp_of
from gatewatch.text import encodable

_SLICE = 4 << 20
_FEW_FILES = 8
_decode_fields = msgspec.msgpack.Decoder(dict[str, int | bool]).decode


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
        hook_runs.mend_revisions(db)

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

    def facts(self, session: str) -> LogFacts:
        if (tallies := hook_runs.tallies(self._db, session)) is None:
            with transaction(self._db):
                tallies = self._tallies(session)
                hook_runs.save_tallies(self._db, session, tallies, hook_runs.next_revision(self._db, time.time()))
        return hook_runs.facts(self._db, session, tallies)

    def _note(self, log: HookLog, path: str) -> str:
        try:
            status = os.stat(path)
        except OSError:
            return ""
        key = _key(log, status)
        stamp, saved = self._stored.get(key, ("", b""))
        if stamp != stamp_of(status):
            self.pending[path] = log
        elif path not in self.skipped:
            if cursor := _decoded(saved):
                self._count_skipped(path, cursor)
            else:
                self.pending[path] = log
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
                cursor = Cursor() if saved is None else _decoded(saved)
                with Tail(path, cursor or Cursor()) as tail:
                    if os.stat(path).st_ino != status.st_ino:
                        return False  # It was rotated meanwhile.
                    self._take_lines(log, path, tail, again=cursor is None)
                row = (stamp_of(status) if tail.exhausted else "", _saved(tail.cursor))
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

    def _take_lines(self, log: HookLog, path: str, tail: Tail, again: bool) -> None:
        """`again`: the cursor was lost. A block is then known by its id, and any other line by its time."""
        tallies: dict[str, list[LogTally]] = {}
        counted_until: dict[int, float] = {}
        for offset, line, run in self._runs(log, path, tail, sys.maxsize if again else _SLICE):
            if run.session not in tallies:
                tallies[run.session] = self._tallies(run.session)
            tally = _tally_for(tallies[run.session], log.name, run)
            if not again or run.time > counted_until.setdefault(id(tally), tally.latest):
                tally.add(run)
            if run.verdict == "block" and run.event in HOOK_EVENTS:
                name = blake2b(b"%d %b" % (offset, line.strip()), digest_size=12).hexdigest()
                about = (run.subagent, run.event, run.hook, run.tool, run.call, mask_start(run.message, 16_000))
                hook_runs.add_block(self._db, run.session, LoggedBlock(f"log:{name}", log.name, run.time, *about))
        revision = hook_runs.next_revision(self._db, time.time())
        for session, changed in tallies.items():
            hook_runs.save_tallies(self._db, session, changed, revision)

    def _tallies(self, session: str) -> list[LogTally]:
        """Damaged ones are counted again, from as much of each log as has been read. The caller saves them."""
        if (tallies := hook_runs.tallies(self._db, session)) is not None:
            return tallies
        tallies = []
        for log in self._logs:
            for path in log.files():
                with suppress(OSError), Tail(path, Cursor()) as tail:
                    saved = hook_runs.log_cursor(self._db, _key(log, os.stat(path)))
                    cursor = Cursor() if saved is None else _decoded(saved)
                    for _, _, run in self._runs(log, path, tail, cursor.offset if cursor else sys.maxsize):
                        if run.session == session:
                            _tally_for(tallies, log.name, run).add(run)
        return tallies

    def _runs(self, log: HookLog, path: str, tail: Tail, budget: int) -> Iterator[tuple[int, bytes, HookRun]]:
        """Each with its offset and its line. What a hook wrote to its own log while it was tested is left out."""
        tests = cache(lambda session: trials.of(self._db, session).spans if isinstance(log, UserLog) else [])
        for offset, line in _numbered_lines(tail, budget):
            try:
                run = log.parse(path, line) if line.strip() else None
            except ValueError:
                tail.cursor.damaged += 1
                continue
            if run and any(start <= run.time <= end for start, end in tests(run.session)):
                continue
            # gatewatch's own hooks are no gates.
            if run and run.time and not is_own_hook(self._own_folder, run.hook):
                run.hook = mask(run.hook)
                yield offset, line, run


def _numbered_lines(tail: Tail, budget: int) -> Iterator[tuple[int, bytes]]:
    for lines in tail.batches(budget):
        yield from zip(
            accumulate(map(len, lines), initial=tail.cursor.offset - sum(map(len, lines))), lines, strict=False
        )


def _saved(cursor: Cursor) -> bytes:
    """A wrong offset would pass for a replaced file, whose lines all count anew. Hence the checksum."""
    return msgspec.msgpack.encode(asdict(cursor) | {"checksum": _checksum(cursor)})


def _decoded(saved: bytes) -> Cursor | None:
    """None if it is damaged. Database version 1 stored no checksum."""
    try:
        fields = _decode_fields(saved)
        checksum = fields.pop("checksum", None)
        cursor = msgspec.convert(fields, Cursor)
    except (msgspec.MsgspecError, UnicodeError):
        return None
    whole = fields.keys() == set(Cursor.__struct_fields__) and 0 <= cursor.offset < 2**62
    return cursor if whole and checksum in (None, _checksum(cursor)) else None


def _checksum(cursor: Cursor) -> int:
    return crc32(msgspec.msgpack.encode(cursor))


def _key(log: HookLog, status: os.stat_result) -> str:
    return encodable(f"{log.name} {status.st_ino}")


def _tally_for(tallies: list[LogTally], source: str, run: HookRun) -> LogTally:
    wanted = (source, run.subagent, run.event, run.hook, run.plugin_root)
    for tally in reversed(tallies):
        if (tally.source, tally.subagent, tally.event, tally.hook, tally.plugin_root) == wanted:
            return tally
    tallies.append(LogTally(*wanted))
    return tallies[-1]
