"""Gets each alert to each endpoint once. It waits in the database until the endpoint has taken it."""

import sqlite3
import time
from collections import deque
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from gatewatch.alerts.decide import Situation, decide, snoozed_sessions
from gatewatch.alerts.decision import Decision
from gatewatch.alerts.message import make_alert
from gatewatch.alerts.triggers import Triggers
from gatewatch.config.overnight import AlertsConfig
from gatewatch.model.alerts import Alert
from gatewatch.model.snapshot import Snapshot
from gatewatch.store import alerts, bypass_windows
from gatewatch.store.shared_state import SharedState
from gatewatch.system.event_log import Log
from gatewatch.system.worker import Worker
from gatewatch.times import local_time

if TYPE_CHECKING:
    from gatewatch.alerts.endpoints import Endpoint

_LONGEST_PAUSE = 60.0
_IDLE_PAUSE = 5.0
_BACKLOG = 200
_LATE = 120
_LOG_ALONE = "log"


class Courier:
    """Empties one endpoint's outbox, in order."""

    def __init__(self, endpoint: "Endpoint", state: SharedState, log: Log) -> None:
        self.endpoint, self._state, self._log = endpoint, state, log
        self.sent = self.failed = 0
        self._pause = 0.0
        self._delivered: deque[bytes] = deque(maxlen=_BACKLOG)

    def step(self) -> float:
        if not self._waiting():
            return _IDLE_PAUSE
        with self._state.turn_at(f"alerts-{self.endpoint.audience}") as mine:
            return self._deliver() if mine else 1.0

    def _waiting(self) -> list[bytes]:
        return self._state.read(lambda db: alerts.waiting(db, self.endpoint.audience))

    def _deliver(self) -> float:
        waiting = self._waiting()
        for place, data in enumerate(waiting):
            alert = _decoded(data)
            if data in self._delivered:
                pass  # The database could not be written when it went out.
            elif len(waiting) - place > _BACKLOG:
                self._log("error", f"{self.endpoint.label} is {_BACKLOG} alerts behind; dropped: {alert.title}")
            elif cause := self.endpoint.send(_dated(alert)):
                self.failed += 1
                self._pause = min(_LONGEST_PAUSE, self._pause * 2 or 1.0)
                text = f"Delivery to {self.endpoint.label} failed; retrying in {self._pause:.0f}s. {cause}"
                self._log("error", text, endpoint=self.endpoint.label)
                return self._pause
            else:
                self.sent += 1
                self._delivered.append(data)
                self._pause = 0.0
                self._log("sent", f"To {self.endpoint.label}: {alert.title}", endpoint=self.endpoint.label)
            self._state.write(partial(alerts.dequeue, audience=self.endpoint.audience, alert=data))
        return 0.0


def _decoded(data: bytes) -> Alert:
    """A damaged alert is still news that something happened."""
    with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
        if 0 <= (alert := msgspec.msgpack.decode(data, type=Alert)).time < 1e11:
            return alert
    lines = ["Its text was damaged while it waited in the database.", "Next: see `gatewatch status`."]
    return make_alert("An alert could not be read", lines, "attention", time.time())


def _dated(alert: Alert) -> Alert:
    if time.time() - alert.time < _LATE:
        return alert
    return replace(alert, body=f"{alert.body}\n\nDelayed: raised at {local_time(alert.time, '%a %H:%M')}.")


class Alerter:
    """Each endpoint has its own record of what it was told, so watchers with different URLs lose nothing."""

    def __init__(self, config: AlertsConfig, endpoints: list["Endpoint"], state: SharedState, log: Log) -> None:
        self._state, self._log = state, log
        self._triggers = Triggers(config)
        self._serving: dict[str, tuple[Courier, Worker]] = {}
        self.couriers: list[Courier] = []
        """Those of URLs that have since been removed too, since their counts must not fall."""
        self._audiences: list[str] = []
        self.reconfigure(config, endpoints)

    @property
    def workers(self) -> list[Worker]:
        return [worker for _, worker in self._serving.values()]

    def reconfigure(self, config: AlertsConfig, endpoints: list["Endpoint"]) -> None:
        self._config = self._triggers.config = config
        before, serving = dict(self._serving), {}
        for endpoint in endpoints:
            if (kept := before.pop(endpoint.audience, None)) is None:
                self.couriers.append(courier := Courier(endpoint, self._state, self._log))
                kept = courier, Worker(f"Delivery to {endpoint.label}", courier.step, self._log)
            kept[0].endpoint, serving[endpoint.audience] = endpoint, kept
        self._former = self._audiences[:1]
        self._serving, self._audiences = serving, list(serving) or [_LOG_ALONE]
        for _, worker in before.values():
            worker.stop()

    def observe(self, snapshot: Snapshot) -> None:
        snoozed = snoozed_sessions(snapshot, self._state.read(lambda db: alerts.snoozed(db, snapshot.time)))
        triggers, ripe = self._triggers.current(snapshot), self._triggers.ripe
        situation = Situation(snapshot, triggers, ripe, snoozed, self._config, self._triggers.links.current)
        raised: list[Alert] = []
        # A URL that a reload has added is told of what is wrong now. To the log, that is no news.
        old_news = any(not self._state.read(partial(_decide, situation, each)).alerts for each in self._former)
        self._former = []
        for audience in self._audiences:
            # Nearly always nothing is due, and a read tells so without taking the write lock.
            if self._state.read(partial(_decide, situation, audience)):
                raised += self._state.write(partial(_record, situation, audience))
        self._announce(raised, logged=old_news)

    def send(self, alert: Alert) -> None:
        """For an alert that the caller has made sure of raising once."""
        for audience in self._audiences:
            self._state.write(partial(_enqueue, audience, [alert]))
        self._announce([alert])

    def _announce(self, raised: list[Alert], logged: bool = False) -> None:
        for alert in () if logged else dict.fromkeys(raised):
            event = "cleared" if alert.cleared else "alert"
            text = f"{alert.title.rstrip('.')}. {alert.body}"
            self._log(event, text, level=alert.level, sessions=list(alert.sessions), hosts=list(alert.hosts))
        for worker in self.workers if raised else ():
            worker.wake()


def _decide(situation: Situation, audience: str, db: sqlite3.Connection) -> Decision:
    return decide(situation, alerts.told(db, audience), partial(bypass_windows.ended_since, db))


def _record(situation: Situation, audience: str, db: sqlite3.Connection) -> list[Alert]:
    result = _decide(situation, audience, db)
    alerts.save_told(db, audience, result.save)
    alerts.forget_told(db, audience, result.forget)
    _enqueue(audience, result.alerts, db)
    return result.alerts


def _enqueue(audience: str, raised: list[Alert], db: sqlite3.Connection) -> None:
    if audience != _LOG_ALONE:
        for alert in raised:
            alerts.enqueue(db, audience, msgspec.msgpack.encode(alert))
