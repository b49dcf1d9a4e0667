"""Plays one session's transcripts through the detectors, record by record, and collects the alerts that go out."""

import heapq
import math
from collections.abc import Iterator
from typing import NamedTuple

from msgspec.structs import replace

from gatewatch.alerts.decide import Situation, decide
from gatewatch.alerts.triggers import Trigger, Triggers
from gatewatch.collectors.base import WRONG_SHAPE
from gatewatch.collectors.formats import format_of
from gatewatch.collectors.tail import Cursor, Tail
from gatewatch.config import Config
from gatewatch.config.types import Duration
from gatewatch.detect.assess import Facts, assess
from gatewatch.detect.incidents import find_incidents
from gatewatch.detect.log_tally import LogFacts
from gatewatch.detect.tracker import Tracker
from gatewatch.events import Event, Prompt, Thread
from gatewatch.model.process import Presence
from gatewatch.model.refusal import Episode
from gatewatch.model.session import Session
from gatewatch.model.setup import Setup
from gatewatch.model.snapshot import Snapshot
from gatewatch.store.alerts import Told

_BATCH = 0.2
"""Seconds between two passes of the engine."""
_LATER = 3600.0


class Step(NamedTuple):
    """One event, and where its record stands."""

    time: float
    thread: Thread
    event: Event
    path: str
    record: int


class Alarm(NamedTuple):
    trigger: Trigger
    step: Step
    """The last that was read before it went out."""


def steps_of(path: str) -> Iterator[Step]:
    parser, thread, clock = format_of(path).parser(path, None), None, 0.0
    with Tail(path, Cursor()) as tail:
        for number, record in enumerate(tail.records(1 << 62), 1):
            events: list[Event] = []
            try:
                parser.feed(record, events)
            except WRONG_SHAPE:
                tail.cursor.damaged += 1
            for event in events:
                if isinstance(event, Thread):
                    thread = event
                else:
                    clock = max(clock, event.time)
                if thread:
                    yield Step(clock, thread, event, path, number)


class Replay:
    """The client is taken to live until its last record, and to be idle just before each prompt."""

    def __init__(self, session: str, config: Config) -> None:
        # A transcript does not show what the client's processes did, so no stall can be judged.
        self._config = replace(config, detect=replace(config.detect, stalled_after=Duration(math.inf)))
        self._session, self._now = session, 0.0
        self._threads: dict[str | None, Tracker] = {}
        self._triggers = Triggers(config.alerts, lambda: self._now)
        self._told: dict[str, Told] = {}
        self.alarms: list[Alarm] = []
        self.episodes: dict[str, Episode] = {}
        self.turns = 0
        self.stops_mid_turn = False
        """The client died there, or the file was copied while it ran. The file cannot tell which."""

    def play(self, files: list[list[Step]]) -> None:
        steps = list(heapq.merge(*files, key=lambda step: step.time))
        looked = -math.inf
        for step, following in zip(steps, [*steps[1:], None], strict=True):
            self._feed(step)
            if following is None:
                self.stops_mid_turn = self._assess(step, None).state == "died"
                self._watch(step, step.time + _LATER, self._presence(False) if self.stops_mid_turn else None)
            elif step.time and (following.time > looked + _BATCH or _starts_turn(following)):
                looked, main = following.time, self._threads.get(None)
                idle = _starts_turn(following) and main is not None and not main.calls
                self._watch(step, following.time, self._presence(idle))
        self.turns = sum(thread.at.turn or bool(thread.at.reply) for key, thread in self._threads.items() if not key)

    def _feed(self, step: Step) -> None:
        thread = self._thread(step.thread.subagent)
        if isinstance(step.event, Thread):
            thread.describe(step.event)
        else:
            thread.feed(step.event)
            self.episodes |= {episode.id: episode for episode in thread.episodes.drain().episodes}

    def _thread(self, subagent: str | None) -> Tracker:
        if subagent not in self._threads:
            self._threads[subagent] = Tracker(self._session, subagent, "", self._config.retry.window)
        return self._threads[subagent]

    def _presence(self, idle: bool) -> Presence:
        return Presence(self._session, "", True, status="idle" if idle else None)

    def _assess(self, step: Step, presence: Presence | None) -> Session:
        self._thread(None)
        return assess(Facts(self._threads, presence, Setup(), LogFacts(), None), self._config, step.time).session

    def _watch(self, step: Step, until: float, presence: Presence | None) -> None:
        """Nothing is written from `step` to `until`."""
        session = self._assess(step, presence)
        incidents = find_incidents([session])
        for self._now in (step.time, until):
            snapshot = Snapshot(self._now, [session], incidents=incidents)
            triggers = self._triggers.current(snapshot)
            situation = Situation(snapshot, triggers, self._triggers.ripe, set(), self._config.alerts)
            saved = {row.occurrence: row for row in decide(situation, self._told, lambda since: []).save}
            self.alarms += [Alarm(each, step) for each in triggers if each.occurrence in saved.keys() - self._told]
            self._told |= saved


def _starts_turn(step: Step) -> bool:
    return isinstance(step.event, Prompt) and step.thread.subagent is None
