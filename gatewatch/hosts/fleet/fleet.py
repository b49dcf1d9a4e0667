"""All the hosts of a run, behind the one `Host` that the screen, the command line and `watch` know."""

import threading
import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, cast

import orjson

from gatewatch.control.requests import Attempt, Outcome, Preview, Request
from gatewatch.hosts import queries
from gatewatch.hosts.fleet.members import Members, Name
from gatewatch.hosts.fleet.plans import Plans
from gatewatch.hosts.fleet.routing import split
from gatewatch.hosts.local import LocalHost
from gatewatch.hosts.queries import Answer, Query
from gatewatch.model.hosts import WHOLE_ID
from gatewatch.model.snapshot import Notice, Snapshot
from gatewatch.model.status_json import session_json
from gatewatch.times import local_time

if TYPE_CHECKING:
    from gatewatch.hosts.fleet.answers import Answers
    from gatewatch.hosts.fleet.merge import Merger

_GATHER = 0.05
"""Changes that come this close together make one snapshot."""
_PATIENCE = 15.0


class Fleet:
    """With no far host it only passes things on, until the config adds one."""

    def __init__(self, local: LocalHost, named: Sequence[str] = (), alone: bool = False, acting: bool = False) -> None:
        self.local, self.snapshot = local, Snapshot(0)
        self._config = local.in_force.config
        self._members = Members(local, self._config, named, alone, acting)
        self._plans, self._lock = Plans(self._members), threading.Lock()
        self._joiners: tuple[Merger, Answers] | None = None
        self._news, self._everything = threading.Event(), False
        self._found_on: list[Name] | None = None
        self._read = 0.0
        """When this machine's engine last made a snapshot."""

    def _joining(self) -> "tuple[Merger, Answers]":
        """Made for the first far host, so that a dashboard without one starts sooner."""
        with self._lock:
            if self._joiners is None:
                from gatewatch.hosts.fleet.answers import Answers
                from gatewatch.hosts.fleet.merge import Merger

                self._joiners = Merger(), Answers(self._members)
            return self._joiners

    def follow(self, stop: threading.Event) -> Iterator[Snapshot]:
        own = self.local.follow(stop)
        self._link_up()
        for self.snapshot in own:
            self._link_up()
            if self._members.far:
                yield from self._follow_all(own, stop)
                return
            yield self.snapshot

    def _follow_all(self, own: Iterator[Snapshot], stop: threading.Event) -> Iterator[Snapshot]:
        """This machine's engine gets a thread of its own, so that it and the far hosts never wait for each other."""
        failures: list[Exception] = []
        done, self._read = threading.Event(), time.monotonic()

        def read() -> None:
            try:
                for _ in own:
                    self._read = time.monotonic()
                    self._news.set()
                    if done.is_set():
                        break
            except Exception as error:
                failures.append(error)
            done.set()
            self._news.set()

        reader = threading.Thread(target=read, name="engine", daemon=True)
        reader.start()
        try:
            while not done.is_set():
                self._news.clear()
                self._link_up()
                yield self._saying_if_behind(self._merge(self._members.names))
                stop.wait(_GATHER)
                self._news.wait(_PATIENCE / 3)
        finally:
            done.set()
            self.local.wake(self._everything)
            reader.join()
        if failures:
            raise failures[0]

    def _saying_if_behind(self, snapshot: Snapshot) -> Snapshot:
        """News from other hosts would hide that this machine's engine hangs."""
        if snapshot.has_local and time.monotonic() - self._read > _PATIENCE:
            since = local_time(self.local.snapshot.time)
            text = f"This machine's rows are stale: nothing of it has been read since {since}."
            snapshot.notices.append(Notice(text, "alarm"))
        return snapshot

    def _link_up(self) -> None:
        if (config := self.local.in_force.config) is not self._config:
            self._config = config
            self._members.adopt(config)
        for host in self._members.far.values():
            host.start_following(self._news.set, self._everything)

    def wake(self, everything: bool) -> None:
        self._everything = everything
        self.local.wake(everything)
        for host in self._members.far.values():
            host.wake(everything)
        self._news.set()

    def plan(self, request: Request) -> Preview:
        snapshot = self.snapshot if self._members.far else self.local.snapshot
        return self._plans.plan(split(request, snapshot, self._members.choice.usual))

    def authorise(self, attempt: Attempt) -> None:
        self._plans.authorise(attempt)

    def execute(self, ticket: str) -> Outcome:
        return self._plans.execute(ticket)

    def ask(self, query: Query[Answer]) -> Answer:
        return cast(Answer, self._answer(query))

    def close(self) -> None:
        self._members.close()

    def _answer(self, query: Query[Any]) -> object:
        if not self._members.far:
            return self.local.ask(query)
        match query:
            case queries.Look(everything, about):
                return self._look(everything, about)
            case queries.StatusJson(everything):
                snapshot = self._look(everything)
                return snapshot, [orjson.dumps(session_json(session)) for session in snapshot.sessions]
            case queries.NewAlerts():
                return self.local.new_alerts(self.snapshot)
        return self._joining()[1].answer(query, self.snapshot)

    def _look(self, everything: bool, about: Sequence[str] = ()) -> Snapshot:
        """Once what it is about has been found by its id, no other host is waited for, then or later."""
        members = self._members

        def look(name: Name) -> None:
            members.local.ask(queries.Look(everything)) if name is None else members.far[name].look(everything)

        names, answered = self._found_on or members.names, list[Name]()
        by_id = bool(about) and min(map(len, about)) >= WHOLE_ID and not self._found_on
        for batch in [names[:1], names[1:]] if by_id and None in names else [names]:
            for name, future in members.at_once(batch, look):
                future.result()
                answered.append(name)
                if by_id and (found := self._holders(answered, about)):
                    self._found_on = found
                    return self._merge(found)
        return self._merge(names)

    def _holders(self, names: list[Name], about: Sequence[str]) -> list[Name]:
        from gatewatch.hosts.fleet.merge import sight

        def holds(name: Name, text: str) -> bool:
            snapshot = self._members.named(name).snapshot
            ids = (session.id for session in snapshot.sessions if all(sight(session)[:2]))
            return any(key.startswith(text) for key in (*ids, *(grant.id for grant in snapshot.grants)))

        holders = [[name for name in names if holds(name, text)] for text in about]
        return list(dict.fromkeys(name for each in holders for name in each)) if all(holders) else []

    def _merge(self, names: list[Name]) -> Snapshot:
        from gatewatch.hosts.fleet.merge import Seen

        far = self._members.far
        seen = [
            Seen(self.local.snapshot) if each is None else Seen(far[each].snapshot, far[each].state) for each in names
        ]
        self.snapshot = self._joining()[0].merged(seen, time.time())
        return self.snapshot
