"""The hosts that a run covers, and the way to call several at once."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, as_completed
from typing import TYPE_CHECKING, Protocol, TypeVar

from gatewatch.config import Config
from gatewatch.config.hosts import HostConfig
from gatewatch.control.requests import Attempt, Outcome, Preview, Request
from gatewatch.errors import GatewatchError
from gatewatch.hosts.fleet.choice import choose, narrows
from gatewatch.hosts.local import LocalHost
from gatewatch.hosts.queries import Answer, Query
from gatewatch.model.hosts import host_label
from gatewatch.model.snapshot import Snapshot

if TYPE_CHECKING:
    from gatewatch.hosts.far.remote import RemoteHost

Result = TypeVar("Result")
Name = str | None
"""None is this machine."""


class Member(Protocol):
    """What this machine and a far host have in common."""

    snapshot: Snapshot

    def plan(self, request: Request) -> Preview: ...

    def authorise(self, attempt: Attempt) -> None: ...

    def execute(self, ticket: str) -> Outcome: ...

    def ask(self, query: Query[Answer]) -> Answer: ...


def start_on(names: Iterable[Name], work: Callable[[Name], Result]) -> dict[Name, Future[Result]]:
    """Each far host gets a thread. This machine's work is done on the caller's, which its engine may need."""
    futures = {name: Future[Result]() for name in names}

    def settle(name: Name) -> None:
        try:
            futures[name].set_result(work(name))
        except Exception as error:
            futures[name].set_exception(error)

    for far in filter(None, futures):
        threading.Thread(target=settle, args=(far,), daemon=True).start()
    if None in futures:
        settle(None)
    return futures


def _remote(config: HostConfig) -> "RemoteHost":
    from gatewatch.hosts.far.remote import RemoteHost  # Most runs have none.

    return RemoteHost(config)


class Members:
    def __init__(
        self, local: LocalHost, config: Config, named: Sequence[str] = (), alone: bool = False, acting: bool = False
    ) -> None:
        self.local, self._named = local, named
        self._narrowed = narrows(config, named)
        self.choice = choose(config, named, alone, acting)
        self.far = {each.name: _remote(each) for each in self.choice.far}

    @property
    def names(self) -> list[Name]:
        """This machine first."""
        return [*[None] * self.choice.local, *self.far]

    def adopt(self, config: Config) -> None:
        """A host whose block is unchanged keeps its link. A name that has left the config does not turn into ssh."""
        asked_for = (each for each in self.choice.far if each.name in self._named)
        known, old = {each.name: each for each in (*asked_for, *config.host)}, self.far
        far = [each for each in known.values() if not self._narrowed or each.name in self._named]
        self.choice = self.choice._replace(far=tuple(far))
        self.far = {
            each.name: old[each.name] if each.name in old and old[each.name].config == each else _remote(each)
            for each in far
        }
        for host in old.values():
            if self.far.get(host.name) is not host:
                host.leave()

    def named(self, name: Name) -> Member:
        if name is None:
            return self.local
        if host := self.far.get(name):
            return host
        raise GatewatchError(f"no host is called {name!r}; use one of {', '.join(map(host_label, self.names))}")

    def at_once(self, names: Iterable[Name], work: Callable[[Name], Result]) -> Iterator[tuple[Name, Future[Result]]]:
        """Each as it finishes."""
        futures = {future: name for name, future in start_on(names, work).items()}
        return ((futures[future], future) for future in as_completed(futures))

    def close(self) -> None:
        for host in self.far.values():
            host.leave()
        try:
            self.local.close()
        finally:
            for host in self.far.values():
                host.close()
