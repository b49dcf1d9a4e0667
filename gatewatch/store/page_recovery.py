"""Reads rows straight from an SQLite file's leaf pages, for when its header or its trees are gone."""

import contextlib
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

_PAGE = 4096
"""SQLite's default, and the header that would say otherwise cannot be trusted."""
_TABLE_LEAF = 13
_LOG_HEADER, _FRAME_HEADER = 32, 24
_INTEGER_SIZES = (0, 1, 2, 3, 4, 6, 8)
_LONGEST_ROW = 16 << 20
Value = int | float | str | bytes | None


def carve(path: Path) -> Iterator[tuple[int, list[Value]]]:
    """The rowid and the values of each row that is whole. Nothing says which table it was in."""
    log_path = Path(f"{path}-wal")
    with contextlib.ExitStack() as files:
        main = files.enter_context(path.open("rb"))
        pages = _Pages(main, files.enter_context(log_path.open("rb")) if log_path.exists() else None)
        for number in sorted({*range(2, path.stat().st_size // _PAGE + 2), *pages.logged} - {1}):
            page = pages.read(number)
            if len(page) == _PAGE and page[0] == _TABLE_LEAF:
                yield from _rows(page, pages)


class _Pages:
    """The file as the committed part of its write-ahead log amends it."""

    def __init__(self, main: BinaryIO, log: BinaryIO | None) -> None:
        self._main, self._log = main, log
        self.logged = _committed_frames(log) if log else {}

    def read(self, number: int) -> bytes:
        file = self._log if self._log and number in self.logged else self._main
        file.seek(self.logged.get(number, max(0, number - 1) * _PAGE))
        return file.read(_PAGE)


def _committed_frames(log: BinaryIO) -> dict[int, int]:
    salt = log.read(_LOG_HEADER)[16:24]
    committed: dict[int, int] = {}
    pending: dict[int, int] = {}
    while len(header := log.read(_FRAME_HEADER)) == _FRAME_HEADER and header[8:16] == salt:
        number, size_at_commit = struct.unpack_from(">II", header)
        pending[number] = log.tell()
        log.seek(_PAGE, 1)
        if size_at_commit:
            committed |= pending
            pending = {}
    return committed


def _rows(page: bytes, pages: _Pages) -> Iterator[tuple[int, list[Value]]]:
    cells = min(int.from_bytes(page[3:5]), _PAGE // 6)
    for start in struct.unpack_from(f">{cells}H", page, 8):
        with contextlib.suppress(IndexError, ValueError, struct.error):
            size, at = _varint(page, start)
            rowid, at = _varint(page, at)
            yield rowid - (rowid >> 63 << 64), _record(_payload(page, at, size, pages))


def _payload(page: bytes, at: int, size: int, pages: _Pages) -> bytes:
    most, least = _PAGE - 35, (_PAGE - 12) * 32 // 255 - 23
    if size <= most:
        return page[at : at + size]
    local = least + (size - least) % (_PAGE - 4)
    local = local if local <= most else least
    payload, following = bytearray(page[at : at + local]), int.from_bytes(page[at + local : at + local + 4])
    while len(payload) < size:
        overflow = pages.read(following)
        if not following or len(overflow) < _PAGE or size > _LONGEST_ROW:
            raise ValueError("the rest of the row is lost")
        payload += overflow[4:]
        following = int.from_bytes(overflow[:4])
    return bytes(payload[:size])


def _record(payload: bytes) -> list[Value]:
    body, at = _varint(payload, 0)
    header_end = body
    values: list[Value] = []
    while at < header_end:
        code, at = _varint(payload, at)
        size = (code - 12) // 2 if code >= 12 else 8 if code == 7 else _INTEGER_SIZES[code] if code < 7 else 0
        values.append(_value(code, payload[body : body + size]))
        body += size
    if body != len(payload):
        raise ValueError("the sizes do not add up")
    return values


def _value(code: int, data: bytes) -> Value:
    if code >= 12:
        return data.decode() if code % 2 else data
    if code == 7:
        return float(struct.unpack(">d", data)[0])
    if code >= 8:
        return code - 8
    return int.from_bytes(data, signed=True) if code else None


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    for place in range(at, at + 8):
        value = value << 7 | data[place] & 0x7F
        if data[place] < 0x80:
            return value, place + 1
    return value << 8 | data[at + 8], at + 9
