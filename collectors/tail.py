"""Reads the lines that a file has gained since a stored offset."""

import io
import zlib
from collections.abc import Iterator
from types import TracebackType
from typing import Self

import orjson
from msgspec import Struct

from gatewatch.collectors.base import Record
from gatewatch.collectors.records import salvage
from gatewatch.system.files import open_regular

LONGEST_LINE = 64 << 20
_PIECE = 1 << 20
_BUFFER = 1 << 17
_MARK_BYTES = 256


def is_compressed(path: str) -> bool:
    return path.endswith(".zst")


class Cursor(Struct, gc=False):
    offset: int = 0
    mark: int = 0
    """A checksum of the first bytes and of those before `offset`. It tells a replaced file from a grown one."""
    damaged: int = 0
    oversized: int = 0
    inside_oversized: bool = False


class Tail:
    """Moves `cursor` as lines are taken. If the file is no longer the one it was made on, it starts again."""

    def __init__(self, path: str, cursor: Cursor) -> None:
        self.cursor = cursor
        self.restarted = False
        self.exhausted = False
        self._compressed = is_compressed(path)
        self._path = path
        self._file = self._open()
        try:
            self._head = self._file.peek(_MARK_BYTES)[:_MARK_BYTES]
            if cursor.offset and not self._resumes():
                self._file.close()
                self._file, self.cursor, self.restarted = self._open(), Cursor(), True
        except BaseException:
            self._file.close()
            raise
        self._first_offset = self.cursor.offset

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: object, trace: TracebackType | None) -> None:
        with self._file:
            if self.cursor.offset != self._first_offset:
                self.cursor.mark = self._mark()

    def skip_to(self, offset: int) -> None:
        """Go on from the first line that starts after `offset`, where the file allows seeking."""
        if offset > self.cursor.offset and not self._compressed:
            self._file.seek(offset)
            self.cursor.offset, self.cursor.inside_oversized = offset, True

    def batches(self, budget: int) -> Iterator[list[bytes]]:
        """Whole lines, until about `budget` bytes are read. A half-written last line waits."""
        cursor, file = self.cursor, self._file
        # Going on in a compressed file means decompressing all before it, so the steps double to keep that linear.
        end = cursor.offset + (max(budget, cursor.offset) if self._compressed and budget else budget)
        self._skip_line()
        while cursor.offset < end:
            # What is buffered holds whole lines, so they are taken at once with no fear of an endless one.
            whole = file.peek().rfind(b"\n", 0, end - cursor.offset) + 1
            lines = file.readlines(whole - 1) if whole > 1 else [self._finish_line(file.readline(_PIECE))]
            if not lines[0]:
                self.exhausted = True
                return
            cursor.offset += sum(map(len, lines))
            yield lines

    def records(self, budget: int) -> Iterator[Record]:
        """The JSON objects on those lines. Damage is counted on the cursor."""
        for lines in self.batches(budget):
            for line in lines:
                yield from self.records_on(line)

    def records_on(self, line: bytes) -> list[Record]:
        try:
            record = orjson.loads(line)
        except orjson.JSONDecodeError:
            recovered, lost = salvage(line)
            self.cursor.damaged += lost
            return recovered
        if type(record) is dict:
            return [record]
        self.cursor.damaged += 1
        return []

    def _open(self) -> io.BufferedReader:
        raw = open_regular(self._path)
        if self._compressed:
            from gatewatch.collectors.compressed import Decompressed

            return io.BufferedReader(Decompressed(raw), _BUFFER)
        return io.BufferedReader(raw, _BUFFER)

    def _resumes(self) -> bool:
        return self._mark() == self.cursor.mark and self._file.tell() == self.cursor.offset

    def _mark(self) -> int:
        offset = self.cursor.offset
        self._file.seek(max(0, offset - _MARK_BYTES))
        return zlib.crc32(self._file.read(min(offset, _MARK_BYTES)), zlib.crc32(self._head[:offset]))

    def _finish_line(self, start: bytes) -> bytes:
        """The rest of a long line; the next line if that one is oversized; nothing if it is not whole yet."""
        pieces, size = [start], len(start)
        while pieces[-1] and not pieces[-1].endswith(b"\n") and size <= LONGEST_LINE:
            pieces.append(self._file.readline(_PIECE))
            size += len(pieces[-1])
        if size > LONGEST_LINE:
            self.cursor.offset += size
            self.cursor.oversized += 1
            self.cursor.inside_oversized = not pieces[-1].endswith(b"\n")
            pieces.clear()
            self._skip_line()
            return self._finish_line(following) if (following := self._file.readline(_PIECE)) else b""
        line = b"".join(pieces)
        return line if line.endswith(b"\n") or _is_whole_record(line) else b""

    def _skip_line(self) -> None:
        while self.cursor.inside_oversized and (piece := self._file.readline(_PIECE)):
            self.cursor.offset += len(piece)
            self.cursor.inside_oversized = not piece.endswith(b"\n")


def _is_whole_record(line: bytes) -> bool:
    """A file's last record counts even without its newline."""
    if not line.rstrip(b"\0\r ").endswith(b"}"):
        return False
    records, lost = salvage(line)
    return bool(records) and not lost
