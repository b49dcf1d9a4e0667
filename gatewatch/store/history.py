"""Writes the refusal history. Each function runs inside the caller's transaction."""

import sqlite3
from collections.abc import Iterable
from hashlib import blake2b
from typing import Any

from msgspec.structs import astuple, replace

from gatewatch.detect.episodes.messages import wording
from gatewatch.masking import mask_start
from gatewatch.model.refusal import Episode, HistoryRows, Refusal
from gatewatch.store import search_index
from gatewatch.text import encodable

LONGEST_TEXT = 16_000
_STORED = Refusal.__struct_fields__.index("names")
REFUSAL_COLUMNS = ", ".join(Refusal.__struct_fields__[:_STORED])
EPISODE_COLUMNS = ", ".join(Episode.__struct_fields__)
_PUT_REFUSAL = f"REPLACE INTO refusals (seq, {REFUSAL_COLUMNS}, wording) VALUES (?, {'?, ' * _STORED}?)"
_PUT_EPISODE = f"REPLACE INTO episodes ({EPISODE_COLUMNS}) VALUES ({', '.join('?' * len(Episode.__struct_fields__))})"
_CERTAINTY = {"unknown": 0, "inferred": 1, "logged": 2, "named": 3}


def save(db: sqlite3.Connection, history_rows: HistoryRows) -> None:
    """Saving the same rows again changes nothing."""
    _save_refusals(db, history_rows.refusals)
    for naming in history_rows.namings:
        name_refusals(db, [naming.refusal], naming.hook, "named", naming.gate)
    db.executemany(
        "UPDATE refusals SET tokens = ?, seconds = ?, reaction = ?, followed_by = ? WHERE id = ? AND session = ?",
        (_bindable((s.tokens, s.seconds, s.reaction, s.followed_by, s.refusal, s.session)) for s in history_rows.costs),
    )
    for episode in history_rows.episodes:
        # An episode is kept only for the session that owns its refusals, and only while any are kept.
        owned = "SELECT 1 FROM refusals INDEXED BY refusals_by_episode WHERE episode = ? AND session = ?"
        if db.execute(owned, _bindable((episode.id, episode.session))).fetchone():
            db.execute(_PUT_EPISODE, _bindable(astuple(episode)))


def name_refusals(
    db: sqlite3.Connection, ids: Iterable[str], hook: str, attribution: str, gate: str | None = None
) -> None:
    """A name never replaces one that is more certain."""
    hook, seqs = _stored(hook), set()
    for refusal_id in ids:
        row = db.execute("SELECT seq, hook, attribution FROM refusals WHERE id = ?", _bindable([refusal_id])).fetchone()
        if row and row[1:] != (hook, attribution) and _CERTAINTY[attribution] >= _CERTAINTY.get(row[2], 0):
            seqs.add(row[0])
    search_index.remove(db, seqs)
    db.executemany(
        "UPDATE refusals SET hook = ?, attribution = ?, gate = coalesce(?, gate), command = '' WHERE seq = ?",
        ((hook, attribution, gate and _stored(gate), seq) for seq in seqs),
    )
    search_index.add(db, seqs)


def set_command(db: sqlite3.Connection, session: str, subagent: str | None, gate: str, command: str) -> None:
    set_commands(db, session, {(subagent, gate): command})


def set_commands(db: sqlite3.Connection, session: str, commands: dict[tuple[str | None, str], str]) -> None:
    """Give each gate's command, by subagent and gate, to those of its refusals that lack it."""
    stored = {(agent and encodable(agent), _stored(gate)): _stored(one) for (agent, gate), one in commands.items()}
    query = "SELECT seq, subagent, gate, hook FROM refusals WHERE session = ? AND command = ''"
    changes = {
        seq: command
        for seq, subagent, gate, hook in db.execute(query, _bindable([session]))
        if (command := stored.get((subagent, gate), hook)) != hook
    }
    search_index.remove(db, changes)
    db.executemany("UPDATE refusals SET command = ?2 WHERE seq = ?1", changes.items())
    search_index.add(db, changes)


