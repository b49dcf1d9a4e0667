"""Looks for signs of life in the sessions that no live registration lists. Having none is not yet a death.

The signs are a client's process that can be the session's, and an open turn of one whose process is out of sight.
A session that lives by them has no `Process`, so nothing is ever signalled on a guess. All this is about the machine
as it is, so the clock here is the real one.
"""

import math
import os
import sqlite3
import sys
import time
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from msgspec.structs import replace

from gatewatch.collectors.base import Collector, StrayFinder
from gatewatch.collectors.containers import is_container_path, out_of_sight
from gatewatch.engine.judge import Found
from gatewatch.engine.transcripts.catalogue import Catalogue
from gatewatch.engine.transcripts.ingest import Ingest
from gatewatch.engine.whereabouts import Whereabouts
from gatewatch.model.process import Elsewhere, Presence, Stray
from gatewatch.store import index
from gatewatch.store.database import transaction
from gatewatch.store.index import Sighting
from gatewatch.system.files import stamp_of
from gatewatch.system.liveness import running
from gatewatch.system.namespaces import pids_of

DOUBT = 3.0
"""How long after its last record a turn whose client was never seen is watched for another."""
_STOP_PASSED, _STOP_PASSED_IN_A_STORM = 15.0, 300.0
"""With no status to go by, a stop that has drawn no block for this long has passed."""
_CLOCK_SLACK = 2.0
_KEPT = 86400.0
_WATCHED = 600.0
"""An older transcript is not looked at for signs of growth."""


class _Trail(NamedTuple):
    """Where a session's transcript has got to."""

    collector: Collector
    project: str
    folder: str
    """The project's real path."""
    first_time: float
    turn_started: float
    last_time: float
    in_turn: bool
    stopping: bool
    """Its last reply tries to end the turn, and its client may never write that it did."""
    storm: bool

    def works(self, now: float) -> bool:
        passed = now - self.last_time > (_STOP_PASSED_IN_A_STORM if self.storm else _STOP_PASSED)
        return self.in_turn and not (self.stopping and passed)


