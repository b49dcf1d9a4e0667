"""What deliberate loops were to each session. The rows lie in `remembered`, under keys that are no session's id."""

import sqlite3

import msgspec

from gatewatch.model.recipes import LoopSeen
from gatewatch.store import index

_decode = msgspec.json.Decoder(dict[str, LoopSeen]).decode


def seen(db: sqlite3.Connection, session: str) -> dict[str, LoopSeen]:
    """By recipe."""
    try:
        return _decode(index.remembered(db, f"loops of {session}").name or "{}")
    except msgspec.DecodeError:
        return {}


def sessions(db: sqlite3.Connection) -> list[str]:
    """Those that have met any."""
    query = "SELECT CAST(session AS TEXT) FROM remembered WHERE session GLOB 'loops of *'"
    return [key.removeprefix("loops of ") for (key,) in db.execute(query)]


def save(db: sqlite3.Connection, session: str, loops: dict[str, LoopSeen]) -> None:
    index.remember(db, f"loops of {session}", index.Remembered(msgspec.json.encode(loops).decode()))
