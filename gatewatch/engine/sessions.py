"""Keeps each session's view up to date, judging again only what has changed."""

import math
import sqlite3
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

    def recent(self) -> dict[str, float]:
        """The time of each recent session's last record."""
        return {key: self._last_time[key] for key in self._recent}

    def clock_jumped(self, now: float) -> None:
        self._judge.awake_since = now
        self._outdated.update(self._views)
        self.note_changes(list(self._last_time), now)

    def current(self, presences: Presences, now: float, everything: bool) -> tuple[list[Session], int]:
        """The sessions to show, worst first, and how many older ones there are."""
        wanted = self._wanted(presences, now, everything)
        # Half a transcript would tell a false story, so a session first appears once it is read to the end.
        ready = [key for key in wanted if key in self._views or not self.is_loading(key)]
        self._views = {key: self._view(key, presences.get(key), now) for key in ready}
        self._outdated &= self._views.keys()
        self._save_finished()
        sessions = [view.session for view in sorted(self._views.values(), key=attrgetter("rank")) if view.session]
        return sessions, len(self._last_time) - len(self._last_time.keys() & wanted)

    def as_json(self, presences: Presences, shown: list[Session], now: float, everything: bool) -> list[bytes]:
        """Worst first. An older session that has not changed is not even decoded.

        `shown` are the snapshot's sessions, which extensions may have replaced.
        """
        own = {id(view.session) for view in self._views.values()}
        fresh = [session for session in shown if session.alive or id(session) not in own]
        ranked = [(worst_first(session), _json(session)) for session in fresh]
        wanted = self._wanted(presences, now, everything) - {session.id for session in fresh}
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

    def _wanted(self, presences: Presences, now: float, everything: bool) -> set[str]:
        cutoff = now - self._config.detect.recent
        self._recent = {key for key in self._recent if self._last_time[key] >= cutoff}
        live = {key for key, (presence, _) in presences.items() if presence.alive}
        return live | (self._last_time.keys() if everything else self._recent)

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


def _json(session: Session) -> bytes:
    return orjson.dumps(session_json(session))


def _only_load_differs(old: Presence | None, new: Presence) -> bool:
    """New figures for CPU and memory change no finding and no offer."""
    if old is None or old.process is None or new.process is None:
        return False
    return replace(old, process=replace(old.process, cpu=new.process.cpu, memory=new.process.memory)) == new
