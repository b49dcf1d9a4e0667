"""A host at the far end of a wire: each message, answer and error is encoded as JSON and decoded again."""

import json
from functools import reduce
from operator import or_

import msgspec

from gatewatch.control.requests import Attempt, Outcome, Preview, Request
from gatewatch.errors import GatewatchError
from gatewatch.hosts.queries import AtHost, Gather, Query
from gatewatch.hosts.wire.messages import answer_type
from gatewatch.model.gathered import Gathered
from gatewatch.model.snapshot import Snapshot


def kinds_of(base):
    """The classes below it that have none below them."""
    return [kind for below in base.__subclasses__() for kind in kinds_of(below) or [below]]


_ANY_REQUEST, _ANY_QUERY = (reduce(or_, kinds_of(base)) for base in (Request, Query))


def sent(message, kind):
    """By the standard library's JSON, which can hold the lone surrogates of a file's name."""
    return msgspec.convert(json.loads(json.dumps(msgspec.to_builtins(message, str_keys=True))), kind, str_keys=True)


class Wire:
    def __init__(self, host):
        self._host = host
        self.delivered = 0, None
        """How many snapshots have crossed, and the latest."""

    def _call(self, method, message, kind, answer_kind):
        try:
            answer = method(sent(message, kind))
        except GatewatchError as error:
            raise type(error)(sent(str(error), str)) from None
        return sent(answer, answer_kind)

    def follow(self, stop):
        for snapshot in self._host.follow(stop):
            self.delivered = self.delivered[0] + 1, sent(snapshot, Snapshot)
            yield self.delivered[1]

    def wake(self, everything):
        self._call(self._host.wake, everything, bool, None)

    def plan(self, request):
        return self._call(self._host.plan, request, _ANY_REQUEST, Preview)

    def authorise(self, attempt):
        self._call(self._host.authorise, attempt, Attempt, None)

    def execute(self, ticket):
        return self._call(self._host.execute, ticket, str, Outcome)

    def ask(self, query):
        kind = Gathered[answer_type(query.query)] if isinstance(query, Gather) else answer_type(query)
        kind = answer_type(query.query) if isinstance(query, AtHost) else kind
        return self._call(self._host.ask, query, _ANY_QUERY, kind)

    def close(self):
        self._host.close()
