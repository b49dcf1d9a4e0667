"""The full-text index over refusals. Filters are tokens in it too, so any mix of them is one index query."""

import sqlite3
import string
from collections.abc import Iterable, Sequence
from functools import lru_cache
from hashlib import blake2b
from typing import Any

EVERY_ROW = "\ue000all"
"""Facet tokens start with a private-use character, which no word typed in a search has."""
SLOTS = 1 << 16
"""Values of `seq` in one millisecond."""
SIGNS = frozenset(string.punctuation)
_COLUMNS = "seq, message, input, project, session, kind, tool, hook, gate, wording, command"
_LATEST = 32_503_680_000


def first_seq(time: float) -> int:
    return round(min(max(time, 0), _LATEST) * 1000) * SLOTS


def time_of(seq: int) -> float:
    return seq // SLOTS / 1000


@lru_cache(maxsize=4096)
def facet_token(facet: str, value: str) -> str:
    return "\ue000" + blake2b(f"{facet} {value}".encode(errors="replace"), digest_size=8).hexdigest()


def sign_token(sign: str) -> str:
    """The tokenizer drops punctuation, so each of `SIGNS` that a row holds gets a token."""
    return f"\ue000{ord(sign):x}"


def only_word(db: sqlite3.Connection, start: str) -> str:
    """The one word in the index that begins so, if there is just one. `start` is ASCII in lower case."""
    db.execute("CREATE VIRTUAL TABLE IF NOT EXISTS temp.indexed_words USING fts5vocab(main, refusal_search, instance)")
    query = "SELECT term FROM indexed_words WHERE term >= ? LIMIT 1"
    (first,) = db.execute(query, (start,)).fetchone() or ("",)
    if not (first.startswith(start) and first.isascii()):
        return ""
    (second,) = db.execute(query, (first + "\x01",)).fetchone() or ("",)
    return "" if second.startswith(start) else str(first)


def add(db: sqlite3.Connection, seqs: Iterable[int]) -> None:
    rows = _rows(db, seqs)
    db.executemany("INSERT INTO refusal_search (rowid, text, facets) VALUES (?, ?, ?)", map(_entry, rows))
    listed = {pair for row in rows for pair in _facets(row) if pair[0] != "wording"}
    db.executemany("INSERT OR IGNORE INTO refusal_facets VALUES (?, ?)", sorted(listed))


def remove(db: sqlite3.Connection, seqs: Iterable[int]) -> None:
    """Call it before the rows change: an index without content must be told what it held."""
    db.executemany(
        "INSERT INTO refusal_search (refusal_search, rowid, text, facets) VALUES ('delete', ?, ?, ?)",
        map(_entry, _rows(db, seqs)),
    )


def rebuild(db: sqlite3.Connection) -> None:
    db.execute("INSERT INTO refusal_search (refusal_search) VALUES ('delete-all')")
    db.execute("DELETE FROM refusal_facets")
    seqs = db.execute("SELECT seq FROM refusals ORDER BY seq")
    while batch := seqs.fetchmany(5000):
        add(db, (seq for (seq,) in batch))


def check(db: sqlite3.Connection) -> None:
    """SQLite has no checksums, and damage inside the index would only hide rows. This raises it as damage."""
    summary = "SELECT count(*), sum(rowid % 1000003) FROM"
    query = f"SELECT ({summary} refusals) IS ({summary} refusal_search WHERE refusal_search MATCH ?)"
    if not db.execute(query, (f'"{EVERY_ROW}"',)).fetchone()[0]:
        error = sqlite3.DatabaseError("the search index does not match the refusals")
        error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
        raise error


def drop_remains(db: sqlite3.Connection) -> None:
    """Removed rows leave their words in the index, and their values in the lists of facets, until this runs."""
    db.execute("INSERT INTO refusal_search (refusal_search) VALUES ('optimize')")
    for facet, value in db.execute("SELECT facet, value FROM refusal_facets").fetchall():
        query = (f'"{facet_token(facet, value)}"',)
        if not db.execute("SELECT 1 FROM refusal_search WHERE refusal_search MATCH ? LIMIT 1", query).fetchone():
            db.execute("DELETE FROM refusal_facets WHERE facet = ? AND value = ?", (facet, value))


def _rows(db: sqlite3.Connection, seqs: Iterable[int]) -> list[Sequence[Any]]:
    # In rising order, since FTS5 writes a new segment whenever a rowid steps back.
    query = f"SELECT {_COLUMNS} FROM refusals WHERE seq = ?"
    return [row for seq in sorted(seqs) for row in db.execute(query, (seq,))]


def _facets(row: Sequence[Any]) -> list[tuple[str, str]]:
    project, session, kind, tool, hook, gate, wording, command = row[3:]
    named = {"project": project, "session": session, "kind": kind, "tool": tool, "hook": hook}
    named["unnamed"] = None if hook else gate
    return [*(pair for pair in (*named.items(), ("hook", command)) if pair[1]), ("wording", wording)]


def _entry(row: Sequence[Any]) -> tuple[int, str, str]:
    seq, message, call_input, _, _, _, tool, hook, _, _, command = row
    text = "\n".join((message, call_input, tool or "", hook or "", command)).replace("\ue000", " ").replace("\0", " ")
    signs = map(sign_token, sorted(SIGNS.intersection(message + call_input)))
    return seq, text, " ".join([EVERY_ROW, *signs, *(facet_token(*pair) for pair in _facets(row))])
