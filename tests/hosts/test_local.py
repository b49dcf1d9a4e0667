"""Tickets, and that all that a host takes and gives is data."""

from contextlib import closing

import pytest

from gatewatch.config.load import parse_config
from gatewatch.control.requests import Attempt, Install, Snooze
from gatewatch.errors import GatewatchError
from gatewatch.hosts import queries
from gatewatch.hosts.local import open_host
from gatewatch.model.history import Filter
from tests.support.history import install
from tests.support.wire import Wire, kinds_of

CONFIG = parse_config('[[supervisor]]\nname = "warden"\nmatch = "warden.sh"\nprobe = "pidfile:/none"')


@pytest.fixture
def host(paths):
    install(paths, "2.1.358/ladder", "2.1.358/lockout")
    with closing(open_host(paths, CONFIG)) as host:
        host.ask(queries.Look(everything=True))
        yield host


def test_a_ticket_carries_out_its_own_plan_once(host, paths):
    settings = paths.claude_dirs[0] / "settings.json"
    installing, snoozing = host.plan(Install()), host.plan(Snooze(host.snapshot.sessions[0].id, 60))
    assert "snoozed" in host.execute(snoozing.ticket).message and not settings.exists()
    for ticket in (snoozing.ticket, "made up"):
        with pytest.raises(GatewatchError, match="ask again"):
            host.execute(ticket)
    host.execute(installing.ticket)
    assert settings.exists()


def test_a_read_only_host_executes_nothing(paths):
    with closing(Wire(open_host(paths, CONFIG, read_only=True))) as host:
        for act in (lambda: host.authorise(Attempt("install")), lambda: host.execute(host.plan(Install()).ticket)):
            with pytest.raises(GatewatchError, match="--read-only"):
                act()
    assert not paths.claude_dirs[0].exists()


def test_every_answer_is_the_same_beyond_a_wire(host, paths):
    wire, session, everything = Wire(host), host.snapshot.sessions[0].id, Filter()
    host.execute(host.plan(Snooze(session, 60)).ticket)
    (cost, *_), (refusal,) = host.ask(queries.Costs(everything, True)), host.ask(queries.Refusals(everything, 1))
    asked = [
        queries.NewAlerts(), queries.Moments(session), queries.Checks(str(paths.home)), queries.PolicyWarnings(),
        queries.SupervisorLogs("warden", 9), queries.NightReport(1), queries.AuditTrail(), queries.GrantResults(["g"]),
        queries.SessionNight(session, host.ask(queries.NightReport(1))), queries.StoreNotices(True),
        queries.FacetValues("tool"), queries.LatestSessions(9), queries.Refusals(everything, 9),
        queries.RefusalPlaces(everything, None), queries.RefusalsAt(host.ask(queries.RefusalPlaces(everything, 2))),
        queries.RefusalsOverTime(everything, 9, refusal.time), queries.Episodes(everything, None),
        queries.EpisodeTries(refusal.episode, 9), queries.Costs(everything, False), queries.CostGrade(cost, everything),
        queries.Recipes(str(paths.home)), queries.StopTest(session), queries.LatestGrants(9), queries.HistoryExtent(),
        queries.TimedPlaces(everything, None), queries.Gather(queries.Refusals(everything, 9)),
        queries.Wrappings([], "/"), queries.AtHost(None, queries.Checks(str(paths.home))),
    ]  # fmt: skip
    for query in asked[:-1]:
        assert wire.ask(query) == host.ask(query), query
    assert host.ask(asked[-1]) == host.ask(asked[-1].query)
    assert wire.ask(queries.Look(True)) == host.snapshot
    assert wire.ask(queries.StatusJson(True))[1] == host.ask(queries.StatusJson(True))[1]
    assert {*map(type, asked), queries.Look, queries.StatusJson} == set(kinds_of(queries.Query))
