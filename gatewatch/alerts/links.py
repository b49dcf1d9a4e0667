"""How long each far host has been lost, or back."""

from collections.abc import Callable
from typing import NamedTuple

from gatewatch.model.hosts import HostState
from gatewatch.model.snapshot import Snapshot


class Link(NamedTuple):
    state: HostState
    up_for: float
    troubled_for: float
    """Since it was first seen down. A short return does not end that, or a link that flaps would never alert."""


class _Moment(NamedTuple):
    wall: float
    monotonic: float

    def since(self, other: "_Moment") -> float:
        """Either clock may fall short: the wall clock steps back, and the other stands still in sleep."""
        return max(self.wall - other.wall, self.monotonic - other.monotonic)


class Links:
    """It counts from what it saw itself. When this machine wakes, every host was last heard hours ago."""

    def __init__(self, monotonic: Callable[[], float]) -> None:
        self._monotonic = monotonic
        self._reached: dict[tuple[str, float], _Moment] = {}
        self._lost: dict[str, _Moment] = {}
        self.current: list[Link] = []

    def observe(self, snapshot: Snapshot, steady: float) -> None:
        """A host that has answered for `steady` seconds is out of trouble."""
        now, reached, lost = _Moment(snapshot.time, self._monotonic()), self._reached, self._lost
        self._reached, self._lost, self.current = {}, {}, []
        for state in snapshot.hosts:
            name, up_for = state.name, 0.0
            if state.reachable:
                self._reached[name, state.since] = began = reached.get((name, state.since), now)
                up_for = now.since(began)
            if state.down or (name in lost and not (state.reachable and up_for >= steady)):
                self._lost[name] = lost.get(name, now)
            self.current.append(Link(state, up_for, now.since(self._lost.get(name, now))))
