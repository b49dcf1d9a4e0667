"""One connection to the daemon: JSON-RPC over a WebSocket on a Unix socket.

The daemon takes any reply to a request of its own, even an error, as the operator's decision. Only `reply` sends one.
"""

import os
import socket
import time
from collections import deque
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

import msgspec
from msgspec import Struct
from websockets.exceptions import WebSocketException
from websockets.sync.client import ClientConnection, unix_connect

from gatewatch import __version__
from gatewatch.errors import GatewatchError
from gatewatch.masking import safe

T = TypeVar("T")

PATIENCE = 3.0
SOCKET = "app-server-control/app-server-control.sock"
_LONGEST_MESSAGE = 64 << 20
# The daemon puts any other name into the User-Agent of every thread's API requests.
_CLIENT = {"name": "codex_app_server_daemon", "title": "gatewatch", "version": __version__}
_UNWANTED = (
    "item/agentMessage/delta", "item/plan/delta", "item/reasoning/textDelta", "item/reasoning/summaryTextDelta",
    "item/commandExecution/outputDelta", "item/fileChange/outputDelta", "turn/diff/updated", "hook/started",
)  # fmt: skip
# Without the experimental fields, a request would not show all that an allow grants.
_CAPABILITIES = {"experimentalApi": True, "optOutNotificationMethods": _UNWANTED}


class DaemonError(GatewatchError):
    """The daemon cannot be relied on. What was sent to it may yet take effect."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"the Codex daemon {cause}")


class Declined(DaemonError):
    """It answered with an error, and so did nothing."""


class _Error(Struct):
    message: str


class Message(Struct, rename="camel"):
    id: int | str | None = None
    method: str = ""
    params: Any = None
    result: Any = None
    error: _Error | None = None
    emitted_at_ms: int = 0


class _Greeting(Struct, rename="camel"):
    codex_home: str


def shaped(value: object, shape: type[T], what: str) -> T:
    try:
        return msgspec.convert(value, shape)
    except msgspec.ValidationError as error:
        raise DaemonError(f"sent {what} in an unknown shape ({safe(str(error), 200)})") from None


@contextmanager
def _failures() -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        raise DaemonError("does not answer") from None
    except OSError as error:
        raise DaemonError(f"cannot be reached ({error.strerror or error})") from None
    except WebSocketException:
        raise DaemonError("closed the connection") from None
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        raise DaemonError("sent a message in an unknown shape") from None


class Link:
    """Used by one thread."""

    def __init__(self, connection: ClientConnection) -> None:
        self._connection = connection
        self._unread: deque[Message] = deque()
        self._asked = 0

    def ask(self, method: str, shape: type[T], **params: object) -> T:
        self._asked += 1
        self._send({"id": self._asked, "method": method, "params": params})
        deadline = time.monotonic() + PATIENCE
        while (left := deadline - time.monotonic()) > 0 and (message := self._receive(left)):
            if message.method:
                self._unread.append(message)
            elif message.id == self._asked:
                if message.error:
                    raise Declined(f"refused {method}: {safe(message.error.message, 200)}")
                return shaped(message.result, shape, f"its answer to {method}")
        raise DaemonError("does not answer")

    def tell(self, method: str) -> None:
        self._send({"method": method})

    def reply(self, request: int | str, result: dict[str, Any]) -> None:
        self._send({"id": request, "result": result})

    def next(self, seconds: float) -> Message | None:
        """The next notification or request, if one comes in time."""
        return self._unread.popleft() if self._unread else self._receive(seconds)

    def _send(self, message: dict[str, Any]) -> None:
        with _failures():
            self._connection.send(msgspec.json.encode(message), text=True)

    def _receive(self, seconds: float) -> Message | None:
        with _failures():
            try:
                return msgspec.json.decode(self._connection.recv(max(0, seconds), decode=False), type=Message)
            except TimeoutError:
                return None


@contextmanager
def connected(home: str) -> Iterator[Link]:
    """`home` must be a watched folder."""
    with ExitStack() as stack:
        with _failures():
            # Codex makes it a link to a short path, since the path of a socket has a limit.
            path = os.path.realpath(f"{home}/{SOCKET}")
            if not os.path.exists(path):
                raise DaemonError(f"has no socket at {safe(home)}/{SOCKET}")
            if os.stat(path).st_uid != os.geteuid():
                raise DaemonError("is another user's")
            plug = stack.enter_context(socket.socket(socket.AF_UNIX))
            plug.settimeout(PATIENCE)
            plug.connect(path)
            plug.settimeout(None)
            opening = unix_connect(
                sock=plug, compression=None, open_timeout=PATIENCE, close_timeout=0.2, ping_interval=None,
                max_size=_LONGEST_MESSAGE,
            )  # fmt: skip
            link = Link(stack.enter_context(opening))
        greeting = link.ask("initialize", _Greeting, clientInfo=_CLIENT, capabilities=_CAPABILITIES)
        if os.path.realpath(greeting.codex_home) != os.path.realpath(home):
            raise DaemonError(f"serves another folder, {safe(greeting.codex_home)}")
        link.tell("initialized")
        yield link
