"""Turns refusals into the records of numbers that a ranking adds up.

A share is the part that one message or gate had in one episode. Its figures are those of its first try that matches,
so each record holds them as they would be if it were that one.
"""

import sqlite3
import struct
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from hashlib import blake2b
from itertools import accumulate, chain, compress
from operator import attrgetter
from typing import Literal

from msgspec import Struct

from gatewatch.history import names
from gatewatch.model.places import as_in_main_checkout

Grouping = Literal["message", "gate"]
Cause = tuple[str, str | None, str, str]
"""The columns `event`, `hook`, `command` and `gate`."""

RECORD = struct.Struct("7qd")
_WHOLE = struct.Struct(f"{RECORD.size}s")
WIDTH = 8
SEQ, SHARE, SESSION, MARK, ATTEMPTS, TOKENS, HOLE, SECONDS = range(WIDTH)

# A hook that is named by a path inside its project is another hook in each project.
_GATE = """kind || ' ' || coalesce(event, '') || ' ' || CASE
    WHEN kind = 'git-hook' THEN coalesce(hook, '') || ' ' || project
    WHEN hook IS NULL THEN gate
    WHEN command != '' THEN command || ' ' || project
    WHEN instr(hook, 'CLAUDE_PROJECT_DIR') OR ' ' || hook GLOB '* .*/*' THEN hook || ' ' || project
    ELSE hook END"""
KEYS: dict[Grouping, str] = {"message": "wording", "gate": _GATE}
_ROWS = f"""SELECT seq, episode, refusals.session, kind, event, hook, command, gate, wording, {_GATE},
    CAST(attempt AS INTEGER), CAST(tokens AS INTEGER), CAST(seconds AS REAL),
    CAST(episodes.attempts AS INTEGER), episodes.messages > 1, episodes.outcome = 'got-through'
    FROM refusals LEFT JOIN episodes ON episodes.id = episode WHERE seq IN (
        WITH chosen AS MATERIALIZED (SELECT seq, episode FROM refusals AS one WHERE {{}})
        SELECT seq FROM chosen WHERE episode = '' UNION ALL
        SELECT seq FROM refusals WHERE episode IN (SELECT episode FROM chosen WHERE episode != '')
    ) ORDER BY seq"""


class Row(Struct, gc=False):
    seq: int
    episode: str
    session: str
    kind: str
    event: str | None
    hook: str | None
    command: str
    gate: str
    wording: str
    gate_key: str
    attempt: int
    tokens: int
    seconds: float
    attempts: int | None
    """This and the rest are its episode's, if that is stored."""
    several_messages: bool | None
    got_through: bool | None


class Block(Struct, gc=False):
    """Records, by message or gate. A share's lie together, its first try first."""

    keys: list[str]
    ends: list[int]
    """How many records there are up to the end of each key's."""
    records: bytes

    def only(self, seqs: set[int]) -> "Block":
        kept = list(map(seqs.__contains__, memoryview(self.records).cast("q")[SEQ::WIDTH]))
        if all(kept):
            return self
        before = list(accumulate(kept, initial=0))
        records = b"".join(chain.from_iterable(compress(_WHOLE.iter_unpack(self.records), kept)))
        return Block(self.keys, [before[end] for end in self.ends], records)


class Pack(Struct):
    span: tuple[int, int] = (0, 0)
    """The lowest and the highest `seq` in its episodes."""
    blocks: dict[str, Block] = {}
    """By kind."""
    causes: dict[Cause, dict[str, int]] = {}
    """The sessions that met each hook, with a digest of its definition there, or 0."""
    holes: dict[str, int] = {}
    """The episodes that got through, unless the audit trail shows a bypass, with their `HOLE` in the records."""
    mixed: list[int] = []
    """A refusal of each episode that is left out, since the filter decides where its shares belong."""


@lru_cache(maxsize=4096)
def digest(value: object) -> int:
    return int.from_bytes(blake2b(ascii(value).encode(), digest_size=8).digest(), signed=True)


def mark(session: str, cause: Cause) -> int:
    return digest(session) ^ digest(cause)


