"""Keeps the history's records in packs, so that a ranking reads a few large rows and not every refusal.

A pack has the episodes that begin in one range of `seq`. The schema's triggers delete it when any of them changes.
What lies between the packs is read from the refusals, so a missing pack costs only time.
"""

import sqlite3
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from zlib import crc32

import msgspec

from gatewatch import __version__
from gatewatch.history.shares import KEYS, Grouping, Pack, Packer, Row, episodes_of
from gatewatch.store.database import is_damage, is_fault

SIZE = 1000
"""Refusals in a pack."""
_MOST_TRIES = 3
_END = (1 << 63) - 1
_BEGINS_IN = """seq BETWEEN ? AND ?
    AND (episode = '' OR seq = (SELECT min(seq) FROM refusals WHERE episode = one.episode))"""
_decode = msgspec.msgpack.Decoder(Pack).decode


@contextmanager
def one_state(db: sqlite3.Connection) -> Iterator[None]:
    """All that is read inside is of one moment. A write fails at once if another process has written since."""
    db.execute("BEGIN")
    try:
        yield
        if db.in_transaction:
            with _if_possible():
                db.execute("COMMIT")
    finally:
        if db.in_transaction:
            db.execute("ROLLBACK")


def read(db: sqlite3.Connection, grouping: Grouping, needed: Callable[[int, int], bool]) -> Iterator[Pack]:
    """Call it inside `one_state`. `needed` says whether a range of `seq` has anything that is asked for."""
    query = """SELECT rowid, first, last, reach, checksum, CAST(pack AS BLOB) FROM refusal_packs
        WHERE grouping = ? AND version = ? ORDER BY first"""
    ranges, spoilt = [], []
    for rowid, first, last, reach, checksum, data in db.execute(query, (grouping, __version__)):
        if checksum == _checksum(grouping, first, last, reach, data):
            ranges.append((first, last))
            if needed(first, reach):
                yield _decode(data)
        else:
            spoilt.append((rowid,))
    for first, last in _gaps(ranges):
        while first <= last:
            end = _cut(db, first, last) or last
            yield Packer(db).pack(_beginning_in(db, first, end), grouping)
            first = end + 1
    with _if_possible():
        db.executemany("DELETE FROM refusal_packs WHERE rowid = ?", spoilt)


def fill(db: sqlite3.Connection, most: int = sys.maxsize) -> bool:
    """Store up to `most` of the missing packs, and say whether to go on later. The newest refusals stay loose."""
    tried: Counter[tuple[int, int]] = Counter()
    while True:
        with one_state(db):
            missing = _next_missing(db)
            if missing is None or tried[missing] == _MOST_TRIES:
                return False
            if missing not in tried and len(tried) == most:
                return True
            tried[missing] += 1
            with _if_possible():
                _store(db, *missing)


def _next_missing(db: sqlite3.Connection) -> tuple[int, int] | None:
    query = """SELECT CAST(first AS INTEGER), CAST(last AS INTEGER) FROM refusal_packs
        WHERE version = ? GROUP BY first, last HAVING count(*) = ? ORDER BY first"""
    for first, last in _gaps(db.execute(query, (__version__, len(KEYS))).fetchall()):
        if end := _cut(db, first, last):
            return first, end
        if last != _END:
            return first, last
    return None


def _store(db: sqlite3.Connection, first: int, last: int) -> None:
    episodes, packer = _beginning_in(db, first, last), Packer(db)
    seqs = [row.seq for rows in episodes for row in rows]
    span = first, last, max([last, *seqs])
    packed = {grouping: msgspec.msgpack.encode(packer.pack(episodes, grouping)) for grouping in KEYS}
    db.execute("DELETE FROM refusal_packs WHERE first <= ? AND last >= ?", (last, first))
    db.executemany(
        "INSERT INTO refusal_packs VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
        (
            (grouping, __version__, *span, len(seqs), _checksum(grouping, *span, data), data)
            for grouping, data in packed.items()
        ),
    )


def _beginning_in(db: sqlite3.Connection, first: int, last: int) -> list[list[Row]]:
    return episodes_of(db, _BEGINS_IN, (first, last))


def _gaps(ranges: list[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    start = 0
    for first, last in ranges:
        if start < first:
            yield start, first - 1
        start = max(start, last + 1)
    yield start, _END


def _cut(db: sqlite3.Connection, first: int, last: int) -> int | None:
    """Where a pack that begins at `first` ends, if the range has enough for that and some to spare."""
    query = "SELECT seq FROM refusals WHERE seq BETWEEN ? AND ? ORDER BY seq LIMIT 1 OFFSET ?"
    if not db.execute(query, (first, last, SIZE + SIZE // 8)).fetchone():
        return None
    return int(db.execute(query, (first, last, SIZE)).fetchone()[0]) - 1


def _checksum(grouping: Grouping, first: int, last: int, reach: int, data: bytes) -> int:
    """A machine of another byte order makes its own packs."""
    return crc32(data, crc32(ascii((sys.byteorder, grouping, first, last, reach)).encode()))


@contextmanager
def _if_possible() -> Iterator[None]:
    """A full disk or another writer only leaves the work for later."""
    try:
        yield
    except sqlite3.Error as error:
        if is_damage(error) or not is_fault(error):
            raise
