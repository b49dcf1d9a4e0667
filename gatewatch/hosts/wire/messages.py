"""The protocol: a greeting, and then a line of JSON for each message."""

from typing import Any, Literal

from msgspec import Raw, Struct

from gatewatch.hosts.wire.codec import encode

PROTOCOL = 2
"""It goes up when either end could misread the other. A new field with a default, request or query does not need it."""
MARK = b"gatewatch-serve "
"""Starts the greeting, so that it is found behind whatever a login prints."""
MOST_CALL_BYTES = 4 << 20
BEAT = 2.0
PING = 15.0

Verb = Literal["follow", "plan", "authorise", "execute", "ask", "ping"]


class Versions(Struct):
    """The part of the greeting that is the same in every protocol."""

    protocol: int
    version: str


class Greeting(Versions):
    time: float
    monotonic: float
    read_only: bool = False
    problem: str = ""
    """Why it sees no sessions. It can still shut gates."""


class Call(Struct):
    id: int
    verb: Verb
    body: Any = None
    by: float = 0.0
    """By the far clock. An action that arrives later is not carried out."""


class Follow(Struct):
    """Asks for changes from now on. The first holds everything."""

    everything: bool


class Changes(Struct, tag=True):
    """How a snapshot differs from the one that was sent before."""

    whole: bool
    """There was none before."""
    fields: dict[str, Raw] = {}
    sessions: dict[str, dict[str, Raw]] = {}
    """The fields that are new, by the session's id."""
    gone: list[str] = []


class Reply(Struct, tag=True):
    id: int
    body: Raw = Raw(b"null")
    error: str = ""
    usage: bool = False
    """The error lies in the request."""


class Beat(Struct, tag=True):
    time: float
    monotonic: float
    """It tells a step of the far clock from a message that is late."""
    unread: float = 0.0
    """Seconds since its engine last made a snapshot, while it is followed."""


News = Changes | Reply | Beat


def line(message: Struct) -> bytes:
    return encode(message) + b"\n"
