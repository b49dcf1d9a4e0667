"""What each session and its gates were called. It outlasts the worktree, the settings and the transcript.

The rows lie in `remembered`, under keys that are no session's id. All their text is masked already.
"""

import re
import sqlite3
from collections.abc import Iterable

import msgspec
from msgspec import Struct

from gatewatch.model.setup import HookDef
from gatewatch.store import index
from gatewatch.system.checkouts import DETACHED

_KEY = "identity of "


class GateNames(Struct, omit_defaults=True):
    label: str = ""
    """As it was shown, less any rule."""
    own_name: str = ""
    plugin: str = ""
    recipe: str = ""
    origin: HookDef | None = None


class Identity(Struct, omit_defaults=True):
    task: str = ""
    project: str = ""
    checkout: str = ""
    repository: str = ""
    branch: str = ""
    turn: float = 0.0
    """The start of the turn in which `branch` was read from the checkout; 0 if it never was."""
    made_up_name: str = ""
    gates: dict[str, GateNames] = {}
    """Those that it has met, by `tally.gate_key`."""

    @property
    def branch_name(self) -> str:
        return "" if self.branch == DETACHED else self.branch


class Called(Struct, gc=False):
    """An identity as a search needs it. Its gates are most of it, and are read only if they may fit."""

    task: str = ""
    project: str = ""
    checkout: str = ""
    repository: str = ""
    branch: str = ""
    gates: msgspec.Raw = msgspec.Raw(b"{}")


_decode = msgspec.json.Decoder(Identity).decode
_decode_called = msgspec.json.Decoder(Called).decode
_decode_gates = msgspec.json.Decoder(dict[str, GateNames]).decode


def load(db: sqlite3.Connection, session: str) -> Identity:
    try:
        return _decode(index.remembered(db, _KEY + session).name or "{}")
    except msgspec.DecodeError:
        return Identity()


def clue_to(text: str) -> str:
    """A part of it that JSON spells as it is, in lower case."""
    return str(max(re.findall(r"[A-Za-z0-9]{1,100}", text), key=len, default="")).lower()


def holding(db: sqlite3.Connection, *texts: str) -> list[tuple[str, Called]]:
    """By session: all that hold one of these texts in any case, and perhaps others."""
    return _where(db, " OR ".join(["name LIKE ?"] * len(texts)), *(f"%{clue_to(text)}%" for text in texts))


def in_worktrees(db: sqlite3.Connection) -> list[tuple[str, Called]]:
    differ = "json_extract(name, '$.checkout') != coalesce(json_extract(name, '$.repository'), '')"
    return _where(db, f"CASE WHEN typeof(name) = 'text' AND json_valid(name) THEN {differ} END")


def _where(db: sqlite3.Connection, condition: str, *parameters: str) -> list[tuple[str, Called]]:
    query = f"SELECT substr(session, ?), CAST(name AS BLOB) FROM remembered WHERE session GLOB ? AND ({condition})"
    found = []
    for session, stored in db.execute(query, (len(_KEY) + 1, f"{_KEY}*", *parameters)).fetchall():
        try:
            found.append((session, _decode_called(stored)))
        except (msgspec.DecodeError, UnicodeError):
            continue
    return found


def gates_in(stored: bytes) -> dict[str, GateNames]:
    """`stored` is `Called.gates`."""
    try:
        return _decode_gates(stored)
    except (msgspec.DecodeError, UnicodeError):
        return {}


def save(db: sqlite3.Connection, session: str, identity: Identity) -> None:
    index.remember(db, _KEY + session, index.Remembered(msgspec.json.encode(identity).decode()))


def has_refusals(db: sqlite3.Connection, session: str) -> bool:
    return db.execute("SELECT 1 FROM refusals WHERE session = ? LIMIT 1", (session,)).fetchone() is not None


def prune(db: sqlite3.Connection, sessions: Iterable[str]) -> None:
    """Keep only what names a refusal that is left."""
    for session in sessions:
        query = "SELECT DISTINCT gate, event || ' ' || hook FROM refusals WHERE session = ?"
        if left := {key for keys in db.execute(query, (session,)) for key in keys}:
            known = load(db, session)
            known.gates = {key: names for key, names in known.gates.items() if key in left}
            save(db, session, known)
        else:
            db.execute("DELETE FROM remembered WHERE session = ?", (_KEY + session,))
