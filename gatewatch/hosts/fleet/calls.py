"""Calls several hosts, and goes on without those that are slow."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import Future, wait
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

from gatewatch.errors import GatewatchError
from gatewatch.hosts.fleet.members import Name, start_on
from gatewatch.times import short_duration

Result = TypeVar("Result")
_KEPT_SECONDS = 60.0


class Replies(NamedTuple, Generic[Result]):
    answers: dict[Name, Result]
    """In the order of the names."""
    problems: dict[Name, str]
    """A slow host is in both if an earlier answer stands in."""
    awaited: set[Name]


class _Late(NamedTuple):
    topic: str
    asked: float
    future: Future[Any]


class Calls:
    """A host gets no second call of a kind while one is overdue, or a slow one would have no room left for an order."""

    def __init__(self) -> None:
        self._overdue: dict[tuple[Name, str], Future[Any]] = {}
        self._late: dict[tuple[Name, str], _Late] = {}

    def run(
        self, names: Iterable[Name], kind: str, work: Callable[[Name], Result], patience: float | None, topic: str = ""
    ) -> Replies[Result]:
        """This machine is always awaited."""
        began, names = time.monotonic(), list(names)
        futures = start_on((name for name in names if patience is None or not self._is_overdue(name, kind)), work)
        wait(futures.values(), None if patience is None else max(0.0, began + patience - time.monotonic()))
        replies: Replies[Result] = Replies({}, {}, set())
        for name in names:
            if (future := futures.get(name)) and future.done():
                self._late.pop((name, kind), None)
                _take(replies, name, future)
                continue
            if future:
                self._overdue[name, kind] = future
                future.add_done_callback(partial(self._keep, (name, kind), topic, began))
            self._stand_in(replies, name, kind, topic)
        return replies

    def _is_overdue(self, name: Name, kind: str) -> bool:
        return (future := self._overdue.get((name, kind))) is not None and not future.done()

    def _keep(self, key: tuple[Name, str], topic: str, asked: float, future: Future[Any]) -> None:
        if topic:
            self._late[key] = _Late(topic, asked, future)

    def _stand_in(self, replies: Replies[Any], name: Name, kind: str, topic: str) -> None:
        replies.awaited.add(name)
        replies.problems[name] = "it is slow, and has not answered yet"
        late = self._late.get((name, kind))
        if late and late.topic == topic and (age := time.monotonic() - late.asked) < _KEPT_SECONDS:
            replies.problems[name] = f"it is slow, so its rows are {short_duration(age)} old"
            _take(replies, name, late.future)


def _take(replies: Replies[Result], name: Name, future: Future[Result]) -> None:
    error = future.exception()
    if isinstance(error, GatewatchError):
        replies.problems[name] = str(error).removeprefix(f"{name}: ")
    elif name and isinstance(error, ValueError):
        replies.problems[name] = f"its answer makes no sense ({error}); install the same gatewatch at both ends"
    else:
        replies.answers[name] = future.result()
