"""This machine as a host. What only some commands need is imported when it is asked for."""

import os
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from gatewatch.config import Config
from gatewatch.config.live import InForce, LiveConfig
from gatewatch.control.lookup import session_by_id
from gatewatch.control.plan import Context, Plan
from gatewatch.control.requests import Attempt, ByPolicy, Outcome, Preview, Purge, Request
from gatewatch.engine.engine import Engine
from gatewatch.errors import GatewatchError
from gatewatch.hosts import queries
from gatewatch.hosts.queries import Answer, Query
from gatewatch.model.alerts import Alert
from gatewatch.model.snapshot import Snapshot
from gatewatch.model.timeline import Moment
from gatewatch.paths import Paths
from gatewatch.runtime import open_engine
from gatewatch.store import database

if TYPE_CHECKING:
    from gatewatch.alerts.bell import Notifier
    from gatewatch.engine.transcripts.timeline import Timeline
    from gatewatch.hosts.reloading import Reloader

_KEPT_PLANS = 200


class _Kept(NamedTuple):
    """A plan is carried out under the config that it was made under, so that it does what its preview showed."""

    ticket: str
    plan: Plan
    actor: str
    under: InForce


def open_host(paths: Paths, config: Config, read_only: bool = False, live: LiveConfig | None = None) -> "LocalHost":
    """With `live`, it follows the config file for as long as it is followed itself."""
    return LocalHost(paths, config, read_only, open_engine(paths, config, read_only), live)


