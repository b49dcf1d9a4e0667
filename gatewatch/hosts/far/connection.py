"""One conversation with `gatewatch serve`, from its greeting to its end."""

import itertools
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future

import msgspec

from gatewatch.config.hosts import HostConfig
from gatewatch.errors import Unreachable
from gatewatch.hosts.far import failures
from gatewatch.hosts.far.link import Link
from gatewatch.hosts.far.transport import serve_command
from gatewatch.hosts.wire import messages
from gatewatch.hosts.wire.messages import Beat, Call, Changes, Greeting, Reply, Verb, encode

_MOST_BANNER = 64 << 10
_TICK = 1.0
_LEAST_PAUSE = 0.002
_NEWS: msgspec.json.Decoder[messages.News] = msgspec.json.Decoder(messages.News)


class Connection:
    """One thread runs `greet` and then `listen`. Both raise Unreachable, with the cause and the cure."""

    def __init__(self, host: HostConfig) -> None:
        try:
            self._link = Link(serve_command(host))
        except OSError as error:
            raise Unreachable(failures.not_started(host, error)) from None
        self._host, self._numbers, self._lock = host, itertools.count(1), threading.Lock()
        self._waiting: dict[int, Future[Reply]] | None = {}
        self._lines: list[bytes] = []
        self.greeted = self._leaving = False
        self.banner = b""
        self.heard = 0.0
        """When the last message came."""

    @property
    def received(self) -> int:
        return self._link.received

    def greet(self) -> Greeting:
        link, deadline = self._link, time.monotonic() + self._host.timeout
        try:
            while (left := deadline - time.monotonic()) > 0 and not self._leaving:
                lines = link.read(min(left, _TICK))
                for place, line in enumerate(lines):
                    before, mark, greeting = line.partition(messages.MARK)
                    self.banner += before + b"\n" * (not mark)
                    if mark:
                        self._lines = lines[place + 1 :]
                        return self._accepted(msgspec.json.decode(greeting, type=Greeting))
                if link.received > _MOST_BANNER:
                    raise self._ended(failures.only_chatter(self.banner + link.unfinished))
                time.sleep(_LEAST_PAUSE)
            link.hang_up(at_once=True)
            link.close()
            status = None
        except EOFError:
            status = link.close()
        except (ValueError, RecursionError) as error:
            raise self._ended(failures.invalid(error)) from None
        raise Unreachable(failures.no_greeting(self._host, self.banner + link.unfinished, link.complaints, status))

    def _accepted(self, greeting: Greeting) -> Greeting:
        if greeting.protocol != messages.PROTOCOL:
            raise self._ended(failures.mismatch(greeting))
        self.greeted = True
        return greeting

    def listen(self, take: Callable[[Changes | Beat], None]) -> None:
        """Returns once `leave` was called. `take` raises ValueError for what it cannot accept."""
        patience = max(self._host.timeout, 3 * messages.BEAT)
        last = pinged = time.monotonic()
        try:
            while not self._leaving:
                lines, self._lines = self._lines or self._link.read(_TICK), []
                for line in lines:
                    self._take(line, take)
                    last = time.monotonic()
                if not lines:
                    time.sleep(_LEAST_PAUSE)
                if time.monotonic() - last > patience and not lines:
                    raise self._ended(failures.silent(patience))
                if time.monotonic() - pinged > messages.PING:
                    pinged = time.monotonic()
                    self.tell("ping")
        except EOFError:
            if not self._leaving:
                self._link.close()
                raise Unreachable(failures.cut(self._host, self._link.complaints, bool(self.heard))) from None
        except (ValueError, RecursionError) as error:
            raise self._ended(failures.invalid(error)) from None
        self._link.close()

    def _take(self, line: bytes, take: Callable[[Changes | Beat], None]) -> None:
        began, news = time.thread_time(), _NEWS.decode(line)
        self.heard = time.time()
        if not isinstance(news, Reply):
            take(news)
        elif waiting := (self._waiting or {}).pop(news.id, None):
            waiting.set_result(news)
        # A host that floods the link gets a third of a core at most.
        time.sleep(max(_LEAST_PAUSE, 2 * (time.thread_time() - began)))

    def tell(self, verb: Verb, body: object = None) -> None:
        self._link.send(encode(Call(0, verb, body)) + b"\n")

    def call(self, verb: Verb, body: object, by: float = 0.0) -> Future[Reply] | None:
        """None if nothing was sent, because the conversation is over."""
        reply: Future[Reply] = Future()
        with self._lock:
            if self._waiting is None:
                return None
            self._waiting[number := next(self._numbers)] = reply
        self._link.send(encode(Call(number, verb, body, by)) + b"\n")
        return reply

    def fail_calls(self, cause: str) -> None:
        with self._lock:
            waiting, self._waiting = self._waiting or {}, None
        for reply in waiting.values():
            reply.set_exception(Unreachable(cause))

    def leave(self) -> None:
        self._leaving = True
        self._link.hang_up(at_once=not self.greeted)

    def _ended(self, cause: str) -> Unreachable:
        self._link.hang_up(at_once=True)
        self._link.close()
        return Unreachable(cause)
