"""Which transcripts exist, which sessions they hold, and which have more to read."""

import os
from collections.abc import Collection, Iterable, Sequence

from gatewatch.collectors.base import Collector
from gatewatch.collectors.tail import is_compressed
from gatewatch.store.index import FileRow
from gatewatch.system.files import stamp_of
from gatewatch.text import encodable


class File:
    __slots__ = ("collector", "error", "modified", "path", "row", "size", "stamp")

    def __init__(self, path: str, collector: Collector, row: FileRow) -> None:
        self.path, self.collector, self.row = path, collector, row
        self.stamp, self.size, self.modified, self.error = "", 0, 0, ""

    @property
    def unread(self) -> int:
        """How much a compressed file holds is not known, so it is taken for as much again as was read."""
        if is_compressed(self.path):
            return max(self.size, self.row.offset)
        return max(0, self.size - self.row.offset)


def named_after(path: str, sessions: Collection[str]) -> bool:
    """A file that is not read yet can only be told by its name, or a folder's."""
    return any(session in path for session in sessions)


def _named(paths: list[str], sessions: Collection[str]) -> list[str]:
    """As `named_after`, with one search for each session and not one for each pair."""
    text, starts = "\0" + "\0".join(paths) + "\0", set()
    for session in filter(None, sessions):
        at = 0
        while (at := text.find(session, at + 1)) > 0:
            starts.add(text.rfind("\0", 0, at) + 1)
    return [text[start : text.find("\0", start)] for start in sorted(starts)]


class Catalogue:
    def __init__(self, collectors: Sequence[Collector], stored: dict[str, FileRow]) -> None:
        self.files: dict[str, File] = {}
        self.by_session: dict[str, list[File]] = {}
        self.pending: dict[str, File] = {}
        self.changed_sessions: set[str] = set()
        self.flawed: dict[str, File] = {}
        """Files that could not be read, or had lines skipped."""
        self.vanished: list[FileRow] = []
        self._collectors = collectors
        self._stored = stored

    def scan(self) -> None:
        seen: set[str] = set()
        for collector in self._collectors:
            prefix, identity = _prefix(collector), collector.format.identity
            for path in collector.transcripts():
                key = encodable(prefix + identity(path))
                if self._note(key, path, collector, rival=key in seen):
                    seen.add(self.files[key].row.key)
        for key in self.files.keys() - seen:
            self._drop(self.files[key])
        # Another process may watch other folders, or other headless logs, with the same database.
        ours = tuple(_prefix(collector) for collector in self._collectors if collector.config_dir)
        self.vanished += [row for key, row in self._stored.items() if key.startswith(ours) or _log_is_gone(key)]
        self._stored = {}

    def scan_for(self, sessions: Collection[str]) -> None:
        """Only the files that are named after these sessions."""
        for collector in self._collectors:
            for path in _named(list(collector.transcripts()), sessions):
                self._note(encodable(_prefix(collector) + collector.format.identity(path)), path, collector, True)

    def check(self, paths: Iterable[str]) -> bool:
        """Look at some paths again. False if one has gone, which may be a move that only a scan can follow."""
        found = True
        for path in paths:
            if collector := next((collector for collector in self._collectors if collector.owns(path)), None):
                key = encodable(_prefix(collector) + collector.format.identity(path))
                found &= self._note(key, path, collector, rival=key in self.files)
        return found

    def check_sessions(self, sessions: Iterable[str]) -> bool:
        files = [file for session in sessions for file in self.by_session.get(session, ())]
        return all(self._note(file.row.key, file.path, file.collector, rival=False) for file in files)

    def update(self, file: File, row: FileRow, error: str = "") -> None:
        """Record how far a file has been read."""
        if row.sessions != file.row.sessions:
            self._unlink(file)
            file.row = row
            self._link(file)
        file.row, file.error = row, error
        self.changed_sessions.update(row.sessions.splitlines())
        self.flawed.pop(row.key, None)
        if error or row.damaged or row.oversized:
            self.flawed[row.key] = file
        if error or row.stamp == file.stamp:
            self.pending.pop(row.key, None)
        else:
            self.pending[row.key] = file

    def _note(self, key: str, path: str, collector: Collector, rival: bool) -> bool:
        file = self.files.get(key)
        try:
            status = os.stat(path)
            stamp, size, modified = stamp_of(status), status.st_size, status.st_mtime_ns
        except (FileNotFoundError, NotADirectoryError):
            return False
        except OSError:
            stamp, size, modified = "unreadable", 0, 0
        if file is None:
            row = self._stored.pop(key, None) or FileRow(key)
            self.files[row.key] = file = File(path, collector, row)
            self._link(file)
            if file.row.damaged or file.row.oversized:
                self.flawed[key] = file
        elif path != file.path:
            # Of two copies of one transcript, the later is the one being written.
            if rival and modified <= file.modified and os.path.exists(file.path):
                return True
            file.path = path
            self.changed_sessions.update(file.row.sessions.splitlines())
        if stamp != file.stamp:
            file.stamp, file.size, file.modified = stamp, size, modified
            if stamp != file.row.stamp:
                self.pending[key] = file
            else:
                file.stamp = file.row.stamp  # One copy, as of the key, since there may be tens of thousands of files.
                file.size = file.row.offset if size == file.row.offset else size
                self.pending.pop(key, None)
        return True

    def _drop(self, file: File) -> None:
        self._unlink(file)
        for listing in (self.files, self.pending, self.flawed):
            listing.pop(file.row.key, None)
        self.vanished.append(file.row)

    def _link(self, file: File) -> None:
        for session in file.row.sessions.splitlines():
            if session in self.by_session:
                self.by_session[session].append(file)
            else:
                self.by_session[session] = [file]
            self.changed_sessions.add(session)

    def _unlink(self, file: File) -> None:
        for session in file.row.sessions.splitlines():
            self.changed_sessions.add(session)
            self.by_session[session].remove(file)
            if not self.by_session[session]:
                del self.by_session[session]


def _log_is_gone(key: str) -> bool:
    _, config_dir, identity = key.split("\n", 2)
    return not config_dir and not os.path.exists(identity)


def _prefix(collector: Collector) -> str:
    return f"{collector.format.name}\n{collector.config_dir}\n"
