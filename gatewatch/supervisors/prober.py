"""Keeps one daemon's health current, and its history stored."""

import sqlite3
import threading
import time
from contextlib import closing, suppress

from msgspec import Struct

from gatewatch.config.supervisors import SupervisorConfig
from gatewatch.model.supervisors import NOT_PROBED, Start
from gatewatch.paths import Paths
from gatewatch.store import outages
from gatewatch.store.database import connect
from gatewatch.store.outages import Spell
from gatewatch.supervisors.lineage import Lineage, lineage_of
from gatewatch.supervisors.probes import ProbeResult, probe
from gatewatch.supervisors.service import unit_of

_HISTORY = 100
_SAVE_SECONDS = 30  # An unchanged answer is stored only this often.
_LEAST_PAUSE = 0.25


class Known(Struct, frozen=True):
    history: list[Spell]
    """Newest first; the first is the present."""
    last_start: Start | None = None
    unit: str = ""
    lineage: Lineage | None = None


def spell_of(reading: ProbeResult, refused_since: float = 0.0) -> Spell:
    """Nobody may have watched it begin, so the daemon's start or its gate's first refusal dates it."""
    began = reading.pid_started if reading.health == "up" else refused_since
    since = min(began or reading.answered, reading.answered)
    return Spell(reading.health, since, reading.answered, reading.detail, reading.pid, reading.pid_started)


class Prober:
    def __init__(self, paths: Paths, config: SupervisorConfig) -> None:
        self.config = config
        self.known = Known([Spell("unknown", time.time(), 0.0, NOT_PROBED)])
        self.refused_since = 0.0
        self._paths = paths
        self._history: list[Spell] = []
        self._last_start: Start | None = None
        self._saved = 0.0
        self._lock = threading.Lock()
        self._wake, self._stop = threading.Event(), threading.Event()
        self._thread: threading.Thread | None = None

    def check(self) -> None:
        with self._lock:
            reading = probe(self.config)
            self._remember(spell_of(reading, self.refused_since), reading.asked)
            lineage = lineage_of(reading.pid) if reading.pid else None
            self.known = Known(self._history, self._last_start, unit_of(self._paths, self.config), lineage)

    def _remember(self, found: Spell, asked: float) -> None:
        last = self._history[0] if self._history else None
        spell = outages.continued(last, found)
        same = last is not None and (last.health, last.since) == (spell.health, spell.since)
        self._history = [spell, *self._history[same:_HISTORY]]
        due = not same or not 0 <= asked - self._saved < _SAVE_SECONDS
        if not due and spell.health == "up":
            return
        # The engine reports a database that cannot be written; the history then goes on in memory.
        with suppress(sqlite3.Error, OSError), closing(connect(self._paths.database)) as db:
            name = self.config.name
            self._last_start = next(iter(outages.starts(db, name, 1)), None)
            if last and not same:  # Its stored row may be half a minute behind.
                outages.save_spell(db, name, last, last.seen, found.seen)
            if due:
                outages.save_spell(db, name, found, asked, time.time())
                self._history, self._saved = outages.spells(db, name, _HISTORY), asked

    def keep_checking(self) -> None:
        if self._thread is None:
            self._thread = threading.Thread(target=self._loop, name=f"probe {self.config.name}", daemon=True)
            self._thread.start()

    def hurry(self) -> None:
        self._wake.set()

    def _loop(self) -> None:
        while not self._stop.is_set():
            self.check()
            pause = min(_LEAST_PAUSE, self.config.interval)
            self._stop.wait(pause)
            self._wake.wait(self.config.interval - pause)
            self._wake.clear()

    def close(self) -> None:
        self._stop.set()
        self._wake.set()
        if self._thread:
            self._thread.join(1)
