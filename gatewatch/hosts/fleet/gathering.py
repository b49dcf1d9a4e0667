"""One question on its way round the hosts: who is asked, what each may be told, and who is left out."""

import time
from collections.abc import Callable, Iterable
from typing import TypeVar

from msgspec.structs import replace

from gatewatch.hosts.fleet.calls import Calls, Replies
from gatewatch.hosts.fleet.holdings import Holdings
from gatewatch.hosts.fleet.members import Members, Name
from gatewatch.hosts.queries import Answer, FacetValues, Gather, Query
from gatewatch.model.gathered import Gap
from gatewatch.model.history import Facet, Filter, Share
from gatewatch.model.hosts import host_label
from gatewatch.model.snapshot import Snapshot

Result = TypeVar("Result")
_NO_HOSTS_DATA: tuple[Facet, ...] = ("kind", "called")
"""Their values are fixed, or typed by the operator."""


class Gathering:
    def __init__(self, asked: Gather, snapshot: Snapshot, members: Members, calls: Calls, holdings: Holdings) -> None:
        self.snapshot, self.members = snapshot, members
        self._asked, self._calls, self._holdings, self._began = asked, calls, holdings, time.monotonic()
        self._problems: dict[Name, str] = {}
        self._awaited: set[Name] = set()
        self._out = set(asked.without)

    def wants(self, name: Name) -> bool:
        """Whether the rows of that host were asked for."""
        return self._asked.only in ("", host_label(name))

    @property
    def everyone(self) -> list[Name]:
        """Those that have not failed, wanted or not."""
        return [name for name in self.members.names if name not in self._out]

    @property
    def gaps(self) -> list[Gap]:
        lacking = (name for name in self.members.names if name in self._problems and self.wants(name))
        return [Gap(name, self._problems[name]) for name in lacking]

    @property
    def awaited(self) -> bool:
        return any(map(self.wants, self._awaited))

    def leave_out(self, name: Name, why: str) -> None:
        self._problems[name] = why
        self._out.add(name)

    def ask(self, name: Name, query: Query[Answer]) -> Answer:
        return self.members.named(name).ask(query)

    def each(
        self, work: Callable[[Name], Result], names: Iterable[Name] | None = None, first_step: str = ""
    ) -> dict[Name, Result]:
        """The answers of the wanted hosts, or of `names`. `first_step` names work that the real question waits for."""
        among = set(filter(self.wants, self.everyone) if names is None else names)
        replies = self._run([name for name in self.everyone if name in among], work, first_step)
        self._problems |= replies.problems
        self._awaited |= replies.awaited
        self._out |= replies.problems.keys() - replies.answers.keys()
        return replies.answers

    def each_matching(self, wanted: Filter, work: Callable[[Name, Filter], Result]) -> dict[Name, Result]:
        """Each wanted host gets the filter for its own share."""
        shares = self.shares()
        return self.each(lambda name: work(name, replace(self.fit_for(name, wanted), share=shares[name])))

    def fit_for(self, name: Name, wanted: Filter) -> Filter:
        """Without the values that this host lacks. They came from other hosts, and could match nothing there."""

        def own(facet: Facet, values: tuple[str, ...]) -> tuple[str, ...]:
            if name is None or facet in _NO_HOSTS_DATA:
                return values
            return tuple(filter(set(self.ask(name, FacetValues(facet))).__contains__, values))

        return replace(wanted, facets=tuple((facet, own(facet, values)) for facet, values in wanted.facets))

    def shares(self) -> dict[Name, Share]:
        """A host that is down has none, so that another that has its sessions answers for them."""
        for host in self.members.far.values():
            if host.state.down and host.name not in self._out:
                self.leave_out(host.name, host.state.error)
        holdings, names = self._holdings, self.everyone
        if len(names) < 2:
            return dict.fromkeys(names, Share())
        replies = self._run([name for name in names if not holdings.is_fresh(name)], holdings.learn, "holdings")
        for name, why in replies.problems.items():
            if name not in replies.awaited or not holdings.knows(name):
                self.leave_out(name, why)
                self._awaited |= replies.awaited & {name}
        return holdings.shares(self.everyone, self.snapshot)

    def _run(self, names: list[Name], work: Callable[[Name], Result], first_step: str) -> Replies[Result]:
        asked, patience = self._asked, self._asked.timeout
        if patience is not None:  # The steps share it.
            left = 0.0 if first_step else self._began + patience - time.monotonic()
            patience = max(left, patience / 2)
        return self._calls.run(names, first_step or type(asked.query).__name__, work, patience, asked.topic)
