"""Hosts whose clocks differ. This end's clock is the one that is moved, so that the far end is wholly real."""

import re
import time

import pytest

from gatewatch.control.requests import Bypass
from gatewatch.hosts import queries
from gatewatch.hosts.wire import clocks
from gatewatch.model.history import Filter
from tests.support.links import following
from tests.support.rig import wait_for
from tests.support.wire_types import wire_types

HOUR = 3600
NOT_TIMES = {
    "attempts", "cpu", "max_seconds", "mean_seconds", "seconds", "seconds_lost", "timeout",
}  # fmt: skip
OF_THE_PROTOCOL = {"Greeting", "Beat", "Call"}
MOVED_BY_HAND = {"LatestSessions.(answer)"}


def test_every_float_that_crosses_is_known_to_be_a_time_or_not():
    structs = {name: fields for name, fields in wire_types().items() if name not in OF_THE_PROTOCOL}
    types = {f"{name}.{key}": spelt.partition(" = ")[0] for name in structs for key, spelt in structs[name].items()}
    named = {field: field.partition(".")[2] for field in types}
    floats = {field for field, spelt in types.items() if re.search(r"\bfloat\b", spelt)}
    times = {field for field in types if clocks.is_time(named[field])}
    unknown = {field for field in floats - times - MOVED_BY_HAND if named[field] not in NOT_TIMES}
    assert not unknown, "name each in wire/clocks.py if it is an epoch time, and in NOT_TIMES if it is not"
    movable = ("float", "float | none", "{str: float}")
    assert {field for field in times if types[field] not in movable} == {"Session.activity", "Subagent.activity"}
    assert not any(map(clocks.is_time, NOT_TIMES))


def test_late_messages_move_nothing_and_a_step_counts_at_once():
    clock = clocks.FarClock()

    def hear(ahead, late=0.0):
        return clock.hear(time.time() + ahead - late, time.monotonic() + 777 - late), round(clock.ahead / HOUR)

    assert [hear(3 * HOUR), hear(3 * HOUR, late=40), hear(3 * HOUR)] == [(True, 3), (False, 3), (False, 3)]
    assert [hear(-2 * HOUR, late=40), hear(5 * HOUR), hear(0)] == [(True, -2), (True, 5), (True, 0)]


@pytest.mark.slow(but_one_in=2)
@pytest.mark.parametrize("hours", [5, -5])
def test_ages_filters_and_expiries_are_right_before_and_after_a_step(machines, monkeypatch, hours):
    real, behind, far = time.time, hours * HOUR, machines(listed=False)
    monkeypatch.setattr(time, "time", lambda: real() - behind)
    (shop := far.shop(start=real() - 1200)).locked_out()

    def is_at(seen, far_time):
        return seen == pytest.approx(far_time - behind, abs=60)

    def refusals(**limits):
        return host.ask(queries.Refusals(Filter(**{name: time.time() + at for name, at in limits.items()}), 9))

    def check():
        (session,), (grant,), then = host.snapshot.sessions, host.snapshot.grants, shop.chat.now
        assert is_at(session.last_activity, then) and is_at(session.gates[0].last_block, then)
        assert is_at(max(session.activity) * 60 + 30, then) and session.gates[0].last_pass == 0
        assert is_at(grant.expires, granted + 900) and is_at(host.state.clock_ahead, 2 * behind)
        assert [len(refusals(since=-1800)), len(refusals(since=-600)), len(refusals(until=-1800))] == [3, 0, 0]
        assert is_at(refusals()[0].time, then) and is_at(host.ask(queries.LatestSessions(1))[0][2], then)
        assert is_at(host.ask(queries.AuditTrail(time.time() - 600))[-1].time, granted)

    with following(far) as host:
        assert wait_for(lambda: host.snapshot.sessions and host.snapshot.sessions[0].stuck)
        (session,), granted = host.snapshot.sessions, real()
        host.execute(host.plan(Bypass([(session.id, session.gates[0].key)], 900)).ticket)
        try:
            assert wait_for(lambda: host.snapshot.grants)
            check()
            behind = -hours * HOUR / 2
            assert wait_for(lambda: is_at(host.snapshot.sessions[0].last_activity, shop.chat.now))
            check()
        finally:
            far.gatewatch("revoke", "--all", "--yes")
