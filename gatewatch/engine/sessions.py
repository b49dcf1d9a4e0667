"""Keeps each session's view up to date, judging again only what has changed."""

import math
import sqlite3
import time
from bisect import bisect
from collections.abc import Collection
from operator import attrgetter
from typing import NamedTuple
from zlib import crc32

import orjson
from msgspec.structs import replace

from gatewatch import __version__
from gatewatch.config import Config
from gatewatch.detect.status_word import worst_first
from gatewatch.engine import stored_views
from gatewatch.engine.hook_logs import HookLogs
from gatewatch.engine.judge import Found, Judge
from gatewatch.engine.packing import Packer
from gatewatch.engine.transcripts.catalogue import Catalogue
from gatewatch.engine.transcripts.ingest import Ingest
from gatewatch.model.process import Presence
from gatewatch.model.session import Session
from gatewatch.model.setup import Setup
from gatewatch.model.status_json import session_json
from gatewatch.store import index
from gatewatch.store.database import transaction

Presences = dict[str, Found]

_SAVE_EVERY = 500
_OLD_AT_LEAST, _OLD_SECONDS = 200, 0.25
"""How many old sessions a following engine adds to one snapshot, and for how long it adds more."""


class Listed(NamedTuple):
    changing: list[Session]
    """Worst first, as are the old."""
    old: list[Session]
    """Neither live nor recent. It is the same list for as long as none of it changes."""
    left_out: int


class _View(NamedTuple):
    session: Session | None
    rank: str
    presence: Presence | None
    setup: Setup | None
    valid_until: float


