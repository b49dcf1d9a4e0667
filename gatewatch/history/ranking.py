"""Ranks messages and gates by what their refusals cost."""

import sqlite3
from collections.abc import Callable, Iterable
from itertools import groupby
from operator import attrgetter

import orjson

from gatewatch.history import names, packs, search
from gatewatch.history.lint import WITHOUT_MESSAGE, grade_refusal
from gatewatch.history.on_purpose import OnPurpose
from gatewatch.history.shares import KEYS, Grouping
from gatewatch.history.totals import Total, totals
from gatewatch.model.history import Cost, Filter, Grade
from gatewatch.model.refusal import Refusal
from gatewatch.store.history import REFUSAL_COLUMNS

USES_EXAMINED = 100


def by_message(
    db: sqlite3.Connection, wanted: Filter, on_purpose: OnPurpose | None = None, limit: int | None = None
) -> list[Cost]:
    return _ranking(db, wanted.unless_named(*WITHOUT_MESSAGE), "message", on_purpose, limit)


def by_gate(
    db: sqlite3.Connection, wanted: Filter, on_purpose: OnPurpose | None = None, limit: int | None = None
) -> list[Cost]:
    """Each kind but `hook` and `git-hook` counts as one gate."""
    return _ranking(db, wanted.unless_named("user"), "gate", on_purpose, limit)


def ranked(costs: Iterable[Cost], gates: bool) -> list[Cost]:
    return sorted(costs, key=_weight(gates), reverse=True)


def _weight(gates: bool) -> Callable[[Cost | Total], tuple[float, ...]]:
    """First comes the gate with the most refusals, or the message with the most attempts after it."""
    return attrgetter("refusals", "tokens") if gates else attrgetter("attempts", "episodes", "tokens")


def _ranking(
    db: sqlite3.Connection, wanted: Filter, grouping: Grouping, on_purpose: OnPurpose | None, limit: int | None
) -> list[Cost]:
    packs.fill(db)
    weight, top = _weight(grouping == "gate"), list[Total]()
    with packs.one_state(db):
        for _, equals in groupby(sorted(totals(db, wanted, grouping, on_purpose), key=weight, reverse=True), weight):
            if limit is not None and len(top) >= limit:
                break
            tied = list(equals)
            top += sorted(tied, key=lambda total: _first_episode(db, total, grouping)) if tied[1:] else tied
        costs = [_cost(db, total) for total in top[:limit]]
        names.named(db, (cost.latest for cost in costs))
    return costs


def _first_episode(db: sqlite3.Connection, total: Total, grouping: Grouping) -> tuple[str, str]:
    """It orders equals in a way that does not depend on how the history is packed."""
    query = f"""SELECT coalesce(nullif(episode, ''), id), {KEYS[grouping]} FROM refusals
        WHERE seq IN (SELECT value FROM json_each(?))"""
    first: tuple[str, str] = min(db.execute(query, (orjson.dumps(list(total.seqs)).decode(),)))
    return first


def _cost(db: sqlite3.Connection, total: Total) -> Cost:
    query = f"SELECT wording, {REFUSAL_COLUMNS} FROM refusals WHERE seq = ?"
    wording, *latest = db.execute(query, (max(total.seqs),)).fetchone()
    return Cost(
        key=total.key,
        latest=Refusal(*latest),
        wording=wording,
        refusals=total.refusals,
        sessions=total.sessions,
        episodes=total.episodes,
        attempts=total.attempts,
        most_attempts=total.most_attempts,
        tokens=total.tokens,
        seconds=total.seconds,
        got_through=total.got_through,
    )


def grade_cost(db: sqlite3.Connection, cost: Cost, wanted: Filter) -> Grade | None:
    uses = search.refusals(db, wanted.having("wording", cost.wording), USES_EXAMINED) if cost.refusals > 1 else ()
    return grade_uses(cost, uses)


def grade_uses(cost: Cost, uses: Iterable[Refusal]) -> Grade | None:
    """The same wording can be true of one path and false of another, so its latest uses are all examined."""
    unlike = {(use.message, use.input): use for use in (cost.latest, *uses)}
    marks = filter(None, map(grade_refusal, unlike.values()))
    return max(marks, key=lambda mark: len(mark.flags), default=None)
