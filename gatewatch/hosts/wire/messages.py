"""The protocol: a greeting, and then a line of JSON for each message."""

import json
from functools import cache, reduce
from operator import or_
from typing import Any, Literal, get_args

import msgspec
from msgspec import Raw, Struct

from gatewatch.hosts.queries import Query
from gatewatch.text import encodable

PROTOCOL = 1
"""It goes up when either end could misread the other. A new field with a default, request or query does not need it."""
MARK = b"gatewatch-serve "
"""Starts the greeting, so that it is found behind whatever a login prints."""
MOST_BYTES = 32 << 20
"""Of one message."""
BEAT = 2.0
PING = 15.0

Verb = Literal["follow", "plan", "authorise", "execute", "ask", "ping"]


class Greeting(Struct):
    """Its first two fields are the same in every protocol."""

    protocol: int
    version: str
    time: float = 0.0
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
    unread: float = 0.0
    """Seconds since its engine last made a snapshot, while it is followed."""


News = Changes | Reply | Beat


def kinds_of(base: type[Struct]) -> list[type[Struct]]:
    """The classes below it that have none below them."""
    return [kind for below in base.__subclasses__() for kind in kinds_of(below) or [below]]


@cache
def any_kind_of(base: type[Struct]) -> Any:
    return reduce(or_, kinds_of(base))


def answer_type(query: Query[Any]) -> Any:
    return get_args(vars(type(query))["__orig_bases__"][0])[0]


def encode(value: object) -> bytes:
    """By the standard library, since msgspec refuses the lone surrogates that a file's name may hold."""
    text = json.dumps(msgspec.to_builtins(value, str_keys=True), ensure_ascii=False, separators=(",", ":"))
    return encodable(text).encode()


def line(message: Struct) -> bytes:
    return msgspec.json.encode(message) + b"\n"
