"""`gatewatch serve`: this machine as a host for another gatewatch, at the far end of a pipe."""

import os
import queue
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, BinaryIO

import msgspec
from msgspec import Raw, Struct

from gatewatch import __version__
from gatewatch.config.live import LiveConfig
from gatewatch.control.requests import Attempt, ByPolicy, OnHost, Request
from gatewatch.errors import GatewatchError, UsageError
from gatewatch.hosts import queries
from gatewatch.hosts.host import Host
from gatewatch.hosts.wire import messages
from gatewatch.hosts.wire.changes import Sent, has_news
from gatewatch.hosts.wire.messages import Beat, Call, Follow, Greeting, Reply, any_kind_of, encode, line
from gatewatch.model.snapshot import Notice, Snapshot
from gatewatch.system.files import explain
from gatewatch.text import encodable

_ABANDONED = 4 * messages.PING
"""A link that was cut may never close, and a caller that was only asleep connects again."""
_MOST_CALL_BYTES = 1 << 20
_MOST_AT_ONCE = 32
_CONVERSATION = ("prompt", "prose")


def own_pipes() -> tuple[BinaryIO, BinaryIO]:
    """Standard input and output, moved to where no child and no stray `print` can reach them."""
    pipes = open(os.dup(0), "rb"), open(os.dup(1), "wb")  # noqa: SIM115
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(2, 1)
    return pipes


class Server:
    """Until it is followed, calls run in turn on the engine's thread. Then each has a thread of its own."""

    def __init__(self, host: Host, calls: BinaryIO, news: BinaryIO, live: LiveConfig | None = None) -> None:
        self._host, self._calls, self._news, self._live = host, calls, news, live
        self._stop, self._writing = threading.Event(), threading.Lock()
        self._turns: queue.SimpleQueue[Callable[[], None] | None] = queue.SimpleQueue()
        self._room = threading.Semaphore(_MOST_AT_ONCE)
        self._acting: list[threading.Thread] = []
        self._sent, self._followed = Sent(), False
        self._heard = self._read = time.monotonic()

    def run(self, read_only: bool, problem: str = "") -> None:
        """Until the caller has gone. An action that has begun is finished."""
        greeting = Greeting(messages.PROTOCOL, __version__, time.time(), read_only, problem)
        self._write(messages.MARK + encode(greeting) + b"\n")
        for work in (self._listen, self._beat):
            threading.Thread(target=work, daemon=True).start()
        try:
            while (turn := self._turns.get()) and not self._stop.is_set():
                turn()
        finally:
            self._stop.set()
            for thread in list(self._acting):
                thread.join()

    def stop(self) -> None:
        self._stop.set()
        self._turns.put(None)
        self._host.wake(everything=False)

    def _listen(self) -> None:
        with suppress(OSError, msgspec.DecodeError, RecursionError):
            while (data := self._calls.readline(_MOST_CALL_BYTES)) and not self._stop.is_set():
                self._heard = time.monotonic()
                self._take(msgspec.json.decode(data, type=Call))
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
            self._send(Reply(call.id, error="it has too many calls in hand; try again"))
        elif self._followed or _stops_a_test(call):
            thread = threading.Thread(target=self._reply, args=(call,), daemon=True)
            thread.start()
            if call.verb == "execute":
                self._acting = [*(each for each in self._acting if each.is_alive()), thread]
        else:
            self._turns.put(lambda: self._reply(call))

    def _follow(self) -> None:
        for snapshot in self._host.follow(self._stop):
            self._read = time.monotonic()
            if has_news(changes := self._sent.changes(self._with_problem(snapshot))):
                self._send(changes)

    def _with_problem(self, snapshot: Snapshot) -> Snapshot:
        problem = [Notice(self._live.problem)] if self._live and self._live.problem else []
        return msgspec.structs.replace(snapshot, notices=[*snapshot.notices, *problem])

    def _beat(self) -> None:
        while not self._stop.wait(messages.BEAT):
            now = time.monotonic()
            if now - self._heard > _ABANDONED:
                self.stop()
            self._send(Beat(time.time(), (now - self._read) * self._followed))

    def _reply(self, call: Call) -> None:
        try:
            body = self._answer(call)
            if len(body) > messages.MOST_BYTES - 100:
                raise GatewatchError("the answer is too large to send; ask for less, as with --since or --limit")
            reply = Reply(call.id, Raw(body))
        except Exception as error:
            cause = explain(error) if isinstance(error, GatewatchError | OSError) else repr(error)
            reply = Reply(call.id, error=encodable(cause or "it failed"), usage=isinstance(error, UsageError))
        finally:
            self._room.release()
        self._send(reply)

    def _answer(self, call: Call) -> bytes:
        if call.verb == "plan":
            if isinstance(request := _body(call, any_kind_of(Request)), ByPolicy | OnHost):
                raise GatewatchError("a policy acts only on its own host, and no host passes a request on")
            return encode(self._host.plan(request))
        if call.verb == "authorise":
            self._host.authorise(_body(call, Attempt))
            return encode(None)
        if call.verb == "execute":
            if time.time() > call.by:
                raise GatewatchError("the order arrived too late, so nothing was done; ask again")
            return encode(self._host.execute(_body(call, str)))
        query = _body(call, any_kind_of(queries.Query))
        if isinstance(query, queries.Look) and not self._followed:
            return msgspec.json.encode(self._sent.changes(self._host.ask(query)))
        if isinstance(query, queries.Look | queries.StatusJson | queries.NewAlerts | queries.AtHost):
            raise GatewatchError(f"{type(query).__name__} is not answered over a link")
        if isinstance(query, queries.Moments):
            return encode([moment for moment in self._host.ask(query) if moment.kind not in _CONVERSATION])
        return encode(self._host.ask(query))

    def _send(self, message: Struct) -> None:
        self._write(line(message))

    def _write(self, data: bytes) -> None:
        try:
            with self._writing:
                self._news.write(data)
                self._news.flush()
        except OSError:
            self.stop()


def _stops_a_test(call: Call) -> bool:
    return isinstance(call.body, dict) and call.body.get("type") == queries.StopTest.__name__


def _body(call: Call, kind: Any) -> Any:
    try:
        return msgspec.convert(call.body, kind, str_keys=True)
    except msgspec.ValidationError as error:
        problem = f"its gatewatch {__version__} does not know this call ({error})"
        raise GatewatchError(f"{problem}; install the same version at both ends") from None