class Sessions:
    def __init__(
        self,
        db: sqlite3.Connection,
        config: Config,
        catalogue: Catalogue,
        ingest: Ingest,
        logs: HookLogs,
        judge: Judge,
    ) -> None:
        self._db, self._config, self._catalogue, self._ingest, self._logs = db, config, catalogue, ingest, logs
        self._judge = judge
        self._rules = crc32(repr((__version__, config.detect, config.retry, config.gate, config.recipes)).encode())
        self._views: dict[str, _View] = {}
        self._outdated: set[str] = set()
        self._old: dict[str, Session | None] = {}
        self._old_in_order: list[Session] = []
        self._old_outdated: set[str] = set()
        self._old_wanted: list[str] | None = None
        """Those that are yet to be listed, the newest last. None if that must be worked out anew."""
        self._packer = Packer()
        self.behind = False
        """Whether old sessions were left for the next snapshot."""
        self._last_time: dict[str, float] = {}
        self._recent: set[str] = set()
        self._finished: list[tuple[str, str, str, bytes, bytes]] = []

    def note_changes(self, sessions: Collection[str], now: float) -> None:
        by_session, cutoff = self._catalogue.by_session, now - self._config.detect.recent
        for session in sessions:
            if files := by_session.get(session):
                self._last_time[session] = latest = max([file.row.last_time for file in files])
                if latest >= cutoff:
                    self._recent.add(session)
            else:
                self._last_time.pop(session, None)
                self._recent.discard(session)
        self._outdated.update(self._views.keys() & sessions)
        self._old_outdated.update(self._old.keys() & sessions)
        if self._old_wanted is not None and any(key not in self._views for key in sessions):
            self._old_wanted = None

    def recent(self) -> dict[str, float]:
        """The time of each recent session's last record."""
        return {key: self._last_time[key] for key in self._recent}

    def clock_jumped(self, now: float) -> None:
        self._judge.awake_since = now
        self._outdated.update(self._views)
        self.note_changes(list(self._last_time), now)

    def current(self, presences: Presences, now: float, everything: bool, following: bool = False) -> Listed:
        """While `following`, old sessions come a part at a time, so that news of the live ones never waits for long."""
        wanted = self._active(presences, now)
        wanted.update(key for key in presences if everything and key in self._last_time)
        # Half a transcript would tell a false story, so a session first appears once it is read to the end.
        ready = [key for key in wanted if key in self._views or key in self._old or not self.is_loading(key)]
        before, self._views = self._views, {key: self._view(key, presences.get(key), now) for key in ready}
        self._outdated &= self._views.keys()
        if everything:
            self._list_old(wanted, before.keys() - wanted, now, following)
        else:
            self._old, self._old_in_order, self._old_outdated, self._old_wanted = {}, [], set(), None
            self._packer, self.behind = Packer(), False
        self._save_finished()
        views = sorted(self._views.values(), key=attrgetter("rank"))
        changing, old = [view.session for view in views if view.session], self._old_in_order
        hidden = (
            len(self._old_wanted or ()) if everything else len(self._last_time) - len(self._last_time.keys() & wanted)
        )
        return Listed(changing, old, hidden)

    def _list_old(self, active: set[str], aged: set[str], now: float, following: bool) -> None:
        """`aged` were listed until now, as live or recent ones."""
        stale, self._old_outdated = self._old_outdated | {key for key in active if key in self._old}, set()
        for key in stale:
            del self._old[key]
        again = [key for key in (stale | aged) - active if key in self._last_time]
        added = [self._add_old(key, now, following) for key in again]
        if self._old_wanted is None or stale:
            self._old_wanted = sorted(
                self._last_time.keys() - self._old.keys() - active, key=self._last_time.__getitem__
            )
        wanted, loading = self._old_wanted, []
        deadline = time.monotonic() + _OLD_SECONDS if following else math.inf
        while wanted and (len(added) < _OLD_AT_LEAST or time.monotonic() < deadline):
            if self.is_loading(key := wanted.pop()):
                loading.append(key)
            elif key not in active and key not in self._old:
                added.append(self._add_old(key, now, following))
        self.behind = bool(wanted)
        if loading and not wanted:
            self._old_wanted = None
        else:
            wanted[:0] = loading
        if stale or added:
            kept = [session for session in self._old_in_order if session.id not in stale]
            self._old_in_order = merged(kept, sorted(filter(None, added), key=worst_first))

    def _add_old(self, key: str, now: float, pack: bool) -> Session | None:
        session = self._old[key] = self._finished_session(key, None, now)
        if session and pack:
            self._packer.pack(session, key, [file.path for file in self._catalogue.by_session.get(key, ())], now)
        return session

    def as_json(self, presences: Presences, shown: list[Session], now: float, everything: bool) -> list[bytes]:
        """Worst first. An older session that has not changed is not even decoded.

        `shown` are the snapshot's sessions, which extensions may have replaced.
        """
        own = {id(view.session) for view in self._views.values()}
        fresh = [session for session in shown if session.alive or id(session) not in own]
        ranked = [(worst_first(session), _json(session)) for session in fresh]
        wanted = self._active(presences, now).union(self._last_time if everything else ())
        wanted -= {session.id for session in fresh}
        left_behind = {key: presence for key, (presence, _) in presences.items()}
        for key, signature, rank, json in index.finished_json(self._db):
            if key in wanted and signature == self._signature(key, left_behind.get(key)):
                wanted.remove(key)
                ranked.append((rank, json))
        for key in wanted:
            if session := self._judge.finished(key, left_behind.get(key), key in self._recent, now):
                ranked.append(self._keep_finished(self._signature(key, left_behind.get(key)), session))
        self._save_finished()
        ranked.sort()
        return [json for _, json in ranked]

    def is_loading(self, key: str) -> bool:
        if not (loading := self._ingest.loading):
            return False
        files = self._catalogue.by_session.get(key)
        return any(file.row.key in loading for file in files) if files else any(key in name for name in loading)

    def _active(self, presences: Presences, now: float) -> set[str]:
        """The live and the recent."""
        cutoff = now - self._config.detect.recent
        self._recent = {key for key in self._recent if self._last_time[key] >= cutoff}
        return {key for key, (presence, _) in presences.items() if presence.alive} | self._recent

    def _view(self, key: str, found: Found | None, now: float) -> _View:
        presence = found[0] if found else None
        setup = found[1].setup(found[0].project, presence) if found and found[0].alive else None
        view = self._views.get(key)
        if view and key not in self._outdated and now < view.valid_until:
            if (view.presence is presence or view.presence == presence) and (
                view.setup is setup or view.setup == setup
            ):
                return view
            if view.session and presence and view.setup == setup and _only_load_differs(view.presence, presence):
                return view._replace(session=replace(view.session, process=presence.process), presence=presence)
        self._outdated.discard(key)
        if found and setup is not None:
            assessment = self._judge.live(key, found, setup, now)
            return _View(assessment.session, worst_first(assessment.session), presence, setup, assessment.valid_until)
        session = self._finished_session(key, presence, now)
        return _View(session, worst_first(session) if session else "", presence, None, math.inf)

    def _finished_session(self, key: str, presence: Presence | None, now: float) -> Session | None:
        signature = self._signature(key, presence)
        session = stored_views.decode(index.finished_view(self._db, key, signature))
        if session and stored_views.lacks_secrets(session):
            stored_views.rejoin(session, self._setup_now(key, session).hooks)
        if session is None and (session := self._judge.finished(key, presence, key in self._recent, now)):
            self._keep_finished(signature, session)
        if session and key in self._recent:
            session.setup = self._setup_now(key, session)
        return session

    def _setup_now(self, key: str, session: Session) -> Setup:
        collector = min(self._catalogue.by_session[key], key=lambda file: file.collector.format.rank).collector
        return self._judge.setup_now(key, collector, session.project)

    def _keep_finished(self, signature: str, session: Session) -> tuple[str, bytes]:
        if len(self._finished) >= _SAVE_EVERY:
            self._save_finished()
        rank, json = worst_first(session), _json(session)
        self._finished.append((session.id, signature, rank, json, stored_views.encode(session)))
        return rank, json

    def _save_finished(self) -> None:
        if self._finished:
            with transaction(self._db):
                index.save_finished(self._db, self._finished)
            self._finished = []

    def _signature(self, key: str, presence: Presence | None) -> str:
        files = self._catalogue.by_session.get(key, ())
        read = sum([crc32(ascii(file.path).encode(), file.row.mark) + file.row.offset for file in files])
        left_behind = presence and (presence.status, presence.status_since)
        tested = self._judge.trials.revisions.get(key, "")
        elsewhere = self._judge.whereabouts.of(key, presence)
        where = f" {crc32(ascii(elsewhere).encode())}" if elsewhere else ""
        return f"{self._rules} {self._logs.revisions.get(key)} {left_behind} {read} {tested}{where}"


def merged(many: list[Session], others: list[Session]) -> list[Session]:
    """Both are in order. Few ranks are worked out, since the others mostly come in runs."""
    if not (many and others):
        return many + others
    whole, taken, next_rank = list[Session](), 0, ""
    for session in others:
        if taken < len(many) and (rank := worst_first(session)) > next_rank:
            before, taken = taken, bisect(many, rank, taken, key=worst_first)
            whole += many[before:taken]
            next_rank = worst_first(many[taken]) if taken < len(many) else ""
        whole.append(session)
    return whole + many[taken:]


def _json(session: Session) -> bytes:
    return orjson.dumps(session_json(session))


def _only_load_differs(old: Presence | None, new: Presence) -> bool:
    """New figures for CPU and memory change no finding and no offer."""
    if old is None or old.process is None or new.process is None:
        return False
    return replace(old, process=replace(old.process, cpu=new.process.cpu, memory=new.process.memory)) == new