def forget(db: sqlite3.Connection, ids: Iterable[str]) -> None:
    """Remove refusals that may be saved again."""
    query = "SELECT seq, episode FROM refusals WHERE id = ?"
    rows = dict(row for refusal_id in ids for row in db.execute(query, _bindable([refusal_id])))
    search_index.remove(db, rows)
    db.executemany("DELETE FROM refusals WHERE seq = ?", ((seq,) for seq in rows))
    db.executemany(
        "DELETE FROM episodes WHERE id = ?1 AND NOT EXISTS (SELECT 1 FROM refusals WHERE episode = ?1)",
        ((episode,) for episode in set(rows.values())),
    )


def banish(db: sqlite3.Connection, ids: list[str]) -> None:
    """Remove refusals for good."""
    query = "SELECT session, time FROM refusals WHERE id = ? AND kind = 'hook'"
    moments = [f"{session} {int(time)}" for one in ids for session, time in db.execute(query, (one,))]
    db.executemany("INSERT OR IGNORE INTO purged_refusals VALUES (?)", ((_digest(one),) for one in (*ids, *moments)))
    forget(db, ids)


def _save_refusals(db: sqlite3.Connection, refusals: list[Refusal]) -> None:
    unindexed: set[int] = set()
    for refusal in map(_masked, refusals):
        found = db.execute(f"SELECT seq, {REFUSAL_COLUMNS} FROM refusals WHERE id = ?", (refusal.id,)).fetchone()
        if found:
            seq, old = found[0], Refusal(*found[1:])
            refusal = _merged(old, refusal)
            if refusal == old:
                continue
            if seq not in unindexed:
                search_index.remove(db, [seq])
            if refusal.time != old.time:
                unindexed.discard(seq)
                seq = _free_seq(db, refusal.time)
        elif _was_purged(db, refusal):
            continue
        else:
            seq = _free_seq(db, refusal.time)
        db.execute(_PUT_REFUSAL, (seq, *astuple(refusal)[:_STORED], wording(refusal.message, refusal.input)))
        unindexed.add(seq)
    search_index.add(db, unindexed)


def _was_purged(db: sqlite3.Connection, refusal: Refusal) -> bool:
    marks = [refusal.id]
    if refusal.from_log:
        # A hook log tells of the same block under another id, a moment before the transcript.
        marks += [f"{refusal.session} {int(refusal.time) + delay}" for delay in range(-1, 4)]
    query = "SELECT 1 FROM purged_refusals WHERE digest = ?"
    return any(db.execute(query, (_digest(mark),)).fetchone() for mark in marks)


def _merged(old: Refusal, new: Refusal) -> Refusal:
    """The older file owns a repeated refusal, a transcript beats a hook log, and the surer name of its hook holds."""
    owner = min(old, new, key=lambda one: (one.from_log, one.born, one.session))
    namer = max(owner, old, new, key=lambda one: (one.hook is not None, _CERTAINTY.get(one.attribution, 0)))
    return replace(
        owner, hook=namer.hook, attribution=namer.attribution, gate=namer.gate, command=old.command or new.command
    )


def _free_seq(db: sqlite3.Connection, time: float) -> int:
    first = search_index.first_seq(time)
    while True:
        last = first + search_index.SLOTS - 1
        taken: int | None = db.execute(
            "SELECT max(seq) FROM refusals WHERE seq BETWEEN ? AND ?", (first, last)
        ).fetchone()[0]
        if taken != last:
            return first if taken is None else taken + 1
        first = last + 1


def _masked(refusal: Refusal) -> Refusal:
    refusal = replace(
        refusal,
        message=_stored(refusal.message),
        input=_stored(refusal.input),
        hook=refusal.hook and _stored(refusal.hook),
        gate=_stored(refusal.gate),
    )
    return Refusal(*_bindable(astuple(refusal)[:_STORED]))


def _stored(text: str) -> str:
    text = encodable(mask_start(text, LONGEST_TEXT + 1))
    return text if len(text) <= LONGEST_TEXT else text[: LONGEST_TEXT - 1] + "…"


def _bindable(values: Iterable[Any]) -> list[Any]:
    return [encodable(value) if isinstance(value, str) and not value.isascii() else value for value in values]


def _digest(mark: str) -> int:
    return int.from_bytes(blake2b(encodable(mark).encode(), digest_size=8).digest(), signed=True)
