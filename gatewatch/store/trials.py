"""What `test-gate` has settled. The rows lie in `remembered`, under keys that are no session's id."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager

import msgspec
from msgspec import Struct

from gatewatch.model.trial import Settled
from gatewatch.store import index
from gatewatch.store.database import transaction

_PREFIX = "trials of "
_ROWS = "SELECT session, CAST(name AS BLOB) FROM remembered WHERE session > 'trials of ' AND session < 'trials of!'"
_KEPT = 50
"""Sessions, since each pass looks at their hooks' files; and entries of each."""


class Trials(Struct):
    time: float = 0.0
    settled: list[Settled] = []
    spans: list[tuple[float, float]] = []
    """When tests ran. What a hook logged by itself meanwhile was no call of the agent's."""


def decode(row: bytes | str) -> Trials:
    try:
        return msgspec.json.decode(row or "{}", type=Trials)
    except (msgspec.DecodeError, UnicodeError):
        return Trials()


def rows(db: sqlite3.Connection) -> dict[str, bytes]:
    """By session."""
    return {key.removeprefix(_PREFIX): row for key, row in db.execute(_ROWS)}


def of(db: sqlite3.Connection, session: str) -> Trials:
    return decode(index.remembered(db, _PREFIX + session).name)


@contextmanager
def changing(db: sqlite3.Connection, session: str) -> Iterator[Trials]:
    with transaction(db):
        yield (trials := of(db, session))
        kept = Trials(time.time(), trials.settled[-_KEPT:], trials.spans[-_KEPT:])
        index.remember(db, _PREFIX + session, index.Remembered(msgspec.json.encode(kept).decode()))
        for older, _ in sorted(rows(db).items(), key=lambda row: decode(row[1]).time)[:-_KEPT]:
            forget(db, older)


def forget(db: sqlite3.Connection, session: str) -> None:
    db.execute("DELETE FROM remembered WHERE session = ?", (_PREFIX + session,))
