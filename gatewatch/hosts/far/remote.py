"""A far host: keeps the link up and its snapshot current, and passes requests and queries on."""

import dataclasses
import random
import shlex
import threading
import time
from collections.abc import Callable
from typing import Any, cast

import msgspec
from msgspec.structs import replace

from gatewatch.config.hosts import HostConfig
from gatewatch.control.requests import Attempt, Outcome, Preview, Request
from gatewatch.errors import GatewatchError, UnknownOutcome, Unreachable, UsageError
from gatewatch.hosts.far import failures
from gatewatch.hosts.far.connection import Connection
from gatewatch.hosts.far.transport import by_hand, terminal_command
from gatewatch.hosts.queries import Answer, LatestSessions, Look, Query
from gatewatch.hosts.wire.arrival import Arrival
from gatewatch.hosts.wire.changes import changed
from gatewatch.hosts.wire.clocks import FarClock, on_far_clock, shifted
from gatewatch.hosts.wire.messages import MOST_BYTES, Beat, Changes, Follow, Greeting, Verb, answer_type
from gatewatch.masking import safe
from gatewatch.model.hosts import HostState
from gatewatch.model.snapshot import Snapshot

_FIRST_PAUSE, _LONGEST_PAUSE = 1.0, 60.0
_STEADY = 30.0
"""A link that has lasted this long starts the back-off afresh."""


