"""Supervisors' health over time, and each try at starting them."""

import sqlite3

from msgspec import Struct
from msgspec.structs import astuple, replace

from gatewatch.masking import mask
from gatewatch.model.supervisors import Health, Outage, Start
from gatewatch.store.database import transaction
from gatewatch.text import encodable

_SPELLS_KEPT = 1000
_STARTS_KEPT = 100


class Spell(Struct, frozen=True):
    """A stretch of time in which the health stayed the same."""

    health: Health
    since: float
    seen: float
    """The latest probe that found it so."""
    detail: str
    pid: int | None = None
    pid_started: float = 0.0


def continued(last: Spell | None, found: Spell) -> Spell:
    """What `found` makes of the history that ends in `last`. Its `since` is a guess at when it began."""
    if last is None:
        return found
    replaced = found.health == "up" and found.pid_started > last.seen
    if found.health == last.health and not replaced:
        return replace(found, since=last.since)
    return replace(found, since=min(found.seen, max(found.since, last.seen)))


def save_spell(db: sqlite3.Connection, name: str, found: Spell, asked: float, now: float) -> None:
    """Add what a probe that began at `asked` found, unless another process has stored a later answer."""
    with transaction(db):
        last = next(iter(spells(db, name, 1)), None)
        if last and asked < last.seen <= now:
            return
        spell = continued(last, replace(found, detail=_storable(found.detail)))
        if last and (last.health, last.since) == (spell.health, spell.since):
            db.execute(
                "DELETE FROM supervisor_spells WHERE id = (SELECT max(id) FROM supervisor_spells WHERE name = ?)",
                (name,),
            )
        db.execute("INSERT INTO supervisor_spells VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", (name, *astuple(spell)))
        _trim(db, "supervisor_spells", name, _SPELLS_KEPT)


def spells(db: sqlite3.Connection, name: str, limit: int = _SPELLS_KEPT) -> list[Spell]:
    """Newest first."""
    query = "SELECT health, since, seen, detail, pid, pid_started FROM supervisor_spells WHERE name = ?"
    return [Spell(*row) for row in db.execute(f"{query} ORDER BY id DESC LIMIT ?", (name, limit))]


def outages_in(history: list[Spell]) -> list[Outage]:
    """Newest first, as `history` is."""
    ends = [None, *(spell.since for spell in history)]
    return [
        Outage(spell.health, spell.since, end, spell.detail)
        for spell, end in zip(history, ends, strict=False)
        if spell.health in ("down", "hung")
    ]


def outages_since(db: sqlite3.Connection, since: float) -> list[tuple[str, Outage]]:
    """Each supervisor's outages that had not ended by `since`, with its name, oldest first."""
    names = [name for (name,) in db.execute("SELECT DISTINCT name FROM supervisor_spells")]
    found = [(name, outage) for name in names for outage in outages_in(spells(db, name))]
    return sorted((pair for pair in found if (pair[1].until or since) >= since), key=lambda pair: pair[1].since)


def save_start(db: sqlite3.Connection, name: str, start: Start) -> None:
    row = astuple(replace(start, reason=_storable(start.reason), output=_storable(start.output)))
    with transaction(db):
        db.execute("INSERT INTO supervisor_starts VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", (name, *row))
        _trim(db, "supervisor_starts", name, _STARTS_KEPT)


def starts(db: sqlite3.Connection, name: str, limit: int = _STARTS_KEPT) -> list[Start]:
    """Newest first."""
    query = "SELECT time, result, reason, output, pid, pid_started FROM supervisor_starts WHERE name = ?"
    return [Start(*row) for row in db.execute(f"{query} ORDER BY id DESC LIMIT ?", (name, limit))]


def loaded_switch(db: sqlite3.Connection, variable: str, pid: int, pid_started: float) -> str:
    """The settings file from which a client took an off switch, or nothing."""
    query = "SELECT source FROM supervisor_switches WHERE variable = ? AND pid = ? AND abs(pid_started - ?) < 2"
    return next((str(source) for (source,) in db.execute(query, (variable, pid, pid_started))), "")


def save_loaded_switch(db: sqlite3.Connection, variable: str, pid: int, pid_started: float, source: str) -> None:
    db.execute("REPLACE INTO supervisor_switches VALUES (?, ?, ?, ?)", (variable, pid, pid_started, encodable(source)))


def _storable(text: str) -> str:
    return mask(encodable(text))


def _trim(db: sqlite3.Connection, table: str, name: str, keep: int) -> None:
    oldest = f"SELECT id FROM {table} WHERE name = :name ORDER BY id DESC LIMIT 1 OFFSET :keep"
    db.execute(f"DELETE FROM {table} WHERE name = :name AND id <= ({oldest})", {"name": name, "keep": keep})
