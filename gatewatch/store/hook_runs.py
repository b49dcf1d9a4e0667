"""What has been read from hook logs. The database is the only copy, so that no process counts a line twice."""

import sqlite3
from collections.abc import Iterable

import msgspec
from msgspec.structs import astuple, replace

from gatewatch.detect.log_match import Candidate
from gatewatch.detect.log_tally import LogFacts, LoggedBlock, LogTally

_BLOCK_COLUMNS = ", ".join(LoggedBlock.__struct_fields__)
_decode_tallies = msgspec.msgpack.Decoder(list[LogTally]).decode


def log_files(db: sqlite3.Connection) -> dict[str, tuple[str, bytes]]:
    query = "SELECT CAST(key AS TEXT), stamp, CAST(cursor AS BLOB) FROM log_files"
    return {key: (stamp, cursor) for key, stamp, cursor in db.execute(query)}


def log_cursor(db: sqlite3.Connection, key: str) -> bytes | None:
    row = db.execute("SELECT CAST(cursor AS BLOB) FROM log_files WHERE key = ?", (key,)).fetchone()
    return row[0] or b"" if row else None


def save_log_file(db: sqlite3.Connection, key: str, stamp: str, cursor: bytes) -> None:
    db.execute("REPLACE INTO log_files VALUES (?, ?, ?)", (key, stamp, cursor))


def forget_log_files(db: sqlite3.Connection, keys: Iterable[str]) -> None:
    db.executemany("DELETE FROM log_files WHERE key = ?", ((key,) for key in keys))


def tallies(db: sqlite3.Connection, session: str) -> list[LogTally] | None:
    """None if they are damaged."""
    row = db.execute("SELECT CAST(tallies AS BLOB) FROM log_tallies WHERE session = ?", (session,)).fetchone()
    try:
        found = _decode_tallies(row[0] or b"") if row else []
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None
    return found if all(tally.is_plausible() for tally in found) else None


def save_tallies(db: sqlite3.Connection, session: str, changed: list[LogTally], revision: int) -> None:
    db.execute("REPLACE INTO log_tallies VALUES (?, ?, ?)", (session, revision, msgspec.msgpack.encode(changed)))


def mark_changed(db: sqlite3.Connection, session: str, revision: int) -> None:
    db.execute("UPDATE log_tallies SET revision = ? WHERE session = ?", (revision, session))


def blank_messages(db: sqlite3.Connection, session: str, revision: int) -> None:
    found = tallies(db, session)
    if found is None:
        db.execute("UPDATE log_tallies SET tallies = x'' WHERE session = ?", (session,))
    elif found:
        save_tallies(db, session, [replace(tally, message="") for tally in found], revision)


def mend_revisions(db: sqlite3.Connection) -> None:
    """Text sorts after every number, so the index finds it."""
    if db.execute("SELECT 1 FROM log_tallies WHERE revision > 1e15").fetchone():
        db.execute("UPDATE log_tallies SET revision = 1 WHERE revision > 1e15")


def next_revision(db: sqlite3.Connection, now: float) -> int:
    """It follows the clock, so that it still rises after the newest row has been deleted."""
    latest: int = db.execute("SELECT coalesce(max(revision), 0) FROM log_tallies").fetchone()[0]
    return max(latest + 1, int(now * 1000))


def revisions_after(db: sqlite3.Connection, revision: int) -> dict[str, int]:
    return dict(db.execute("SELECT session, revision FROM log_tallies WHERE revision > ?", (revision,)))


def add_block(db: sqlite3.Connection, session: str, block: LoggedBlock) -> None:
    db.execute(f"INSERT OR IGNORE INTO log_blocks VALUES (?{', ?' * 11})", (session, *astuple(block)))


def sessions_with_uncounted_blocks(db: sqlite3.Connection) -> set[str]:
    return {row[0] for row in db.execute("SELECT session FROM log_blocks WHERE gate IS NULL AND refusal IS NULL")}


def unpaired_blocks(db: sqlite3.Connection, session: str) -> list[LoggedBlock]:
    query = f"SELECT {_BLOCK_COLUMNS} FROM log_blocks WHERE session = ? AND gate IS NULL ORDER BY time, rowid"
    return [LoggedBlock(*row) for row in db.execute(query, (session,))]


def free_refusals(db: sqlite3.Connection, session: str, source: str, since: float, logged: bool) -> list[Candidate]:
    """Refusals, from transcripts or else from other logs, that no block of this log stands for yet."""
    query = """
        SELECT id, time, subagent, event, iif(attribution = 'named' OR from_log, hook, NULL), tool, call, message, gate
        FROM refusals WHERE session = ?1 AND time >= ?2 AND kind = 'hook' AND from_log = ?4 AND id NOT IN (
            SELECT refusal FROM log_blocks WHERE session = ?1 AND time >= ?2 - 1000 AND source = ?3 AND refusal NOT NULL
        )"""
    return [Candidate(*row) for row in db.execute(query, (session, since, source, logged))]


def count_block(db: sqlite3.Connection, block: LoggedBlock) -> None:
    """Its text now lives in the history, where a purge can reach it."""
    query = "UPDATE log_blocks SET refusal = ?, gate = ?, subagent = ?, message = '' WHERE id = ?"
    db.execute(query, (block.refusal, block.gate, block.subagent, block.id))


def unnamed_refusals(
    db: sqlite3.Connection, session: str, subagent: str | None, gate: str, inferred_too: bool
) -> list[str]:
    query = """SELECT id FROM refusals
        WHERE session = ? AND subagent IS ? AND gate = ? AND attribution IN ('unknown', iif(?, 'inferred', ''))"""
    return [row[0] for row in db.execute(query, (session, subagent, gate, inferred_too))]


def inferred_hook(db: sqlite3.Connection, session: str, subagent: str | None, gate: str, time: float) -> str | None:
    query = """SELECT hook FROM refusals
        WHERE session = ? AND time = ? AND subagent IS ? AND gate = ? AND attribution = 'inferred'"""
    row = db.execute(query, (session, time, subagent, gate)).fetchone()
    return row[0] if row else None


def facts(db: sqlite3.Connection, session: str, counted: list[LogTally]) -> LogFacts:
    found = LogFacts(counted)
    if db.execute("SELECT 1 FROM log_blocks WHERE session = ?", (session,)).fetchone():
        query = """SELECT subagent, gate, source, hook FROM log_blocks WHERE session = ? AND gate NOT NULL
            GROUP BY 1, 2, 3, 4 ORDER BY max(time)"""
        for subagent, gate, source, hook in db.execute(query, (session,)):
            found.names.setdefault((subagent, gate), []).append((source, hook))
        found.extra_blocks = [block for block in unpaired_blocks(db, session) if block.refusal == block.id]
    return found
