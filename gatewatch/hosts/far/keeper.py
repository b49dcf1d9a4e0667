"""The thread that connects to one host, and connects again for as long as the host is followed."""

import threading
import time

from gatewatch.config.hosts import HostConfig
from gatewatch.errors import Unreachable
from gatewatch.hosts.far import failures
from gatewatch.hosts.far.backoff import Backoff
from gatewatch.hosts.far.connection import Connection
from gatewatch.hosts.far.mirror import Mirror
from gatewatch.hosts.wire.messages import Beat, Changes, Follow

_LONGEST_CLOSE = 6.0


class Keeper:
    def __init__(self, config: HostConfig, mirror: Mirror) -> None:
        self._config, self._mirror, self._lock = config, mirror, threading.RLock()
        self._thread = threading.Thread(target=self._keep_up, name=f"host {config.name}", daemon=True)
        self._tried, self._closed, self._go_on = threading.Event(), threading.Event(), threading.Event()
        self._hurried = threading.Event()
        self._wanted: Follow | None = None
        self._connection: Connection | None = None
        self._greeted_at = 0.0
        """0 until the present connection has greeted."""

    @property
    def followed(self) -> bool:
        return self._wanted is not None

    def follow(self, everything: bool) -> None:
        with self._lock:
            if self._wanted != (wanted := Follow(everything)):
                self._wanted = wanted
                self._ask_for_everything()
                self._go_on.set()
                self._start()

    def connection(self) -> Connection | None:
        """Waits for the first try, unless the host is followed."""
        if not self.followed:
            self._start()
            self._tried.wait()
        elif not self._mirror.state.reachable:
            return None
        with self._lock:
            return self._connection if self._greeted_at else None

    def drop(self) -> None:
        """Ends the present connection."""
        if connection := self._connection:
            connection.leave()

    def leave(self) -> None:
        self._closed.set()
        self._go_on.set()
        self.hurry()
        self.drop()

    def hurry(self) -> None:
        """Ends the pause before the next try."""
        self._hurried.set()

    def join(self) -> None:
        if self._thread.is_alive():
            self._thread.join(_LONGEST_CLOSE)

    def _start(self) -> None:
        with self._lock:
            if self._thread.ident is None:
                self._thread.start()

    def _keep_up(self) -> None:
        backoff = Backoff()
        while not self._closed.is_set():
            cause = "gatewatch has closed the link."
            try:
                self._converse()
            except Exception as error:  # Whatever went wrong, its rows must not pass for fresh.
                if not self._closed.is_set():
                    cause = str(error) if isinstance(error, Unreachable) else failures.invalid(error)
                    self._mirror.lost(cause)
            with self._lock:
                connection, lasted = self._connection, self._greeted_at and time.monotonic() - self._greeted_at
                self._connection, self._greeted_at = None, 0.0
            self._hurried.clear()
            self._tried.set()
            if connection:
                connection.close(cause)
            if self._closed.is_set():
                break
            self._go_on.wait()
            self._hurried.wait(backoff.pause(lasted))
        self._tried.set()

    def _converse(self) -> None:
        self._connection = connection = Connection(self._config)
        if self._closed.is_set():
            connection.leave()
        self._mirror.greeted(connection.greet(), connection.banner)
        with self._lock:
            self._greeted_at = time.monotonic()
            self._ask_for_everything()
        self._tried.set()
        connection.listen(self._take)

    def _take(self, news: Changes | Beat, size: int) -> None:
        if self._mirror.take(news, size, self.followed):
            self._ask_for_everything()

    def _ask_for_everything(self) -> None:
        with self._lock:
            if not (self._connection and self._greeted_at and self._wanted):
                return
            if self._mirror.has_problem:
                self._connection.leave()  # The next try finds out whether it has been mended.
            else:
                self._mirror.await_everything()
                self._connection.tell("follow", self._wanted)
