"""Ranks messages and gates by what their refusals cost."""

import sqlite3
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from gatewatch.history import names, search
from gatewatch.history.filters import matching
from gatewatch.history.lint import WITHOUT_MESSAGE, grade_refusal
from gatewatch.history.on_purpose import OnPurpose
from gatewatch.history.outcomes import OUTCOME
from gatewatch.model.history import Cost, Filter, Grade
from gatewatch.model.places import as_in_main_checkout
from gatewatch.model.refusal import Refusal
from gatewatch.store.history import REFUSAL_COLUMNS

USES_EXAMINED = 100


class _Share(NamedTuple):
    """The part that one message or gate had in one episode."""

    seq: int
    session: str
    refusals: int
    attempts: int
    tokens: int
    seconds: float
    got_through: int


# A hook that is named by a path inside its project is another hook in each project.
_GATE = """kind || ' ' || coalesce(event, '') || ' ' || CASE
    WHEN kind = 'git-hook' THEN coalesce(hook, '') || ' ' || project
    WHEN hook IS NULL THEN gate
    WHEN command != '' THEN command || ' ' || project
    WHEN instr(hook, 'CLAUDE_PROJECT_DIR') OR ' ' || hook GLOB '* .*/*' THEN hook || ' ' || project
    ELSE hook END"""
# Stops that only another hook went on blocking are not this hook's doing.
_ATTEMPTS = """CASE WHEN part.event IN ('Stop', 'SubagentStop') AND episodes.messages > 1 THEN (
        SELECT count(DISTINCT attempt) FROM refusals AS later WHERE later.episode = part.episode
        AND later.attempt >= part.first AND coalesce(later.hook, later.gate) = part.blocker
    ) ELSE coalesce(episodes.attempts - part.first + 1, 1) END"""


def by_message(db: sqlite3.Connection, wanted: Filter, on_purpose: OnPurpose | None = None) -> list[Cost]:
    return ranked(_costs(db, wanted.unless_named(*WITHOUT_MESSAGE), "wording", on_purpose), gates=False)


def by_gate(db: sqlite3.Connection, wanted: Filter, on_purpose: OnPurpose | None = None) -> list[Cost]:
    """Each kind but `hook` and `git-hook` counts as one gate."""
    return ranked(_costs(db, wanted.unless_named("user"), _GATE, on_purpose), gates=True)


def ranked(costs: Iterable[Cost], gates: bool) -> list[Cost]:
    """First comes the gate with the most refusals, or the message with the most attempts after it."""
    if gates:
        return sorted(costs, key=lambda cost: (cost.refusals, cost.tokens), reverse=True)
    return sorted(costs, key=lambda cost: (cost.attempts, cost.episodes, cost.tokens), reverse=True)


def _costs(db: sqlite3.Connection, wanted: Filter, key: str, on_purpose: OnPurpose | None) -> list[Cost]:
    groups: dict[str, list[_Share]] = {}
    load = names.loader(db)
    for group, event, hook, command, gate, *row in _shares(db, wanted, key):
        share = _Share(*row)
        if key == _GATE:
            # Worktrees share their gates, and two plugins may have one command.
            known = load(share.session)
            plugin = names.gate_names(known, event, hook, gate).plugin
            group = f"{plugin} {as_in_main_checkout(group, known.checkout, known.repository)}".lstrip()
        if on_purpose and event and on_purpose(share.session, event, hook, command, gate):
            share = share._replace(attempts=1, tokens=0, seconds=0.0)  # Each round was wanted, and is no retry.
        groups.setdefault(group, []).append(share)
    return [cost for group, shares in groups.items() if (cost := _total(db, group, shares))]


def _shares(db: sqlite3.Connection, wanted: Filter, key: str) -> Iterator[Any]:
    matches, parameters = matching(db, wanted)
    return db.execute(
        f"""SELECT part.key, part.event, part.hook, part.command, part.gate,
            part.seq, part.session, part.refusals, max(1, {_ATTEMPTS}), part.tokens, part.seconds,
            CASE WHEN episodes.outcome = 'got-through' THEN ({OUTCOME}) = 'got-through' ELSE 0 END
        FROM (
            SELECT {key} AS key, episode, max(seq) AS seq, session, event, coalesce(hook, gate) AS blocker,
                hook, command, gate,
                count(*) AS refusals, min(attempt) AS first, sum(tokens) AS tokens, sum(seconds) AS seconds
            FROM ({matches}) CROSS JOIN refusals USING (seq) GROUP BY coalesce(nullif(episode, ''), id), key
        ) AS part LEFT JOIN episodes ON episodes.id = part.episode""",
        parameters,
    )


def _total(db: sqlite3.Connection, key: str, shares: list[_Share]) -> Cost | None:
    seqs, sessions, refusals, attempts, tokens, seconds, got_through = zip(*shares, strict=True)
    row = db.execute(f"SELECT wording, {REFUSAL_COLUMNS} FROM refusals WHERE seq = ?", (max(seqs),)).fetchone()
    if row is None:  # Purged meanwhile.
        return None
    return Cost(
        key=key,
        latest=names.named(db, [Refusal(*row[1:])])[0],
        wording=row[0],
        refusals=sum(refusals),
        sessions=len(set(sessions)),
        episodes=len(shares),
        attempts=sum(attempts) / len(shares),
        most_attempts=max(attempts),
        tokens=sum(tokens),
        seconds=sum(seconds),
        got_through=sum(got_through),
    )


def grade_cost(db: sqlite3.Connection, cost: Cost, wanted: Filter) -> Grade | None:
    uses = search.refusals(db, wanted.having("wording", cost.wording), USES_EXAMINED) if cost.refusals > 1 else ()
    return grade_uses(cost, uses)


def grade_uses(cost: Cost, uses: Iterable[Refusal]) -> Grade | None:
    """The same wording can be true of one path and false of another, so its latest uses are all examined."""
    unlike = {(use.message, use.input): use for use in (cost.latest, *uses)}
    marks = filter(None, map(grade_refusal, unlike.values()))
    return max(marks, key=lambda mark: len(mark.flags), default=None)
