"""`gatewatch serve`: this machine as a host for another gatewatch, at the far end of a pipe."""

import os
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import BinaryIO

import msgspec

from gatewatch import __version__
from gatewatch.config.live import LiveConfig
from gatewatch.hosts.host import Host
from gatewatch.hosts.queries import StopTest
from gatewatch.hosts.wire import messages
from gatewatch.hosts.wire.changes import Sent, has_news
from gatewatch.hosts.wire.codec import decode
from gatewatch.hosts.wire.messages import Beat, Call, Follow, Greeting, line
from gatewatch.hosts.wire.outbox import Outbox
from gatewatch.hosts.wire.replies import Replies, refusal
from gatewatch.model.snapshot import Notice, Snapshot
from gatewatch.model.supervisors import NOT_PROBED

_ABANDONED = 4 * messages.PING
"""A link that was cut may never close, and a caller that was only asleep connects again."""
_FIRST_PROBE = 5.0
_MOST_AT_ONCE = 32
_LAST_WORDS = 2.0
"""How long the answers that are still unsent at the end are waited for."""


def own_pipes() -> tuple[BinaryIO, BinaryIO]:
    """Standard input and output, moved to where no child and no stray `print` can reach them."""
    pipes = open(os.dup(0), "rb"), open(os.dup(1), "wb", buffering=0)  # noqa: SIM115
    for pipe in pipes:
        os.set_blocking(pipe.fileno(), True)  # A transport may hand them over otherwise.
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return pipes


class Server:
    """Until it is followed, calls run in turn on the engine's thread. Then each has a thread of its own."""

    def __init__(
        self, host: Host, calls: BinaryIO, news: BinaryIO, read_only: bool, live: LiveConfig | None = None
    ) -> None:
        self._host, self._calls, self._read_only, self._live = host, calls, read_only, live
        self._replies, self._outbox = Replies(host, read_only), Outbox(news, self.stop)
        self._asked_to_stop: queue.SimpleQueue[None] = queue.SimpleQueue()
        self._turns: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._stopped, self._room = threading.Event(), threading.Semaphore(_MOST_AT_ONCE)
        self._acting: list[threading.Thread] = []
        self._beginning = threading.Lock()
        """Held while an action's thread is started, so that none begins after the last has been waited for."""
        self._sent, self._followed = Sent(), False
        self._heard = self._read = time.monotonic()

    def run(self, problem: str = "") -> None:
        """Until the caller has gone. An action that has begun is finished."""
        greeting = Greeting(messages.PROTOCOL, __version__, time.time(), time.monotonic(), self._read_only, problem)
        self._outbox.put(messages.MARK + line(greeting))
        for work in (self._listen, self._beat):
            threading.Thread(target=work, daemon=True).start()
        try:
            while (turn := self._turns.get()) and not self._stopped.is_set():
                turn()
        finally:
            with self._beginning:
                self._stopped.set()
            for thread in self._acting:
                thread.join()
            self._outbox.put(b"").wait(_LAST_WORDS)

    def stop(self) -> None:
        """It takes no lock, so a signal handler may call it."""
        self._asked_to_stop.put(None)

    def _beat(self) -> None:
        written = self._outbox.put(b"")
        while time.monotonic() - self._heard < _ABANDONED:
            with suppress(queue.Empty):
                self._asked_to_stop.get(timeout=messages.BEAT)
                break
            if written.is_set():
                now = time.monotonic()
                written = self._outbox.put(line(Beat(time.time(), now, (now - self._read) * self._followed)))
        self._stopped.set()
        self._turns.put(None)
        self._host.wake(everything=False)

    def _listen(self) -> None:
        try:
            with suppress(OSError, ValueError):
                while (data := self._calls.readline(messages.MOST_CALL_BYTES)) and not self._stopped.is_set():
                    self._heard = time.monotonic()
                    self._take(decode(data, Call))
        finally:
            self.stop()

    def _take(self, call: Call) -> None:
        if call.verb == "follow":
            everything, self._sent = msgspec.convert(call.body, Follow).everything, Sent()
            self._host.wake(everything)
            if not self._followed:
                self._followed, self._read = True, time.monotonic()
                self._turns.put(self._follow)
        elif call.verb == "ping":
            return
        elif not self._room.acquire(blocking=False):
            self._send(refusal(call, "it has too many calls in hand; try again"))
        elif self._followed or _stops_a_test(call):
            self._reply_beside(call)
        else:
            self._turns.put(lambda: self._reply(call))

    def _follow(self) -> None:
        probed_by = time.monotonic() + _FIRST_PROBE
        for snapshot in self._host.follow(self._stopped):
            self._read = time.monotonic()
            if self._read < probed_by and any(each.detail == NOT_PROBED for each in snapshot.supervisors):
                continue  # After a reconnection, an outage would seem to have turned into a broken hook.
            if has_news(changes := self._sent.changes(self._with_problem(snapshot))):
                self._send(line(changes))

    def _with_problem(self, snapshot: Snapshot) -> Snapshot:
        problem = [Notice(self._live.problem)] if self._live and self._live.problem else []
        return msgspec.structs.replace(snapshot, notices=[*snapshot.notices, *problem])

    def _reply_beside(self, call: Call) -> None:
        with self._beginning:
            if not self._stopped.is_set():
                thread = threading.Thread(target=self._reply, args=(call,), daemon=True)
                thread.start()
                if call.verb == "execute":
                    self._acting = [*(each for each in self._acting if each.is_alive()), thread]

    def _reply(self, call: Call) -> None:
        try:
            self._send(self._replies.to(call, self._followed))
        finally:
            self._room.release()

    def _send(self, data: bytes) -> None:
        """Waits, so that nothing piles up behind a slow link."""
        written = self._outbox.put(data)
        while not (self._stopped.is_set() or written.wait(0.2)):
            pass


def _stops_a_test(call: Call) -> bool:
    return call.verb == "ask" and isinstance(call.body, dict) and call.body.get("type") == StopTest.__name__
