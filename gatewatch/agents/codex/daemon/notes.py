"""Reads in the rollout whether a note was heard. The daemon holds it back until the model is next asked."""

import os
import sqlite3
import time
from contextlib import suppress
from zlib import crc32

import msgspec
from msgspec import Struct

from gatewatch.agents.codex.daemon.offers import receipt_folder
from gatewatch.collectors.transcript_end import latest_events
from gatewatch.control.requests import Outcome
from gatewatch.events import ApiFailed, OwnWords, Prompt, Thread, TurnEnded
from gatewatch.model.session import Session
from gatewatch.model.snapshot import Snapshot
from gatewatch.paths import Paths
from gatewatch.store import audit
from gatewatch.system.files import write_atomically

HEARD_WITHIN = 6.0
_CLOCK_GRAIN = 0.001
_UNATTENDED = 30.0
"""By then, whoever sent a note has written its result."""
_LAPSED = Outcome("The turn ended, and its rollout does not have the note.", result="no effect")


class Sent(Struct):
    """It does not hold the operator's words."""

    session: str
    turn: str
    time: float
    rollout: str
    format: str
    offset: int
    digest: int


def about_to_send(session: Session, turn: str, text: str) -> Sent:
    path = session.files.get("", "")
    return Sent(session.id, turn, time.time(), path, session.format, os.path.getsize(path), crc32(text.encode()))


def keep(paths: Paths, note: Sent) -> None:
    """For `follow_up`."""
    with suppress(OSError):
        write_atomically(receipt_folder(paths) / f"{os.urandom(5).hex()}.json", msgspec.json.encode(note))


def outcome(paths: Paths, note: Sent, title: str) -> Outcome:
    deadline = time.monotonic() + HEARD_WITHIN
    while time.monotonic() < deadline:
        if effect := _effect(note):
            return effect
        time.sleep(0.1)
    keep(paths, note)
    message = f"The daemon has the note, and {title} gets it before its next reply; `gatewatch audit` will show that."
    return Outcome(message, result="pending")


def _effect(note: Sent) -> Outcome | None:
    """None while the rollout may yet tell."""
    for event in latest_events(note.rollout, note.format, note.session, None, note.offset - 1):
        if isinstance(event, Thread) or event.time < note.time - _CLOCK_GRAIN:
            continue
        # A reader that begins in the middle of a turn takes the note for a prompt.
        if isinstance(event, OwnWords | Prompt) and crc32(event.text.encode()) == note.digest:
            return Outcome("The rollout shows that the agent got the note.")
        if isinstance(event, TurnEnded | ApiFailed):
            return _LAPSED
    return None


def follow_up(paths: Paths, db: sqlite3.Connection, snapshot: Snapshot) -> None:
    """Settles the audit rows of notes that outlasted the wait."""
    for receipt in receipt_folder(paths).glob("*.json"):
        with suppress(OSError, sqlite3.Error):
            try:
                note = msgspec.json.decode(receipt.read_bytes(), type=Sent)
            except msgspec.DecodeError:
                receipt.unlink()
                continue
            age, session = time.time() - note.time, snapshot.session(note.session)
            over = age > 86400 or (session is not None and not session.alive)
            if not (effect := _effect(note) or (_LAPSED if over else None)):
                continue
            rows = audit.entries(db, since=note.time - _UNATTENDED, session=note.session)
            own = [row for row in rows if (row.action, row.target) == ("note", f"turn {note.turn}")]
            row = max((row for row in own if row.time <= note.time), key=lambda row: row.id, default=None)
            if row and row.result == "pending" and (row.detail or age > _UNATTENDED):
                audit.settle(db, row.id, effect.result, effect.message)
            elif age <= _UNATTENDED:
                continue
            receipt.unlink()
