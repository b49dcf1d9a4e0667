"""One conversation with `gatewatch serve`, from its greeting to its end."""

import itertools
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future

from gatewatch.config.hosts import HostConfig
from gatewatch.errors import Unreachable
from gatewatch.hosts.far import failures
from gatewatch.hosts.far.link import Link
from gatewatch.hosts.far.transport import serve_command
from gatewatch.hosts.wire import messages
from gatewatch.hosts.wire.codec import decode, too_large, without_defaults
from gatewatch.hosts.wire.messages import Beat, Call, Changes, Greeting, Reply, Verb, Versions, line

_MOST_BANNER = 64 << 10
_TICK = 1.0
_GREETING_TICK = 0.25
_LEAST_PAUSE = 0.002

Take = Callable[[Changes | Beat, int], None]
"""It is also told the message's size."""


class NotSent(Unreachable):
    """A call did not leave this machine."""


class Connection:
    """One thread runs `greet`, `listen` and `close`. They raise Unreachable, or ValueError for what is not valid."""

    def __init__(self, host: HostConfig) -> None:
        try:
            self._link = Link(serve_command(host))
        except OSError as error:
            raise Unreachable(failures.not_started(host, error)) from None
        self._host, self._numbers, self._lock = host, itertools.count(1), threading.Lock()
        self._waiting: dict[int, tuple[Verb, Future[Reply]]] = {}
        self._lines: list[bytes] = []
        self._leaving = False
        self.banner = b""

    def greet(self) -> Greeting:
        link, deadline, status = self._link, time.monotonic() + self._host.timeout, None
        try:
            while (left := deadline - time.monotonic()) > 0 and not self._leaving:
                lines = link.read(min(left, _GREETING_TICK))
                for place, each in enumerate(lines):
                    before, mark, rest = each.partition(messages.MARK + b"{")
                    if mark:
                        self.banner += b"\n".join([*lines[:place], before])
                        self._lines, link.complaints = (
                            lines[place + 1 :],
                            b"",
                        )  # A login's notices explain no later end.
                        return _accepted(b"{" + rest)
                self.banner += b"\n".join([*lines, b""])
                if link.received > _MOST_BANNER:
                    raise Unreachable(failures.only_chatter(self.banner + link.unfinished))
                time.sleep(_LEAST_PAUSE)
        except EOFError:
            status = link.exit_status()
        raise Unreachable(failures.no_greeting(self._host, self.banner + link.unfinished, link.complaints, status))

    def listen(self, take: Take) -> None:
        """Returns once `leave` was called."""
        patience = max(self._host.timeout, 3 * messages.BEAT)
        began = heard = pinged = time.monotonic()
        try:
            while not self._leaving:
                lines, self._lines = self._lines or self._link.read(_TICK), []
                # Judged before the work, since time that this end spends or sleeps is no silence of the host's.
                late = time.monotonic() - heard > patience
                if sum(self._take(each, take) for each in lines if not self._leaving):
                    heard = time.monotonic()
                elif late and not self._leaving:
                    raise Unreachable(failures.silent(patience))
                if time.monotonic() - pinged > messages.PING:
                    pinged = time.monotonic()
                    self.tell("ping")
                time.sleep(_LEAST_PAUSE * (not lines))
        except EOFError:
            if not self._leaving:
                self._link.exit_status()
                raise Unreachable(failures.cut(self._host, self._link.complaints, heard > began)) from None
        self._link.exit_status()

    def _take(self, data: bytes, take: Take) -> bool:
        """Whether it shows the host to be at work. An answer to no call does not."""
        began, waiting = time.thread_time(), None
        if too_large(data):
            raise ValueError("a message that is too large")
        if isinstance(news := decode(data, messages.News), Reply):
            with self._lock:
                waiting = self._waiting.pop(news.id, None)
            if waiting:
                waiting[1].set_result(news)
        else:
            take(news, len(data))
        # A host that floods the link gets a third of a core at most.
        time.sleep(max(_LEAST_PAUSE, 2 * (time.thread_time() - began)))
        return bool(waiting) or not isinstance(news, Reply)

    def tell(self, verb: Verb, body: object = None) -> None:
        self._link.send(line(Call(0, verb, body)))

    def call(self, verb: Verb, body: object, by: float, patience: float | None) -> Reply:
        """Raises NotSent, or Unreachable if it went out and no answer came."""
        number, reply = next(self._numbers), Future[Reply]()
        if len(data := line(Call(number, verb, without_defaults(body), by))) > messages.MOST_CALL_BYTES:
            raise NotSent(failures.too_large())
        with self._lock:
            if self._leaving:
                raise NotSent("the link has closed.")
            self._waiting[number] = verb, reply
            self._link.send(data)
        try:
            return reply.result(patience)
        except TimeoutError:
            with self._lock:
                self._waiting.pop(number, None)
            raise Unreachable(failures.slow(self._host.timeout)) from None

    def leave(self) -> None:
        """From any thread. No call goes out after it."""
        with self._lock:
            self._leaving = True
            self._link.hang_up()

    def close(self, cause: str) -> None:
        """The calls that still wait fail with `cause`."""
        self.leave()
        with self._lock:
            waiting, self._waiting = self._waiting.values(), {}
        for _, reply in waiting:
            reply.set_exception(Unreachable(cause))
        self._link.close(acting=any(verb == "execute" for verb, _ in waiting))


def _accepted(greeting: bytes) -> Greeting:
    if (versions := decode(greeting, Versions)).protocol != messages.PROTOCOL:
        raise Unreachable(failures.mismatch(versions))
    accepted: Greeting = decode(greeting, Greeting)
    return accepted