class LocalHost:
    """With no engine it sees grants and no sessions, which is enough to shut gates when the config does not load."""

    def __init__(
        self,
        paths: Paths,
        config: Config,
        read_only: bool = False,
        engine: Engine | None = None,
        live: LiveConfig | None = None,
    ) -> None:
        self.snapshot = Snapshot(0)
        self.in_force, self._read_only, self._engine, self._live = InForce(paths, config), read_only, engine, live
        self._reloader: Reloader | None = None
        self._alarm_clock: threading.Timer | None = None
        self._engine_thread = threading.current_thread()
        self._plans: deque[_Kept] = deque(maxlen=_KEPT_PLANS)
        self._notifier: Notifier | None = None
        self._timeline: tuple[object, Timeline] | None = None
        self._plans_lock, self._timeline_lock = threading.Lock(), threading.Lock()

    @property
    def _paths(self) -> Paths:
        return self.in_force.paths

    @property
    def _config(self) -> Config:
        return self.in_force.config

    def follow(self, stop: threading.Event) -> Iterator[Snapshot]:
        self._engine_thread = threading.current_thread()
        for snapshot in self._engine.follow(stop) if self._engine else ():
            if self._live and self._engine and self._reloaded(self._live, self._engine):
                continue  # The next comes at once, under the new config.
            snapshot.notices += self._reloader.notices if self._reloader else ()
            self.snapshot = snapshot
            yield snapshot
            self._engine_thread = threading.current_thread()  # A fleet hands it to another.

    def _reloaded(self, live: LiveConfig, engine: Engine) -> bool:
        if (wait := live.wait()) != 0:
            if wait and not (self._alarm_clock and self._alarm_clock.is_alive()):
                self._alarm_clock = threading.Timer(wait, engine.wake)
                self._alarm_clock.daemon = True
                self._alarm_clock.start()
            return False
        from gatewatch.hosts.reloading import Reloader

        self._reloader = self._reloader or Reloader(live)
        with self._context() as context:
            if not self._reloader.reload(context):
                return False
        self.in_force = live.current
        if self._notifier:
            self._notifier.reconfigure(self._config)
        engine.reconfigure(self._paths, self._config)
        return True

    def wake(self, everything: bool) -> None:
        if self._engine:
            self._engine.everything = everything
            self._engine.wake()

    def plan(self, request: Request) -> Preview:
        from gatewatch.hosts.planning import plan_of

        actor, ticket = request.actor if isinstance(request, ByPolicy) else "operator", os.urandom(8).hex()
        plan, under = self._reading(lambda it: (plan_of(it, request), InForce(it.paths, it.config)), actor)
        if isinstance(request, Purge) and (engine := self._own_engine()):
            engine.save()  # Or it would save, after the purge, what it has just read.
        with self._plans_lock:
            self._plans.append(_Kept(ticket, plan, actor, under))
        shown = (plan.title, plan.changes, plan.reach, plan.warnings)
        return Preview(ticket, plan.action, *shown, plan.sessions, plan.target, plan.reason, plan.calls)

    def authorise(self, attempt: Attempt) -> None:
        from gatewatch.control.execute import authorise

        with self._context() as context:
            authorise(context, attempt)

    def execute(self, ticket: str) -> Outcome:
        from gatewatch.control.execute import execute

        with self._plans_lock:
            if (kept := next((kept for kept in self._plans if kept.ticket == ticket), None)) is None:
                raise GatewatchError("that plan has been carried out already, or has lapsed; ask again")
            self._plans.remove(kept)
        with self._context(kept.actor, kept.under) as context:
            outcome = execute(context, kept.plan)
        if self._live and self._engine and kept.plan.writes_config:
            self._live.hurry()
            self._engine.wake()
        return outcome

    def ask(self, query: Query[Answer]) -> Answer:
        return cast(Answer, self._answer(query))

    def close(self) -> None:
        if self._engine:
            self._engine.close()

    def _answer(self, query: Query[Any]) -> object:
        match query:
            case queries.Look(everything):
                return self._look(everything)
            case queries.StatusJson(everything) if self._engine:
                self.snapshot, sessions = self._engine.refresh_as_json(everything)
                return self.snapshot, sessions
            case queries.NewAlerts():
                return self.new_alerts(self.snapshot)
            case queries.Moments(session):
                return self._moments(session)
        from gatewatch.hosts.answers import answer

        return self._reading(lambda context: answer(context, query))

    def _look(self, everything: bool) -> Snapshot:
        if self._engine:
            self.snapshot = self._engine.refresh(everything)
            return self.snapshot
        from gatewatch.control.grants.reconcile import review_grants

        self.snapshot = Snapshot(time.time())
        with self._context() as context:
            review_grants(self._paths, context.db, self.snapshot, once=True)
        return self.snapshot

    def new_alerts(self, snapshot: Snapshot) -> list[Alert]:
        """The bell rings here for a whole fleet."""
        if self._notifier is None and snapshot.incidents:
            from gatewatch.alerts.bell import Notifier

            self._notifier = Notifier(self._paths, self._config)
        return self._notifier.due(snapshot) if self._notifier else []

    def _moments(self, session_id: str) -> list[Moment]:
        """The latest session's reader is kept, so that it reads only what is new."""
        from gatewatch.engine.transcripts.timeline import Timeline

        session = session_by_id(self.snapshot, session_id)
        with self._timeline_lock:
            if self._timeline is None or self._timeline[0] != (session.id, session.files):
                self._timeline = ((session.id, session.files), Timeline(session))
            return self._timeline[1].read()

    def _own_engine(self) -> Engine | None:
        return self._engine if threading.current_thread() is self._engine_thread else None

    @contextmanager
    def _context(self, actor: str = "operator", under: InForce | None = None) -> Iterator[Context]:
        """A connection belongs to one thread."""
        engine, under = self._own_engine(), under or self.in_force
        with nullcontext(engine.db) if engine else closing(database.connect(self._paths.database)) as db:
            yield Context(under.paths, under.config, db, self.snapshot, self._read_only, actor)

    def _reading(self, work: Callable[[Context], Answer], actor: str = "operator", retry: bool = True) -> Answer:
        """If it meets damage, rebuild the database, read the transcripts again and try once more."""
        try:
            with self._context(actor) as context:
                return work(context)
        except sqlite3.Error as error:
            if not database.is_fault(error):
                raise
            if not (database.is_damage(error) and retry and self._own_engine()):
                harmless = "" if database.is_damage(error) else "; nothing was lost, so try again"
                raise GatewatchError(f"{self._paths.database}: {error}{harmless}") from None
        database.recover(self._paths.database)
        self._look(everything=True)
        return self._reading(work, actor, retry=False)
