"""Follows the host in a thread of its own, and hands the screen the latest of what it finds."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from gatewatch.hosts.host import Host
from gatewatch.hosts.queries import NewAlerts
from gatewatch.model.alerts import Alert
from gatewatch.model.snapshot import Snapshot
from gatewatch.tui.app_base import explain

_LONGEST_PAUSE = 30.0
_HEAD_START = 0.5


@dataclass
class News:
    snapshot: Snapshot | None = None
    alerts: list[Alert] = field(default_factory=list)
    trouble: str = ""
    """What has stopped working, and why."""


class Feed:
    """Snapshots that the screen has no time for are dropped; alerts never are."""

    def __init__(self, host: Host) -> None:
        self.host, self.everything = host, False
        self._stop = threading.Event()
        self._woken = threading.Event()
        self._lock = threading.Lock()
        self._news: News | None = None
        self._rest_until = 0.0
        self._announce: Callable[[], object] = lambda: None
        self._thread = threading.Thread(target=self._run, name="feed", daemon=True)

    def start(self) -> None:
        """Waits briefly for the first snapshot, which spares the screen from laying out an empty frame."""
        first = threading.Event()
        self.subscribe(first.set)
        self._thread.start()
        first.wait(_HEAD_START)

    def subscribe(self, announce: Callable[[], object]) -> None:
        """`announce` is called, on any thread, when there is something to `take`."""
        self._announce = announce

    def take(self) -> News | None:
        with self._lock:
            news, self._news = self._news, None
        return news

    def show_everything(self, wanted: bool) -> None:
        self.everything = wanted
        self.wake()

    def rest_until(self, moment: float) -> None:
        """Leave the interpreter to the screen, once after the next snapshot."""
        self._rest_until = moment

    def wake(self) -> None:
        self._woken.set()
        self.host.wake(self.everything)

    def close(self) -> None:
        self._stop.set()
        self.wake()
        self._thread.join(timeout=3)

    def _run(self) -> None:
        pause = 1.0
        while not self._stop.is_set():
            try:
                for count, snapshot in enumerate(self.host.follow(self._stop)):
                    self._publish(self._with_alerts(snapshot) if count else News(snapshot))
                    pause = 1.0 if count else pause
                    self._woken.wait(_HEAD_START)  # Until the first frame is up, the screen needs the interpreter.
                    self._stop.wait(max(0.0, self._rest_until - time.monotonic()))
            except Exception as error:
                self._publish(News(trouble=f"Not watching; retrying after {explain(error)}"))
                self._stop.wait(pause)
                pause = min(pause * 2, _LONGEST_PAUSE)
        self.host.close()

    def _with_alerts(self, snapshot: Snapshot) -> News:
        try:
            return News(snapshot, self.host.ask(NewAlerts()))
        except Exception as error:
            return News(snapshot, trouble=f"The bell and toasts have failed: {explain(error)}")

    def _publish(self, news: News) -> None:
        with self._lock:
            unread, self._news = self._news, news
            if unread:
                news.alerts[:0] = unread.alerts
                news.snapshot = news.snapshot or unread.snapshot
        if unread is None:
            self._announce()
