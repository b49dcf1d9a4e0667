"""One pass from files and processes to sessions. All its memory belongs to one database connection."""

import math
import sqlite3
from collections.abc import Callable, Collection
from enum import Enum, auto

from gatewatch.config import Config
from gatewatch.engine.hook_logs import HookLogs
from gatewatch.engine.judge import Judge
from gatewatch.engine.sessions import Presences, Sessions
from gatewatch.engine.sources import Sources
from gatewatch.engine.transcripts.catalogue import Catalogue
from gatewatch.engine.transcripts.held_open import HeldOpenFiles, stamps
from gatewatch.engine.transcripts.ingest import Ingest, reading_rules
from gatewatch.engine.unregistered import Unregistered
from gatewatch.model.snapshot import Notice, Snapshot
from gatewatch.store import hook_runs, index
from gatewatch.text import plural

_TRANSCRIPT_LAG = 2.0
"""How long a live client may take to write down a block that a hook has logged."""
_TRANSCRIPT_LIFE = 30 * 86400
"""Logged blocks wait this long for their session to turn up in a watched folder."""


class Urgency(Enum):
    NONE = auto()
    ROUTINE = auto()
    URGENT = auto()
    """A refusal, a change of state, or progress in loading."""


class Pipeline:
    def __init__(
        self, db: sqlite3.Connection, sources: Sources, config: Config, own_folder: str, wake: Callable[[], None]
    ) -> None:
        self.presences: Presences = {}
        self._db, self._sources = db, sources
        self._catalogue = Catalogue(sources.collectors, index.file_rows(db, reading_rules(config.retry)))
        self._ingest = Ingest(db, self._catalogue, config.retry, wake)
        self._logs = HookLogs(db, sources.logs, own_folder)
        self._judge = Judge(db, config, self._catalogue, self._ingest, self._logs, own_folder, sources.add_offers)
        self.sessions = Sessions(db, config, self._catalogue, self._ingest, self._logs, self._judge)
        self.unregistered = Unregistered(db, sources.collectors, self._catalogue, self._ingest, self._judge.whereabouts)
        self._held_open = HeldOpenFiles()
        self._unpaired: set[str] = set()
        self._scanned = False
        self._to_load = 0

    @property
    def behind(self) -> bool:
        """Whether there is more to read at once."""
        unread = bool(self._catalogue.pending) and not self._ingest.waiting_for_workers
        return unread or bool(self._logs.pending) or not self._scanned or self.sessions.behind

    def advance(self, now: float, changed: Collection[str] | None, to_the_end: bool) -> Urgency:
        """Read what is new. `changed` names the paths that are known to have; None looks at all."""
        catalogue, was_live, statuses = self._catalogue, self._live(), self._statuses()
        self._sources.look_afresh()
        # Processes first: whatever an idle or vanished client wrote is then certain to be read below.
        self.presences = self._look()
        live = self._live()
        changed = None if changed is None else self._held_open.add_to(changed)
        hints_suffice = changed is not None and self._scanned and live <= was_live
        if live and not (to_the_end or self._scanned or was_live):
            # The first frame does not wait for a look at the whole history.
            catalogue.scan_for(live)
        elif not (hints_suffice and catalogue.check(changed or ()) and catalogue.check_sessions(live | was_live)):
            catalogue.scan()
            changed, self._scanned = None, True
            if not to_the_end:
                self._follow_files()
        self._logs.read(changed, math.inf if to_the_end else 0.05)
        if to_the_end:
            self._ingest.read_all()
        elif catalogue.pending or self._ingest.loading:
            self._ingest.read_some(live)
        if not catalogue.changed_sessions <= live:
            # A client that started meanwhile must not look dead.
            self.presences |= {k: found for k, found in self._look().items() if found[0].alive and k not in live}
        logged = self._logs.changed_sessions() | self._judge.trials.changed_sessions()
        self.sessions.note_changes(catalogue.changed_sessions | logged, now)
        self.presences |= self.unregistered.presences(
            self.presences, self.sessions.recent(), catalogue.changed_sessions
        )
        self._judge.whereabouts.note(presence for presence, _ in self.presences.values())
        self._unpaired |= self._logs.revisions.keys() & self._ingest.refused_in
        if logged or not self._logs.revisions.keys().isdisjoint(catalogue.changed_sessions):
            self._unpaired |= hook_runs.sessions_with_uncounted_blocks(self._db)
        news = Urgency.ROUTINE if logged or catalogue.changed_sessions else Urgency.NONE
        loading = self._to_load or not self._scanned or self.sessions.behind
        if self._ingest.refused_in or statuses != self._statuses() or loading:
            news = Urgency.URGENT
        catalogue.changed_sessions, self._ingest.refused_in = set(), set()
        if self._unpaired:
            self._pair_blocks(now)
        return news

    def finish(self) -> None:
        self._ingest.release(self._live())

    def report(self, snapshot: Snapshot) -> None:
        """Add what was skipped, and how far the history has loaded."""
        flawed = self._catalogue.flawed.values()
        skipped = {file.path: file.row.damaged + file.row.oversized for file in flawed} | self._logs.skipped
        snapshot.skipped = {path: count for path, count in skipped.items() if count}
        snapshot.unreadable = {file.path: file.error for file in flawed if file.error} | self._logs.unreadable
        for file in flawed:
            if file.row.oversized:
                snapshot.notices.append(
                    Notice(f"Skipped {plural(file.row.oversized, 'line')} over 64 MB in {file.path}")
                )
        unread = sum(file.unread + 1 for file in self._catalogue.pending.values()) + (not self._scanned)
        self._to_load = max(self._to_load, unread) if unread else 0
        snapshot.progress = (self._to_load - unread, self._to_load) if unread else None

    def close(self, save: bool) -> None:
        self._ingest.close(save)

    def _follow_files(self) -> None:
        """Logs are stamped before they are read, so that no append falls between the two."""
        files = self._catalogue.files.values()
        transcripts = [
            {file.path: (file.modified, file.size) for file in files if file.collector is collector}
            for collector in self._sources.collectors
        ]
        self._held_open.follow([*transcripts, *(stamps(log.files()) for log in self._sources.logs)])

    def _live(self) -> set[str]:
        return {key for key, (presence, _) in self.presences.items() if presence.alive}

    def _statuses(self) -> dict[str, object]:
        return {
            key: (presence.alive, presence.status, presence.prompts) for key, (presence, _) in self.presences.items()
        }

    def _look(self) -> Presences:
        """A resumed session may have a dead registration beside its live one."""
        found = [(presence, collector) for collector in self._sources.collectors for presence in collector.presences()]
        found.sort(key=lambda pair: (pair[0].alive, pair[0].process is not None, pair[0].status_since))
        return {presence.session: (presence, collector) for presence, collector in found}

    def _pair_blocks(self, now: float) -> None:
        from gatewatch.engine.pairing import Pairing

        waiting, live = set(), self._live()
        for key in self._unpaired:
            if self.sessions.is_loading(key):
                waiting.add(key)
            elif not (blocks := hook_runs.unpaired_blocks(self._db, key)):
                continue
            elif not (known := self._judge.setup_of(key, self.presences.get(key))):
                if blocks[-1].time < now - _TRANSCRIPT_LIFE:
                    index.forget_files(self._db, [], [key])
            else:
                collector, project, setup = known
                pairing = Pairing(self._db, key, collector.agent, project, setup)
                if pairing.run(now - _TRANSCRIPT_LAG if key in live else math.inf):
                    waiting.add(key)
        self.sessions.note_changes(self._logs.changed_sessions(), now)
        self._unpaired = waiting
