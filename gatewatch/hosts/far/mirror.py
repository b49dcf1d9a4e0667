"""What is known here of one far host: its snapshot, its health and its clock."""

import threading
import time
from collections.abc import Callable

from msgspec.structs import replace

from gatewatch.config.hosts import HostConfig
from gatewatch.hosts.far import failures
from gatewatch.hosts.far.transport import by_hand
from gatewatch.hosts.wire.arrival import Arrival
from gatewatch.hosts.wire.changes import changed
from gatewatch.hosts.wire.clocks import FarClock
from gatewatch.hosts.wire.codec import MOST_BYTES
from gatewatch.hosts.wire.messages import Beat, Changes, Greeting
from gatewatch.masking import safe
from gatewatch.model.hosts import HostState
from gatewatch.model.snapshot import Snapshot

_STALLED = 30.0


class Mirror:
    def __init__(self, config: HostConfig, publish: Callable[[Snapshot, HostState], None]) -> None:
        self.snapshot, self.state = Snapshot(0), HostState(config.name, by_hand(config))
        self._publish, self._patience = publish, max(config.timeout, _STALLED)
        self._lock, self._clock = threading.RLock(), FarClock()
        self.has_problem, self._heard = False, 0.0
        self._awaited_since: float | None = None
        """When everything was asked for, until it has come."""
        self._received = 0
        """Bytes of changes since then."""

    @property
    def arrival(self) -> Arrival:
        return Arrival(self.state.name, self._clock.ahead)

    def greeted(self, greeting: Greeting, banner: bytes) -> None:
        clock, note = FarClock(), failures.banner(banner) if banner.strip() else ""
        clock.hear(greeting.time, greeting.monotonic)
        with self._lock:
            self._clock, self.has_problem, self._awaited_since = clock, bool(greeting.problem), None
            version = safe(greeting.version, 40)
            self._become(replace(self.state, version=version, read_only=greeting.read_only, note=note))
            if greeting.problem:
                self.lost(failures.bad_config(greeting.problem))

    def await_everything(self) -> None:
        """It takes no lock, so that the screen never waits for a large message to be read."""
        self._awaited_since = self._awaited_since or time.monotonic()

    def take(self, news: Changes | Beat, size: int, followed: bool) -> bool:
        """Whether everything is to be sent again. Raises ValueError for what no gatewatch sends."""
        with self._lock:
            self._heard = time.time()
            moved = isinstance(news, Beat) and self._clock.hear(news.time, news.monotonic)
            if not followed:
                return False
            if isinstance(news, Changes) and news.whole:
                self._awaited_since, self._received = None, 0
            if self._awaited_since:
                if time.monotonic() - self._awaited_since > self._patience:
                    self.lost(failures.not_reading())
            elif isinstance(news, Changes):
                self.apply(news)
                self._received += size
                return self._received > MOST_BYTES  # So what is held never exceeds what two messages can bring.
            elif news.unread > self._patience:
                self.lost(failures.not_reading())
            elif not moved:
                self._become(self._reached())
            return moved

    def apply(self, changes: Changes) -> None:
        with self._lock:
            self._heard = time.time()
            self.snapshot = replace(changed(self.snapshot, changes, self.arrival), time=self._heard)
            self.state = self._reached()
            self._publish(self.snapshot, self.state)

    def lost(self, cause: str) -> None:
        with self._lock:
            state = self.state
            since = state.since if state.down else self._heard if state.reachable else time.time()
            self._become(replace(state, reachable=False, connecting=False, error=cause, since=since))

    def _reached(self) -> HostState:
        if self.has_problem:
            return self.state
        since, ahead = self.state.since if self.state.reachable else time.time(), round(self._clock.ahead)
        return replace(self.state, reachable=True, connecting=False, error="", since=since, clock_ahead=ahead)

    def _become(self, state: HostState) -> None:
        if state != self.state:
            self.state = state
            self._publish(self.snapshot, state)
