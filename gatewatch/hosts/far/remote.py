"""A far host: has its snapshot kept current, and passes requests and queries on."""

import dataclasses
import shlex
import time
from collections import deque
from collections.abc import Callable
from typing import Any, cast

from msgspec.structs import replace

from gatewatch.config.hosts import HostConfig
from gatewatch.control.requests import Attach, Attempt, EditHook, Outcome, Preview, Request
from gatewatch.errors import GatewatchError, UnknownOutcome, Unreachable, UsageError
from gatewatch.hosts.far import failures
from gatewatch.hosts.far.connection import NotSent
from gatewatch.hosts.far.keeper import Keeper
from gatewatch.hosts.far.mirror import Mirror
from gatewatch.hosts.far.transport import terminal_command
from gatewatch.hosts.queries import Answer, LatestSessions, Look, Query
from gatewatch.hosts.wire.clocks import on_far_clock, shifted
from gatewatch.hosts.wire.codec import answer_type, decode
from gatewatch.hosts.wire.messages import Changes, Verb
from gatewatch.model.hosts import HostState
from gatewatch.model.snapshot import Snapshot

_CLOCK_DOUBT = 2.0


class RemoteHost:
    """Until it is followed it is tried only once, so a dead host costs a command one wait."""

    def __init__(self, config: HostConfig) -> None:
        self.config, self.name = config, config.name
        self._mirror = Mirror(config, self._publish)
        self._keeper = Keeper(config, self._mirror)
        self.state = self._mirror.state
        self.snapshot = self._mirror.snapshot
        """As it was last seen."""
        self._announce: Callable[[], object] | None = None
        self._for_the_terminal: deque[str] = deque(maxlen=200)
        """The tickets of the requests for which the operator lends it."""

    def start_following(self, announce: Callable[[], object], everything: bool) -> None:
        """`announce` is called, on the link's thread, whenever `snapshot` or `state` is new."""
        if not self._announce:
            self._announce = announce
            self._keeper.follow(everything)

    def wake(self, everything: bool) -> None:
        if self._keeper.followed:
            self._keeper.follow(everything)
            self._keeper.hurry()

    def look(self, everything: bool) -> None:
        """Brings `snapshot` or else `state` up to date. Those of a host that is followed already are."""
        if self._keeper.followed:
            return
        try:
            changes = self._call("ask", Look(everything), Changes)
            if not self._keeper.followed:
                self._mirror.apply(changes)
        except (GatewatchError, ValueError) as error:
            if self._keeper.followed:
                return
            if not self.state.down:
                cause = failures.invalid(error) if isinstance(error, ValueError) else str(error)
                self._mirror.lost(cause.removeprefix(f"{self.name}: "))
            self._keeper.drop()  # Later changes would build on those that were missed.

    def plan(self, request: Request) -> Preview:
        preview: Preview = self._call("plan", request, Preview)
        arrival = self._mirror.arrival
        preview = replace(arrival.take(preview), warnings=arrival.advice(preview.warnings))
        if isinstance(request, Attach | EditHook):
            self._for_the_terminal.append(preview.ticket)
        return preview

    def authorise(self, attempt: Attempt) -> None:
        self._call("authorise", attempt, None)

    def execute(self, ticket: str) -> Outcome:
        """It waits for as long as the link lives, and never sends the order twice."""
        outcome: Outcome = self._call("execute", ticket, Outcome)
        arrival, far = self._mirror.arrival, outcome.run_in_terminal
        here = self._in_this_terminal(ticket, far) if far else ()
        message = arrival.advice(outcome.message)
        if far:
            message = arrival.take(message.replace(shlex.join(far), shlex.join(here), 1))
        values = {each.name: arrival.take(getattr(outcome, each.name)) for each in dataclasses.fields(outcome)}
        return dataclasses.replace(Outcome(**values), message=message, run_in_terminal=here)

    def ask(self, query: Query[Answer]) -> Answer:
        answer = self._call("ask", query, answer_type(query))
        arrival = self._mirror.arrival
        if isinstance(query, LatestSessions):  # Its times have no name.
            answer = [(*row[:2], shifted("time", row[2], -arrival.clock_ahead)) for row in answer]
        return cast(Answer, arrival.take(answer))

    def leave(self) -> None:
        self._keeper.leave()

    def close(self) -> None:
        self._keeper.leave()
        self._keeper.join()

    def _publish(self, snapshot: Snapshot, state: HostState) -> None:
        self.snapshot, self.state = snapshot, state
        if self._announce:
            self._announce()

    def _in_this_terminal(self, ticket: str, far: tuple[str, ...]) -> tuple[str, ...]:
        try:
            if ticket not in self._for_the_terminal:
                raise ValueError("a command for the terminal that nobody asked for")
            return terminal_command(self.config, far)
        except ValueError as error:
            raise UnknownOutcome(failures.unknown_outcome(self.name, failures.invalid(error))) from None

    def _call(self, verb: Verb, body: object, kind: Any) -> Any:
        """The answer as it came."""
        if not (connection := self._keeper.connection()):
            raise Unreachable(f"{self.name}: {self.state.error or 'it is not connected; try again.'}")
        ahead, timeout = self._mirror.arrival.clock_ahead, self.config.timeout
        by = time.time() + ahead + timeout + _CLOCK_DOUBT
        try:
            reply = connection.call(verb, on_far_clock(body, ahead), by, None if verb == "execute" else timeout)
            if not reply.error:
                return decode(reply.body, kind)
        except NotSent as error:
            raise Unreachable(f"{self.name}: {self.state.error or error}") from None
        except (Unreachable, ValueError) as error:
            cause = str(error) if isinstance(error, Unreachable) else failures.invalid(error)
            if verb == "execute":
                raise UnknownOutcome(failures.unknown_outcome(self.name, cause)) from None
            raise Unreachable(f"{self.name}: {cause}") from None
        text = self._mirror.arrival.advice(reply.error[:4000])
        raise (UsageError if reply.usage else GatewatchError)(f"{self.name}: {text}")