class Unregistered:
    def __init__(
        self,
        db: sqlite3.Connection,
        collectors: list[Collector],
        catalogue: Catalogue,
        ingest: Ingest,
        whereabouts: Whereabouts,
    ) -> None:
        self.in_doubt = False
        """Whether a session is taken for alive only because it has just been written to."""
        self._db, self._catalogue, self._ingest, self._whereabouts = db, catalogue, ingest, whereabouts
        self._collectors = collectors
        self._trails: dict[str, _Trail | None] = {}
        self._seen = index.sightings(db, whereabouts.observer)
        self._unreadable: dict[str, float] = {}
        """By config folder: when the oldest client began that is in a container, and is tied to no session."""
        self._unsaved: dict[str, Sighting | None] = {}
        for key, seen in list(self._seen.items()):
            if 0 < seen.missed < time.time() - _KEPT and not seen.grown:
                self._note(key, None)

    def presences(
        self, registered: Mapping[str, Found], recent: Mapping[str, float], changed: Collection[str]
    ) -> dict[str, Found]:
        """`recent` gives the time of each recent session's last record."""
        now, self.in_doubt = time.time(), False
        self._trails = {key: trail for key, trail in self._trails.items() if key in recent and key not in changed}
        live = {key: presence for key, (presence, _) in registered.items() if presence.alive}
        left = {key: presence for key, (presence, _) in registered.items() if not presence.alive}
        taken = set[int]()
        for key, presence in live.items():
            if client := presence.client:
                taken.add(client[0])
                self._note(key, Sighting(*client, domain=presence.pid_domain))
        unlisted = {key: last for key, last in recent.items() if key not in live}
        found = self._with_a_process(unlisted, left, taken, any(key in unlisted for key in changed), now)
        for key, last in unlisted.items():
            if key not in found and (unseen := self._without_a_process(key, left.get(key), last, now)):
                found[key] = unseen
        self._save()
        return found

    def _with_a_process(
        self, unlisted: dict[str, float], left: dict[str, Presence], taken: set[int], afresh: bool, now: float
    ) -> dict[str, Found]:
        found: dict[str, Found] = {}
        self._unreadable = {}
        unmissed = any(key in unlisted for key, seen in self._seen.items() if not seen.missed)
        for collector in self._collectors if unlisted else ():
            finder: StrayFinder | None = getattr(collector, "strays", None)
            strays = {stray.pid: stray for stray in finder.running(afresh) if stray.pid not in taken} if finder else {}
            if not (finder and (strays or unmissed)):
                continue
            own = {key: last for key, last in unlisted.items() if self._collector(key) is collector}
            for key, stray, guessed in self._pairs(own, strays, left, taken, finder, now):
                if trail := self._trail(key):
                    domain = left[key].pid_domain if key in left else self._seen.get(key, Sighting()).domain
                    self._note(key, Sighting(stray.pid, stray.started, guessed, domain=domain))
                    # A client that resumes a session does not take up its last turn.
                    works = trail.works(now) and not (stray.session and trail.last_time < stray.started)
                    presence = Presence(key, collector.config_dir, True, None, None if works else "idle")
                    presence = replace(presence, project=trail.project, witness=(stray.pid, stray.started))
                    env, container = finder.environment(stray) or {}, finder.container(stray, trail.project)
                    found[key] = (replace(presence, arguments=stray.arguments, env=env, elsewhere=container), collector)
            tied = {presence.witness for presence, _ in found.values()}
            nameless = (each for each in strays.values() if not (each.folder or each.session))
            loose = (each for each in nameless if (each.pid, each.started) not in tied and len(pids_of(each.pid)) > 1)
            self._unreadable[collector.config_dir] = min((each.started for each in loose), default=math.inf)
        return found

    def _pairs(
        self,
        sessions: dict[str, float],
        strays: dict[int, Stray],
        left: dict[str, Presence],
        taken: set[int],
        finder: StrayFinder,
        now: float,
    ) -> Iterator[tuple[str, Stray, bool]]:
        """Each process keeps one session alive. The third value says that its working folder is the only tie."""
        ties: dict[int, tuple[str, bool]] = {}
        for key, seen in self._seen.items():
            if key in sessions and not seen.missed and seen.pid not in taken and running(seen.pid, seen.started):
                strays.setdefault(seen.pid, Stray(seen.pid, seen.started, "", ()))
                ties[seen.pid] = (key, seen.guessed)
        for stray in strays.values():
            if stray.pid not in ties and stray.session in sessions and finder.environment(stray) is not None:
                ties[stray.pid] = (stray.session, False)
        free = sessions.keys() - {key for key, _ in ties.values()}
        # The youngest has the fewest sessions to choose from.
        for stray in sorted(strays.values(), key=lambda stray: (stray.pid in ties, -stray.started)):
            key, guessed = ties.get(stray.pid, ("", True))
            trail = self._trail(key) if key else None
            # Once its turn is over it may have moved on, as `/clear` does.
            if (key or not stray.session) and not (trail and trail.works(now)):
                later = [each for each in free if sessions[each] > max(stray.started, sessions.get(key, 0.0))]
                fitting = [each for each in later if self._can_be(each, stray, left.get(each), bool(key), now)]
                if fitting and finder.environment(stray) is not None:
                    if key:
                        self._note(key, None)
                    key, guessed = max(fitting, key=lambda each: self._fit(each, stray, sessions[each])), True
                    free.remove(key)
            if key:
                yield key, stray, guessed

    def _can_be(self, key: str, stray: Stray, left: Presence | None, moving: bool, now: float) -> bool:
        """Its turn began in that folder while the process ran, and is not known to have been another process's."""
        trail, seen = self._trail(key), self._seen.get(key, Sighting())
        if trail is None or trail.turn_started < stray.started or (moving and not trail.works(now)):
            return False
        if left and left.status_since > stray.started - _CLOCK_SLACK:
            return False
        if seen.pid and (stray.started <= seen.started or trail.turn_started <= seen.missed):
            return seen.guessed and trail.last_time > seen.missed > 0
        return bool(stray.folder) and stray.folder in (trail.folder, trail.project)

    def _fit(self, key: str, stray: Stray, last_time: float) -> tuple[bool, float]:
        trail = self._trail(key)
        return trail is not None and trail.first_time >= stray.started, last_time

    def _without_a_process(self, key: str, left: Presence | None, last: float, now: float) -> Found | None:
        """Silence is no death where the process would not be seen either way."""
        if not (left and left.elsewhere and (collector := self._collector(key))):
            return self._by_its_transcript(key, left, last, now)
        seen = self._seen.get(key, Sighting())
        # The process that registered, or a later one, was seen here. That says more than the registration.
        if seen.pid and (seen.domain == left.pid_domain or seen.started > left.status_since):
            left = replace(left, absence="certain", elsewhere=None)
        elif left.absence == "unseen":
            return replace(left, alive=True), collector
        return self._by_its_transcript(key, left, last, now) or (left, collector)

    def _by_its_transcript(self, key: str, left: Presence | None, last: float, now: float) -> Found | None:
        seen, known = self._seen.get(key), self._whereabouts.of(key, None)
        hidden = known if known and known.out_of_sight else None
        open_question = hidden or left or now - last < _WATCHED or (seen and not seen.missed)
        if not (trail := self._trail(key) if open_question else None):
            return None
        if hidden and left and left.absence == "certain" and left.status_since > trail.turn_started - _CLOCK_SLACK:
            hidden = None  # Its last turn ran in sight.
            self._whereabouts.keep({key: left.elsewhere})
        goes_on = self._goes_on_unseen(key, trail, left, now)
        if hidden := hidden or self._why_hidden(key, trail, left):
            goes_on = trail.works(now)
        presence = Presence(key, trail.collector.config_dir, alive=True, project=trail.project, elsewhere=hidden)
        return (presence, trail.collector) if goes_on else None

    def _why_hidden(self, key: str, trail: _Trail, left: Presence | None) -> Elsewhere | None:
        seen, folder = self._seen.get(key, Sighting()), trail.collector.config_dir
        if seen.grown:
            return out_of_sight("Its turn has gone on with no process of it in sight", folder)
        if not (left or seen.pid) and trail.turn_started > self._unreadable.get(folder, math.inf):
            return out_of_sight("It may belong to a client in a container whose process cannot be read", folder)
        # Only Linux shows the clients in containers that have not registered.
        unplaced = left.absence == "unsure" if left else sys.platform != "linux"
        if unplaced and not seen.pid and is_container_path(trail.project):
            return out_of_sight("It works in a folder that this machine lacks, with no process in sight", folder)
        return None

    def _goes_on_unseen(self, key: str, trail: _Trail, left: Presence | None, now: float) -> bool:
        seen, silence = self._seen.get(key, Sighting()), now - trail.last_time
        if not seen.missed:
            if seen.pid and self._has_more(key):
                self.in_doubt = True  # Its last words are not read yet.
                return True
            seen = replace(seen, missed=now, last_record=trail.last_time)
        elif not seen.grown and max(seen.missed, seen.last_record) < trail.last_time < now + _CLOCK_SLACK:
            # A later turn may be that of a client which came and went between two looks.
            same_turn = trail.turn_started <= seen.missed
            seen = replace(seen, grown=True) if same_turn else Sighting(missed=now, last_record=trail.last_time)
        self._note(key, seen)
        if seen.grown:
            return trail.works(now)
        if seen.pid or (left and left.absence == "certain"):
            return False
        doubtful = trail.in_turn and (trail.storm or not trail.stopping) and -_CLOCK_SLACK < silence < DOUBT
        self.in_doubt |= doubtful
        return doubtful

    def _has_more(self, key: str) -> bool:
        try:
            files = self._catalogue.by_session[key]
            return any(not file.error and stamp_of(os.stat(file.path)) != file.row.stamp for file in files)
        except OSError:
            return False

    def _collector(self, key: str) -> Collector | None:
        files = self._catalogue.by_session.get(key)
        return min(files, key=lambda file: file.collector.format.rank).collector if files else None

    def _trail(self, key: str) -> _Trail | None:
        if key not in self._trails:
            self._trails[key] = self._read_trail(key)
        return self._trails[key]

    def _read_trail(self, key: str) -> _Trail | None:
        files, collector = list(self._catalogue.by_session.get(key, ())), self._collector(key)
        for file in files:
            if file.collector is not collector or file.row.key in self._ingest.loading:
                continue
            for own in self._ingest.trackers(file):
                if (own.session, own.subagent) == (key, None):
                    return _Trail(
                        file.collector,
                        own.project,
                        os.path.realpath(own.project) if own.project and "\0" not in own.project else "",
                        own.first_time,
                        own.turn.started,
                        max(each.row.last_time for each in files),
                        in_turn=own.turn.ending is None and bool(own.at.turn or own.at.reply),
                        stopping=own.stop in ("maybe", "tried") and not own.closes_turns,
                        storm=bool(own.gates.storm),
                    )
        return None

    def _note(self, key: str, seen: Sighting | None) -> None:
        if seen != self._seen.get(key):
            self._unsaved[key] = seen
            if seen:
                self._seen[key] = seen
            else:
                del self._seen[key]

    def _save(self) -> None:
        """A single command relies on what the one before it saw."""
        if self._unsaved:
            with transaction(self._db):
                for key, seen in self._unsaved.items():
                    index.save_sighting(self._db, key, self._whereabouts.observer, seen)
            self._unsaved = {}
