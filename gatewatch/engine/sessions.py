"""Keeps each session's view up to date, judging again only what has changed."""

import math
import sqlite3
from collections.abc import Collection
from typing import NamedTuple
from zlib import crc32

import msgspec
import orjson
import psutil
from msgspec.structs import replace

from gatewatch import __version__
from gatewatch.collectors.base import Collector
from gatewatch.config import Config
from gatewatch.detect.assess import Assessment, Facts, assess
from gatewatch.detect.log_tally import LogFacts
from gatewatch.detect.status_word import worst_first
from gatewatch.detect.tracker import Tracker
from gatewatch.engine.catalogue import Catalogue
from gatewatch.engine.hook_logs import HookLogs
from gatewatch.engine.ingest import Ingest
from gatewatch.model.process import Presence
from gatewatch.model.session import Session
from gatewatch.model.setup import Setup
from gatewatch.model.status_json import session_json
from gatewatch.store import history, hook_runs, index
from gatewatch.store.database import transaction
from gatewatch.text import encodable

Presences = dict[str, tuple[Presence, Collector]]

_decode = msgspec.msgpack.Decoder(Session).decode
_NO_SETUP = Setup()
_SAVE_EVERY = 500


class _View(NamedTuple):
    session: Session | None
    """None if only subagents' files are left of it."""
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
        own_folder: str,
    ) -> None:
        self._db, self._config, self._catalogue, self._ingest, self._logs = db, config, catalogue, ingest, logs
        self._own_folder = own_folder
        self._rules = crc32(repr((__version__, config.detect, config.retry, config.gate)).encode())
        self._views: dict[str, _View] = {}
        self._outdated: set[str] = set()
        self._awake_since = 0.0
        self._last_time: dict[str, float] = {}
        self._recent: set[str] = set()
        self._finished: list[tuple[str, str, str, bytes, bytes]] = []
        self._named: dict[tuple[str, str], tuple[int, str]] = {}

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

    def clock_jumped(self, now: float) -> None:
        self._awake_since = now
        self._outdated.update(self._views)
        self.note_changes(list(self._last_time), now)

    def current(self, presences: Presences, now: float, everything: bool) -> tuple[list[Session], int]:
        """The sessions to show, worst first, and how many older ones there are."""
        wanted = self._wanted(presences, now, everything)
        # Half a transcript would tell a false story, so a session first appears once it is read to the end.
        ready = [key for key in wanted if key in self._views or not self.is_loading(key)]
        self._views = {key: self._view(key, presences.get(key), now) for key in ready}
        self._outdated &= self._views.keys()
        self._named = {key: named for key, named in self._named.items() if key[0] in presences}
        self._save_finished()
        sessions = sorted((view.session for view in self._views.values() if view.session), key=worst_first)
        return sessions, len(self._last_time.keys() - wanted)

    def as_json(self, presences: Presences, shown: list[Session], now: float, everything: bool) -> list[bytes]:
        """Worst first. An older session that has not changed is not even decoded.

        `shown` are the snapshot's sessions, which extensions may have replaced.
        """
        own = {id(view.session) for view in self._views.values()}
        fresh = [session for session in shown if session.alive or id(session) not in own]
        ranked = [(worst_first(session), _json(session)) for session in fresh]
        wanted = self._wanted(presences, now, everything) - {session.id for session in fresh}
        for key, signature, rank, json in index.finished_json(self._db):
            if key in wanted and key not in presences and signature == self._signature(key, None):
                wanted.remove(key)
                ranked.append((rank, json))
        for key in wanted:
            if session := self._view(key, presences.get(key), now).session:
                judged = self._finished[-1] if self._finished and self._finished[-1][0] == key else None
                ranked.append(judged[2:4] if judged else (worst_first(session), _json(session)))
        self._save_finished()
        ranked.sort()
        return [json for _, json in ranked]

    def is_loading(self, key: str) -> bool:
        if not (loading := self._ingest.loading):
            return False
        files = self._catalogue.by_session.get(key)
        return any(file.row.key in loading for file in files) if files else any(key in name for name in loading)

    def setup_of(self, key: str, found: tuple[Presence, Collector] | None) -> tuple[Collector, str, Setup] | None:
        """A session's collector, project and setup, if it is known at all."""
        if found and found[0].alive:
            presence, collector = found
            return collector, presence.project, collector.setup(presence.project, presence)
        threads, _, owner = self._threads(key, keep=False)
        if owner is None or None not in threads:
            return None
        return owner, threads[None].project, owner.setup(threads[None].project, None)

    def _wanted(self, presences: Presences, now: float, everything: bool) -> set[str]:
        cutoff = now - self._config.detect.recent
        self._recent = {key for key in self._recent if self._last_time[key] >= cutoff}
        live = {key for key, (presence, _) in presences.items() if presence.alive}
        return live | (self._last_time.keys() if everything else self._recent)

    def _view(self, key: str, found: tuple[Presence, Collector] | None, now: float) -> _View:
        presence = found[0] if found else None
        setup = found[1].setup(found[0].project, presence) if found and found[0].alive else None
        view = self._views.get(key)
        if view and key not in self._outdated and now < view.valid_until:
            if view.presence == presence and (view.setup is setup or view.setup == setup):
                return view
            if view.session and presence and view.setup == setup and _only_load_differs(view.presence, presence):
                return view._replace(session=replace(view.session, process=presence.process), presence=presence)
        self._outdated.discard(key)
        if found and setup is not None:
            assessment = self._judge(key, found, setup, now)
            return _View(
                assessment.session if assessment else None, presence, setup, assessment.valid_until if assessment else 0
            )
        return _View(self._finished_session(key, found, now), presence, None, math.inf)

    def _finished_session(self, key: str, found: tuple[Presence, Collector] | None, now: float) -> Session | None:
        signature = self._signature(key, found[0] if found else None)
        session = _decoded(index.finished_view(self._db, key, signature))
        if session is None:
            if (assessment := self._judge(key, found, None, now)) is None:
                return None
            session = assessment.session
            view = msgspec.msgpack.encode(session)
            if len(self._finished) >= _SAVE_EVERY:
                self._save_finished()
            self._finished.append((key, signature, worst_first(session), _json(session), view))
        if key in self._recent:
            collector = min(self._catalogue.by_session[key], key=lambda file: file.collector.format.rank).collector
            session.setup = self._without_own_hooks(collector.setup(session.project, None))
        return session

    def _save_finished(self) -> None:
        if self._finished:
            with transaction(self._db):
                index.save_finished(self._db, self._finished)
            self._finished = []

    def _signature(self, key: str, presence: Presence | None) -> str:
        files = self._catalogue.by_session.get(key, ())
        read = sum([crc32(ascii(file.path).encode(), file.row.mark) + file.row.offset for file in files])
        left_behind = presence and (presence.status, presence.status_since)
        return f"{self._rules} {self._logs.revisions.get(key)} {left_behind} {read}"

    def _threads(self, key: str, keep: bool) -> tuple[dict[str | None, Tracker], dict[str, str], Collector | None]:
        """Of the files that tell of a session, those in the most trusted format are believed."""
        files = self._catalogue.by_session.get(key, [])
        best = min((file.collector.format.rank for file in files), default=0)
        threads: dict[str | None, Tracker] = {}
        paths: dict[str, str] = {}
        owner = None
        for file in sorted(files, key=lambda file: file.row.last_time):
            if file.collector.format.rank == best:
                for tracker in self._ingest.trackers(file):
                    if tracker.session == key:
                        threads[tracker.subagent], owner = tracker, file.collector
                        paths[tracker.subagent or ""] = encodable(file.path)
                if not keep:
                    self._ingest.drop(file)
        return threads, paths, owner

    def _judge(
        self, key: str, found: tuple[Presence, Collector] | None, live_setup: Setup | None, now: float
    ) -> Assessment | None:
        threads, paths, owner = self._threads(key, keep=live_setup is not None)
        presence, collector = found or (None, owner)
        if collector is None or (None not in threads and not (live_setup is not None or _eventful(threads))):
            return None
        if None not in threads:
            project = next((thread.project for thread in threads.values()), "")
            threads[None] = Tracker(key, None, collector.agent, self._config.retry.window, project)
        remembered = index.remembered(self._db, key)
        setup = live_setup or _NO_SETUP
        if live_setup is None and key in self._recent:
            # Settings say little about a session that ended long ago.
            setup = collector.setup(threads[None].project, None)
        setup = self._without_own_hooks(setup)
        cap = setup.cap if live_setup is not None or remembered.cap is None else remembered.cap
        logs = hook_runs.facts(self._db, key) if key in self._logs.revisions else LogFacts()
        for tally in logs.tallies:
            # A hook that was killed outright never logged its end.
            tally.running = {pid: since for pid, since in tally.running.items() if psutil.pid_exists(pid)}
        facts = Facts(threads, presence, setup, logs, cap, collector.shim_reaches, self._awake_since)
        assessment = assess(facts, self._config, now)
        session = assessment.session
        session.files, session.config_dir = paths, encodable(collector.config_dir)
        session.resume_command = collector.resume_command(key)
        if live_setup is None:
            session.name = remembered.name or session.name
        else:
            session.setup = setup
            if (session.name, cap) != remembered:
                index.remember(self._db, key, index.Remembered(session.name, cap))
        self._name_history(assessment)
        return assessment

    def _without_own_hooks(self, setup: Setup) -> Setup:
        if any(self._own_folder in hook.command for hook in setup.hooks):
            return replace(setup, hooks=tuple(hook for hook in setup.hooks if self._own_folder not in hook.command))
        return setup

    def _name_history(self, assessment: Assessment) -> None:
        """Give the history the names and commands that logs and settings gave the gates."""
        session = assessment.session.id
        for evidence in assessment.evidence:
            gate = evidence.gate
            command = gate.definition.command if gate.definition else gate.hook
            for name, tally in evidence.tallies.items():
                state = (tally.blocks, gate.attribution)
                if not (gate.hook and command and tally.blocks) or tally.hook == command:
                    continue
                if self._named.get((session, name)) == state:
                    continue
                self._named[session, name] = state
                with transaction(self._db):
                    if tally.hook is None:
                        ids = hook_runs.unnamed_refusals(self._db, session, gate.subagent, name)
                        attribution = "inferred" if gate.attribution == "inferred" else "logged"
                        history.name_refusals(self._db, ids, gate.hook, attribution)
                    history.set_command(self._db, session, gate.subagent, name, command)


def _decoded(view: bytes | None) -> Session | None:
    try:
        return _decode(view) if view else None
    except msgspec.DecodeError:
        return None


def _json(session: Session) -> bytes:
    return orjson.dumps(session_json(session))


def _eventful(threads: dict[str | None, Tracker]) -> bool:
    """Whether subagents' files are worth a row although their parent's is gone."""
    return any(thread.gates.tallies for thread in threads.values())


def _only_load_differs(old: Presence | None, new: Presence) -> bool:
    """New figures for CPU and memory change no finding, as long as the children are the same."""
    if old is None or old.process is None or new.process is None or old.process.children != new.process.children:
        return False
    return replace(old, process=new.process) == new
