"""What `serve` answers to a call, and what it refuses."""

import time
from typing import Any

from msgspec import Raw

from gatewatch import __version__
from gatewatch.control.requests import Attempt, ByPolicy, OnHost, Request
from gatewatch.errors import GatewatchError, UsageError
from gatewatch.hosts import queries
from gatewatch.hosts.host import Host
from gatewatch.hosts.wire.changes import Sent
from gatewatch.hosts.wire.codec import any_kind_of, convert_whole, encode, too_large
from gatewatch.hosts.wire.messages import Call, Reply, line
from gatewatch.system.files import explain
from gatewatch.text import encodable

NOT_ANSWERED = (queries.StatusJson, queries.NewAlerts, queries.AtHost, queries.Gather)
"""The caller's end answers these itself, from the others."""
_CONVERSATION = ("prompt", "prose")


class Replies:
    def __init__(self, host: Host, read_only: bool) -> None:
        self._host, self._read_only, self._looked = host, read_only, Sent()

    def to(self, call: Call, followed: bool) -> bytes:
        """The line to send."""
        try:
            body = self._ask(call, followed) if call.verb == "ask" else self._act(call)
            if too_large(reply := line(Reply(call.id, Raw(encode(body))))):
                raise GatewatchError("the answer is too large to send; ask for less, as with --since or --limit")
            return reply
        except Exception as error:
            cause = explain(error) if isinstance(error, GatewatchError | OSError) else repr(error)
            return refusal(call, cause or "it failed", usage=isinstance(error, UsageError))

    def _act(self, call: Call) -> object:
        if self._read_only:  # Even a plan may run a probe, or show a file that the caller names.
            raise GatewatchError("it is served with --read-only, so every action is refused; act on that host itself")
        if call.verb == "plan":
            if isinstance(request := _body(call, any_kind_of(Request)), ByPolicy | OnHost):
                raise GatewatchError("a policy acts only on its own host, and no host passes a request on")
            return self._host.plan(request)
        if call.verb == "authorise":
            self._host.authorise(_body(call, Attempt))
            return None
        if time.time() > call.by:
            raise GatewatchError("the order arrived too late, so nothing was done; ask again")
        return self._host.execute(_body(call, str))

    def _ask(self, call: Call, followed: bool) -> object:
        query = _body(call, any_kind_of(queries.Query))
        if isinstance(query, queries.Look) and not followed:
            return self._looked.changes(self._host.ask(query))
        if isinstance(query, (queries.Look, *NOT_ANSWERED)):
            raise GatewatchError(f"{type(query).__name__} is not answered over a link")
        if isinstance(query, queries.Moments):
            return [moment for moment in self._host.ask(query) if moment.kind not in _CONVERSATION]
        return self._host.ask(query)


def refusal(call: Call, cause: str, usage: bool = False) -> bytes:
    return line(Reply(call.id, error=encodable(cause), usage=usage))


def _body(call: Call, kind: Any) -> Any:
    try:
        return convert_whole(call.body, kind)
    except ValueError as error:
        problem = f"its gatewatch {__version__} does not know this call ({error})"
        raise GatewatchError(f"{problem}; install the same version at both ends") from None
