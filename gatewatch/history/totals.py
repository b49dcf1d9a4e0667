"""Adds up the records of each message or gate. The sums run over whole columns, with no loop over refusals."""

import sqlite3
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, compress
from operator import ne
from typing import Any

import orjson

from gatewatch.history import outcomes, packs
from gatewatch.history.filters import matching
from gatewatch.history.on_purpose import OnPurpose
from gatewatch.history.shares import (
    ATTEMPTS,
    HOLE,
    MARK,
    RECORD,
    SECONDS,
    SEQ,
    SESSION,
    SHARE,
    TOKENS,
    WIDTH,
    Block,
    Grouping,
    Pack,
    Packer,
    Row,
    episodes_of,
    mark,
)
from gatewatch.model.history import Filter


class Total:
    """Only what orders the ranking is added up at once, since most rows are never shown."""

    __slots__ = ("_leads", "_paid", "_records", "_unexcused", "attempts", "episodes", "key", "most_attempts",
                 "refusals", "tokens")  # fmt: skip

    def __init__(self, key: str, records: bytearray, wanted: set[int], unexcused: set[int]) -> None:
        """`wanted` has the marks of what was refused on purpose, and `unexcused` the holes that no bypass made."""
        self.key, self._records, self._unexcused = key, records, unexcused
        self._leads: Sequence[bool] = (True,)
        self._paid: list[bool] | None = None
        self.refusals = len(records) // RECORD.size
        if self.refusals == 1 and (only := RECORD.unpack(records))[MARK] not in wanted:  # As most messages are.
            tries: Sequence[int] = (only[ATTEMPTS],)
            self.tokens: int = only[TOKENS]
        else:
            tries = self._tries(wanted)
            self.tokens = self._cost(TOKENS)
        self.episodes, self.most_attempts, self.attempts = len(tries), max(tries), sum(tries) / len(tries)

    def _tries(self, wanted: set[int]) -> list[int]:
        shares = self._column(SHARE).tolist()
        self._leads = list(map(ne, shares, chain((-1,), shares)))
        tries = list(self._of_shares(ATTEMPTS))
        if not wanted or wanted.isdisjoint(self._of_shares(MARK)):
            return tries
        # Each round was wanted, and is no retry.
        free = set(compress(self._of_shares(SHARE), map(wanted.__contains__, self._of_shares(MARK))))
        self._paid = [share not in free for share in shares]
        return [each if paid else 1 for each, paid in zip(tries, compress(self._paid, self._leads), strict=True)]

    @property
    def seqs(self) -> Sequence[int]:
        return self._column(SEQ)

    @property
    def sessions(self) -> int:
        return len(set(self._column(SESSION)))

    @property
    def seconds(self) -> float:
        return float(self._cost(SECONDS))

    @property
    def got_through(self) -> int:
        return sum(map(self._unexcused.__contains__, filter(None, self._of_shares(HOLE))))

    def _column(self, place: int) -> "memoryview[Any]":
        whole = memoryview(self._records)
        return (whole.cast("d") if place == SECONDS else whole.cast("q"))[place::WIDTH]

    def _of_shares(self, place: int) -> Iterator[int]:
        return compress(self._column(place), self._leads)

    def _cost(self, place: int) -> Any:
        return sum(self._column(place) if self._paid is None else compress(self._column(place), self._paid))


class Selection:
    """The refusals that a filter matches. Packs are divided by kind, so only the rest of it needs the index."""

    def __init__(self, db: sqlite3.Connection, wanted: Filter) -> None:
        self.kinds = set.intersection(*(set(values) for facet, values in wanted.facets if facet == "kind"))
        self.seqs: list[int] | None = None
        if (rest := wanted.without("kind")) != Filter(by_names=wanted.by_names):
            matches, parameters = matching(db, rest)
            (listed,) = db.execute(f"SELECT json_group_array(seq) FROM ({matches})", parameters).fetchone()
            self.seqs = sorted(orjson.loads(listed))

    def has(self, row: Row) -> bool:
        return row.kind in self.kinds and self.has_any(row.seq, row.seq)

    def has_any(self, first: int, last: int) -> bool:
        return self.seqs is None or bisect_left(self.seqs, first) < bisect_right(self.seqs, last)

    def blocks(self, pack: Pack) -> list[Block]:
        blocks = [block for kind, block in pack.blocks.items() if kind in self.kinds]
        if self.seqs is None:
            return blocks
        seqs = set(self.seqs[bisect_left(self.seqs, pack.span[0]) : bisect_right(self.seqs, pack.span[1])])
        return [block.only(seqs) for block in blocks]


def totals(db: sqlite3.Connection, wanted: Filter, grouping: Grouping, on_purpose: OnPurpose | None) -> list[Total]:
    """Call it inside `packs.one_state`. `wanted` names its kinds."""
    selection, records = Selection(db, wanted), defaultdict[str, bytearray](bytearray)
    marks: set[int] = set()
    holes: dict[str, int] = {}
    for pack in _packs(db, grouping, selection):
        for block in selection.blocks(pack):
            start, data = 0, memoryview(block.records)
            for key, end in zip(block.keys, map(RECORD.size.__mul__, block.ends), strict=True):
                if start < end:
                    records[key] += data[start:end]
                    start = end
        holes.update(pack.holes)
        if on_purpose:
            for cause, sessions in pack.causes.items():
                marks.update(mark(session, cause) for session in on_purpose.among(cause, sessions))
    for episode in outcomes.bypassed(db, holes):
        del holes[episode]
    unexcused = set(holes.values())
    return [Total(key, data, marks, unexcused) for key, data in records.items()]


def _packs(db: sqlite3.Connection, grouping: Grouping, selection: Selection) -> Iterator[Pack]:
    loose: list[int] = []
    if selection.seqs is not None and len(selection.seqs) <= packs.SIZE:
        loose += selection.seqs
    else:
        for pack in packs.read(db, grouping, selection.has_any):
            loose += pack.mixed
            yield pack
    yield Packer(db).pack(_episodes(db, loose), grouping, selection.has)


def _episodes(db: sqlite3.Connection, seqs: Iterable[int]) -> list[list[Row]]:
    return episodes_of(db, "seq IN (SELECT value FROM json_each(?))", [orjson.dumps(list(seqs)).decode()])