def episodes_of(db: sqlite3.Connection, condition: str, parameters: Sequence[object]) -> list[list[Row]]:
    """All the refusals of each episode in which `one` meets the condition, in the order of their tries."""
    episodes: dict[str | int, list[Row]] = defaultdict(list)
    for values in db.execute(_ROWS.format(condition), parameters):
        row = Row(*values)
        episodes[row.episode or row.seq].append(row)
    by_attempt = attrgetter("attempt")
    return [sorted(rows, key=by_attempt) for rows in episodes.values()]


class Packer:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._load = names.loader(db)
        self._origin, self._gate = cache(self._origin_of), cache(self._gate_of)

    def pack(self, episodes: list[list[Row]], grouping: Grouping, matches: Callable[[Row], bool] | None = None) -> Pack:
        """Without `matches`, it serves any filter."""
        seqs = [row.seq for rows in episodes for row in rows]
        pack = Pack((min(seqs, default=0), max(seqs, default=0)))
        records: dict[str, dict[str, bytearray]] = defaultdict(lambda: defaultdict(bytearray))
        for rows in episodes:
            shares: dict[str, list[Row]] = {}
            for row in filter(matches, rows):
                shares.setdefault(row.gate_key if grouping == "gate" else row.wording, []).append(row)
            if not matches and len(rows) > len(shares) and any(self._is_mixed(s, grouping) for s in shares.values()):
                pack.mixed.append(rows[0].seq)
                continue
            hole = rows[0].seq + 1 if rows[0].got_through else 0
            if hole:
                pack.holes[rows[0].episode] = hole
            stops = _tries_by_blocker(rows) if rows[0].several_messages else {}
            for share in shares.values():
                lead = share[0]
                data, session = records[lead.kind][self._key(lead, grouping)], digest(lead.session)
                for row in share:
                    data += RECORD.pack(
                        row.seq, lead.seq, session, self._note(pack, row), _attempts(row, stops),
                        row.tokens, hole, row.seconds,
                    )  # fmt: skip
        for kind, by_key in records.items():
            ends = accumulate(len(data) // RECORD.size for data in by_key.values())
            pack.blocks[kind] = Block(list(by_key), list(ends), b"".join(by_key.values()))
        return pack

    def _is_mixed(self, share: list[Row], grouping: Grouping) -> bool:
        return len({(row.session, row.kind, self._key(row, grouping)) for row in share}) > 1

    def _key(self, row: Row, grouping: Grouping) -> str:
        if grouping == "message":
            return row.wording
        return self._gate(row.session, row.event, row.hook, row.gate, row.gate_key)

    def _gate_of(self, session: str, event: str | None, hook: str | None, gate: str, key: str) -> str:
        """Worktrees share their gates, and two plugins may have one command."""
        known = self._load(session)
        plugin = names.gate_names(known, event, hook, gate).plugin
        return f"{plugin} {as_in_main_checkout(key, known.checkout, known.repository)}".lstrip()

    def _note(self, pack: Pack, row: Row) -> int:
        if not row.event:
            return 0
        cause = (row.event, row.hook, row.command, row.gate)
        pack.causes.setdefault(cause, {})[row.session] = self._origin(row.session, row.event, row.hook)
        return mark(row.session, cause)

    def _origin_of(self, session: str, event: str, hook: str | None) -> int:
        known = self._load(session).gates.get(f"{event} {hook}")
        return digest(known.origin) if known and known.origin else 0


def _tries_by_blocker(rows: list[Row]) -> dict[str, list[int]]:
    tries: dict[str, dict[int, None]] = defaultdict(dict)
    for row in rows:
        tries[_blocker(row)][row.attempt] = None
    return {blocker: list(attempts) for blocker, attempts in tries.items()}


def _blocker(row: Row) -> str:
    return row.gate if row.hook is None else row.hook


def _attempts(row: Row, stops: dict[str, list[int]]) -> int:
    """From this try on. Stops that only another hook went on blocking are not this hook's doing."""
    if stops and row.event in ("Stop", "SubagentStop"):
        tries = stops[_blocker(row)]
        return len(tries) - bisect_left(tries, row.attempt)
    return 1 if row.attempts is None else max(1, row.attempts - row.attempt + 1)
