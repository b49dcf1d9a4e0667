"""Adds up the records of each message or gate. The sums run over whole columns, with no loop over refusals."""

import sqlite3
from bisect import bisect_left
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
    SECONDS,
    SEQ,
    SESSION,
    SHARE,
    TOKENS,
    WIDTH,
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

    __slots__ = ("_holes", "_kept", "_leads", "_paid", "_records", "key", "refusals", "tokens", "tries")

    def __init__(self, key: str, records: bytes, kept: list[bool] | None, wanted: set[int], holes: set[int]) -> None:
        self.key, self._records, self._kept, self._holes = key, memoryview(records).cast("q"), kept, holes
        shares = self._column(SHARE)
        self.refusals = len(shares)
        self._leads = list(map(ne, shares, chain((-1,), shares)))
        self._paid: list[bool] | None = None
        self.tries = list(self._of_shares(ATTEMPTS))
        if wanted and not wanted.isdisjoint(self._of_shares(MARK)):
            # Each round was wanted, and is no retry.
            free = {share for share, one in zip(*map(self._of_shares, (SHARE, MARK)), strict=True) if one in wanted}
            self._paid = [share not in free for share in shares]
            paid = compress(self._paid, self._leads)
            self.tries = [tries if counts else 1 for tries, counts in zip(self.tries, paid, strict=True)]
        self.tokens: int = self._cost(TOKENS)

    @property
    def episodes(self) -> int:
        return len(self.tries)

    @property
    def attempts(self) -> float:
        return float(sum(self.tries) / len(self.tries))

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
        return sum(map(self._holes.__contains__, filter(None, self._of_shares(HOLE))))

    def _column(self, place: int) -> Sequence[Any]:
        column = (self._records.cast("B").cast("d") if place == SECONDS else self._records)[place::WIDTH]
        return column.tolist() if self._kept is None else list(compress(column, self._kept))

    def _of_shares(self, place: int) -> Iterator[int]:
        return compress(self._column(place), self._leads)

    def _cost(self, place: int) -> Any:
        return sum(self._column(place) if self._paid is None else compress(self._column(place), self._paid))


class Selection:
    """The refusals that a filter matches. Packs are divided by kind, so only the rest of it needs the index."""

    def __init__(self, db: sqlite3.Connection, wanted: Filter) -> None:
        self.kinds = set.intersection(*(set(values) for facet, values in wanted.facets if facet == "kind"))
        self._ordered: list[int] = []
        self.seqs: set[int] | None = None
        if (rest := wanted.without("kind")) != Filter(by_names=wanted.by_names):
            matches, parameters = matching(db, rest)
            (listed,) = db.execute(f"SELECT json_group_array(seq) FROM ({matches})", parameters).fetchone()
            self._ordered = sorted(orjson.loads(listed))
            self.seqs = set(self._ordered)

    def has(self, row: Row) -> bool:
        return row.kind in self.kinds and (self.seqs is None or row.seq in self.seqs)

    def has_any(self, first: int, last: int) -> bool:
        return self.seqs is None or bisect_left(self._ordered, first) < bisect_left(self._ordered, last + 1)


def totals(db: sqlite3.Connection, wanted: Filter, grouping: Grouping, on_purpose: OnPurpose | None) -> list[Total]:
    """Call it inside `packs.one_state`. `wanted` names its kinds."""
    selection, parts = Selection(db, wanted), defaultdict[str, list[bytes]](list)
    marks: set[int] = set()
    holes: dict[str, int] = {}
    for pack in _packs(db, grouping, selection):
        for kind in selection.kinds.intersection(pack.records):
            for key, records in pack.records[kind].items():
                parts[key].append(records)
        holes.update((episode, number) for number, episode in pack.holes)
        if on_purpose:
            for cause, sessions in pack.causes.items():
                marks.update(mark(session, cause) for session in on_purpose.among(cause, sessions))
    for episode in outcomes.bypassed(db, holes):
        del holes[episode]
    found, unexcused = [], set(holes.values())
    while parts:
        key, pieces = parts.popitem()
        records, kept = b"".join(pieces), None
        if selection.seqs is not None:
            kept = list(map(selection.seqs.__contains__, memoryview(records).cast("q")[SEQ::WIDTH]))
        if kept is None or any(kept):
            found.append(Total(key, records, None if kept and all(kept) else kept, marks, unexcused))
    return found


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