class RemoteHost:
    """It is either followed or looked at. One that is looked at is tried once, so a dead host costs one wait."""

    def __init__(self, config: HostConfig) -> None:
        self.config, self.name = config, config.name
        self.state = HostState(config.name, by_hand(config))
        self.snapshot = Snapshot(0)
        """As it was last seen."""
        self._connection: Connection | None = None
        self._thread = threading.Thread(target=self._keep_up, name=f"host {config.name}", daemon=True)
        self._tried, self._closed, self._starting = threading.Event(), threading.Event(), threading.Lock()
        self._announce: Callable[[], object] | None = None
        self._everything = False
        self._clock, self._greeting = FarClock(), cast(Greeting | None, None)
        self._whole_at: int | None = None
        """How many bytes had come when it last sent everything. None while that is awaited."""

    def start_following(self, announce: Callable[[], object], everything: bool) -> None:
        """`announce` is called, on the link's thread, whenever `snapshot` or `state` is new."""
        if not self._announce:
            self._announce, self._everything = announce, everything
            self._start()

    def wake(self, everything: bool) -> None:
        if everything != self._everything:
            self._everything = everything
            self._ask_for_everything()

    def look(self, everything: bool) -> None:
        """Brings `snapshot` or else `state` up to date."""
        try:
            self._apply(self._call("ask", Look(everything), Changes, as_it_came=True))
        except (GatewatchError, ValueError) as error:
            if not self.state.down:
                cause = failures.invalid(error) if isinstance(error, ValueError) else str(error)
                self._lost(cause.removeprefix(f"{self.name}: "))
            self.leave()

    def plan(self, request: Request) -> Preview:
        preview: Preview = self._call("plan", request, Preview)
        return replace(preview, warnings=self._arrival.advice(preview.warnings))

    def authorise(self, attempt: Attempt) -> None:
        self._call("authorise", attempt, None)

    def execute(self, ticket: str) -> Outcome:
        """It waits for as long as the link lives, and never sends the order twice."""
        outcome: Outcome = self._call("execute", ticket, Outcome, as_it_came=True)
        arrival, command = self._arrival, outcome.run_in_terminal
        message, here = arrival.advice(outcome.message), terminal_command(self.config, command) if command else ()
        if command:
            message = message.replace(shlex.join(command), shlex.join(here))
        others = {name: arrival.take(getattr(outcome, name)) for name in ("grants", "result", "trial")}
        return dataclasses.replace(outcome, message=message, run_in_terminal=here, **others)

    def ask(self, query: Query[Answer]) -> Answer:
        answer = self._call("ask", query, answer_type(query))
        if isinstance(query, LatestSessions):  # Its times have no name.
            answer = [(*row[:2], shifted("time", row[2], -self._clock.ahead)) for row in answer]
        return cast(Answer, answer)

    def leave(self) -> None:
        self._closed.set()
        if connection := self._connection:
            connection.leave()

    def close(self) -> None:
        self.leave()
        if self._thread.is_alive():
            self._thread.join(3)

    @property
    def _arrival(self) -> Arrival:
        return Arrival(self.name, self._clock.ahead)

    def _start(self) -> None:
        with self._starting:
            if self._thread.ident is None:
                self._thread.start()

    def _call(self, verb: Verb, body: object, kind: Any, as_it_came: bool = False) -> Any:
        self._start()
        if not self._announce:
            self._tried.wait()
        elif not self.state.reachable:
            raise self._unreachable()
        connection, ahead, timeout = self._connection, self._clock.ahead, self.config.timeout
        waiting = connection and connection.call(verb, on_far_clock(body, ahead), time.time() + ahead + timeout + 2)
        if not waiting:
            raise self._unreachable()
        try:
            reply = waiting.result(None if verb == "execute" else timeout)
            answer = None if reply.error else msgspec.json.decode(reply.body, type=kind)
        except TimeoutError:
            raise Unreachable(f"{self.name}: {failures.slow(timeout)}") from None
        except (Unreachable, ValueError, RecursionError) as error:
            cause = str(error) if isinstance(error, Unreachable) else failures.invalid(error)
            if verb == "execute":
                raise UnknownOutcome(failures.unknown_outcome(self.name, cause)) from None
            raise Unreachable(f"{self.name}: {cause}") from None
        if reply.error:
            text = self._arrival.advice(reply.error[:4000])
            raise (UsageError if reply.usage else GatewatchError)(f"{self.name}: {text}")
        return answer if as_it_came else self._arrival.take(answer)

    def _unreachable(self) -> Unreachable:
        return Unreachable(f"{self.name}: {self.state.error or 'it is not connected yet; try again.'}")

    def _keep_up(self) -> None:
        pause = _FIRST_PAUSE
        while not self._closed.is_set():
            began, cause = time.monotonic(), "gatewatch has closed the link."
            try:
                self._converse()
            except Exception as error:  # Whatever went wrong, its rows must not pass for fresh.
                cause = str(error) if isinstance(error, Unreachable) else failures.invalid(error)
                if not self._closed.is_set():
                    self._lost(cause)
            if connection := self._connection:
                connection.fail_calls(cause)
                connection.leave()
            self._connection = None
            if not self._announce:
                break
            pause = _FIRST_PAUSE if time.monotonic() - began > _STEADY + self.config.timeout else pause
            self._closed.wait(pause * random.uniform(0.8, 1.2))  # So that a fleet does not come back in step.
            pause = min(pause * 2, _LONGEST_PAUSE)
        self._tried.set()

    def _converse(self) -> None:
        self._connection = connection = Connection(self.config)
        if self._closed.is_set():
            connection.leave()
        self._greeting = greeting = connection.greet()
        self._clock = FarClock()
        self._clock.hear(greeting.time)
        note = failures.banner(connection.banner) if connection.banner.strip() else ""
        self.state = replace(self.state, version=safe(greeting.version, 40), read_only=greeting.read_only, note=note)
        if greeting.problem:
            self._lost(failures.bad_config(greeting.problem))
        if greeting.problem and self._announce:
            connection.leave()  # The next try finds out whether it has been mended.
        self._ask_for_everything()
        self._tried.set()
        connection.listen(self._take)

    def _ask_for_everything(self) -> None:
        if (connection := self._connection) and connection.greeted and self._announce:
            self._whole_at = None
            connection.tell("follow", Follow(self._everything))

    def _take(self, news: Changes | Beat) -> None:
        if isinstance(news, Changes):
            self._take_changes(news)
        elif self._announce and self._clock.hear(news.time):
            self._ask_for_everything()
        elif news.unread > max(self.config.timeout, _STEADY):
            self._lost(failures.not_reading())
        elif self._announce and self._whole_at is not None:
            self._reached()

    def _take_changes(self, changes: Changes) -> None:
        received = self._connection.received if self._connection else 0
        if not self._announce or (self._whole_at is None and not changes.whole):
            return
        self._whole_at = received if changes.whole or self._whole_at is None else self._whole_at
        self._apply(changes)
        if received - self._whole_at > MOST_BYTES:
            self._ask_for_everything()  # So what is held of it never exceeds what two messages can bring.

    def _apply(self, changes: Changes) -> None:
        self.snapshot = replace(changed(self.snapshot, changes, self._arrival), time=time.time())
        if not (self._greeting and self._greeting.problem):
            self._reached(news=True)

    def _reached(self, news: bool = False) -> None:
        state = self.state
        since, ahead = state.since if state.reachable else time.time(), round(self._clock.ahead)
        self._become(replace(state, reachable=True, connecting=False, error="", since=since, clock_ahead=ahead), news)

    def _lost(self, cause: str) -> None:
        state, heard = self.state, self._connection.heard if self._connection else 0.0
        since = state.since if state.down else (state.reachable and heard) or time.time()
        self._become(replace(state, reachable=False, connecting=False, error=cause, since=since))

    def _become(self, state: HostState, news: bool = False) -> None:
        if news or state != self.state:
            self.state = state
            if self._announce:
                self._announce()
