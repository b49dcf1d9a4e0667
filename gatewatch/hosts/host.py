"""All that the screen, the command line and policies know of a machine. Only data crosses it."""

from collections.abc import Iterator
from threading import Event
from typing import Protocol

from gatewatch.control.requests import Attempt, Outcome, Preview, Request
from gatewatch.hosts.queries import Answer, Query
from gatewatch.model.snapshot import Snapshot


class Host(Protocol):
    """Requests and queries go by its latest snapshot, and may come from any thread. It fails with GatewatchError."""

    def follow(self, stop: Event) -> Iterator[Snapshot]: ...

    def wake(self, everything: bool) -> None:
        """Have `follow` yield now. From then on it has old sessions too, or not."""

    def plan(self, request: Request) -> Preview:
        """Changes nothing."""

    def authorise(self, attempt: Attempt) -> None:
        """Raises if an agent is behind it. `execute` checks again, but cannot know how it was confirmed."""

    def execute(self, ticket: str) -> Outcome:
        """Carries out what was previewed, once."""

    def ask(self, query: Query[Answer]) -> Answer: ...

    def close(self) -> None: ...
