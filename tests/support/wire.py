"""A host at the far end of a wire: each message, answer and error is encoded as JSON and decoded again."""

from gatewatch.control.requests import Attempt, Outcome, Preview, Request
from gatewatch.errors import GatewatchError
from gatewatch.hosts.queries import AtHost, Gather, Query
from gatewatch.hosts.wire.codec import (
    answer_type,
    any_kind_of,
    convert_whole,
    decode,
    encode,
    kinds_of,
    without_defaults,
)
from gatewatch.model.gathered import Gathered
from gatewatch.model.snapshot import Snapshot

__all__ = ["Wire", "called", "kinds_of", "sent"]


def sent(answer, kind):
    return decode(encode(answer), kind)


def called(body, kind):
    return convert_whole(sent(without_defaults(body), object), kind)


class Wire:
    def __init__(self, host):
        self._host = host
        self.delivered = 0, None
        """How many snapshots have crossed, and the latest."""

    def _call(self, method, message, kind, answer_kind):
        try:
            answer = method(called(message, kind))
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
        return self._call(self._host.plan, request, any_kind_of(Request), Preview)

    def authorise(self, attempt):
        self._call(self._host.authorise, attempt, Attempt, None)

    def execute(self, ticket):
        return self._call(self._host.execute, ticket, str, Outcome)

    def ask(self, query):
        kind = Gathered[answer_type(query.query)] if isinstance(query, Gather) else answer_type(query)
        kind = answer_type(query.query) if isinstance(query, AtHost) else kind
        return self._call(self._host.ask, query, any_kind_of(Query), kind)

    def close(self):
        self._host.close()
