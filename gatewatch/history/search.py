"""Lists and counts the refusals that match a filter."""

import sqlite3
from bisect import bisect_left
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import orjson
from msgspec.structs import astuple

from gatewatch.history.filters import matching, starts_at_once
from gatewatch.history.names import named
from gatewatch.model.history import MOST_BARS, Filter, Histogram, Period
from gatewatch.model.refusal import Refusal
from gatewatch.store.history import REFUSAL_COLUMNS
from gatewatch.store.search_index import SLOTS, first_seq, time_of

_SHORTEST_SPAN = 600
_STEPS = """ltrim(reaction || coalesce((
    SELECT char(10) || 'refused: ' || coalesce(nullif(substr(input, 1, 200), ''), event, kind)
    FROM refusals AS next WHERE next.id = refusals.followed_by
), ''), char(10))"""
_COLUMNS = REFUSAL_COLUMNS.replace("reaction", _STEPS)


def refusals(db: sqlite3.Connection, wanted: Filter, limit: int | None = None, offset: int = 0) -> list[Refusal]:
    """Newest first."""
    matches, parameters = matching(db, wanted)
    newest = f"{matches} ORDER BY 1 DESC LIMIT ? OFFSET ?"
    query = f"SELECT {_COLUMNS} FROM refusals WHERE seq IN ({newest}) ORDER BY seq DESC"
    return _read(db, query, [*parameters, -1 if limit is None else limit, offset])


def places(db: sqlite3.Connection, wanted: Filter, limit: int | None, offset: int = 0) -> list[int]:
    """Where the newest `limit` matches are, oldest first, so that `at` can fetch them a few at a time."""
    matches, parameters = matching(db, wanted)
    query = f"{matches} ORDER BY 1 DESC LIMIT ? OFFSET ?"
    newest = db.execute(query, [*parameters, -1 if limit is None else limit, offset])
    return [seq for (seq,) in newest][::-1]


def at(db: sqlite3.Connection, seqs: list[int]) -> list[Refusal]:
    query = f"SELECT {_COLUMNS} FROM refusals WHERE seq IN ({', '.join('?' * len(seqs))}) ORDER BY seq"
    return _read(db, query, seqs)


def tries(db: sqlite3.Connection, episode: str, limit: int = -1) -> list[Refusal]:
    query = f"SELECT {_COLUMNS} FROM refusals WHERE episode = ? ORDER BY attempt, seq LIMIT ?"
    return _read(db, query, (episode, limit)) if episode else []


def _read(db: sqlite3.Connection, query: str, parameters: Sequence[object]) -> list[Refusal]:
    return named(db, (Refusal(*row) for row in db.execute(query, parameters)))


def extent(db: sqlite3.Connection) -> Period | None:
    """From the oldest refusal whose time is known to the newest."""
    oldest = db.execute("SELECT min(seq) FROM refusals WHERE seq >= ?", (SLOTS,)).fetchone()[0]
    newest = db.execute("SELECT max(seq) FROM refusals").fetchone()[0]
    return None if newest is None else Period(time_of(oldest or newest), time_of(newest))


def charted(wanted: Filter, whole: Period, now: float) -> Period:
    """The filter's period, or else the whole history."""
    end = wanted.until or (now if wanted.since else whole.end)
    return Period(min(wanted.since or whole.start, end - _SHORTEST_SPAN), end)


def histogram(db: sqlite3.Connection, wanted: Filter, bars: int, now: float, over: Period | None = None) -> Histogram:
    """Every match counted into equal spans of time."""
    if (whole := extent(db)) is None:
        return Histogram()
    start, end = astuple(over or charted(wanted, whole, now))
    bars = max(1, min(bars, MOST_BARS))
    step = (first_seq(end) + SLOTS - first_seq(start)) // bars + 1
    matches, parameters = matching(db, wanted)
    if starts_at_once(parameters):
        counts = _count_each(db, matches, parameters, [first_seq(start) + bar * step for bar in range(1, bars)])
        return Histogram(start, end, counts, sum(counts))
    # One array of each match's bar is several times quicker than GROUP BY, or than a row for each match.
    query = f"SELECT json_group_array((seq - ?) / ?) FROM ({matches})"
    placed = sorted(orjson.loads(db.execute(query, [first_seq(start), step, *parameters]).fetchone()[0]))
    edges = [0, *(bisect_left(placed, bar) for bar in range(1, bars)), len(placed)]
    return Histogram(start, end, tuple(high - low for low, high in pairwise(edges)), len(placed))


def _count_each(db: sqlite3.Connection, matches: str, parameters: list[Any], edges: list[int]) -> tuple[int, ...]:
    """Counting alone is twice as quick as placing each match."""
    words, first, last = parameters
    spans = ((max(low, first), min(high - 1, last)) for low, high in pairwise([first, *edges, last + 1]))
    return tuple(db.execute(f"SELECT count(*) FROM ({matches})", (words, *span)).fetchone()[0] for span in spans)


def latest_sessions(db: sqlite3.Connection, limit: int) -> list[tuple[str, str, float]]:
    """The id, the project and the last refusal's time."""
    latest = "SELECT max(seq) AS seq FROM refusals GROUP BY session ORDER BY 1 DESC LIMIT ?"
    query = f"SELECT session, project, time FROM refusals WHERE seq IN ({latest}) ORDER BY seq DESC"
    return db.execute(query, (limit,)).fetchall()
