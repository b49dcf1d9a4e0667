"""The history of several hosts as one, over the real `gatewatch serve`."""

import time
from contextlib import closing, contextmanager
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from gatewatch.control.requests import Snooze
from gatewatch.errors import GatewatchError
from gatewatch.hosts import queries
from gatewatch.hosts.fleet import paging
from gatewatch.hosts.inquiry import Inquiry
from gatewatch.hosts.wire.messages import MOST_CALL_BYTES
from gatewatch.model.history import Filter, Place
from gatewatch.store import audit, database
from tests.support.histories import Brake, refused, tamper, through
from tests.support.machines import add_to_config, host_block, open_fleet
from tests.support.rig import wait_for

ALL = Filter()


@contextmanager
def looked_at(paths):
    with closing(open_fleet(paths)) as fleet:
        fleet.ask(queries.Look(True))
        yield fleet


def record(paths, *rows):
    with closing(database.connect(paths.database)) as db, db:
        for row in rows:
            audit.record(db, **{"action": "note", "result": "applied"} | row)


@pytest.fixture
def fleet(paths, machines):
    """The refusals take turns between here and `build`."""
    refused(paths, (50, "touch a", "No"), (30, "touch c", "No"), (29, "touch c", "No"), (10, "touch e", "Here only"))
    refused(machines().paths, (90, "touch z", "No"), (40, "touch b", "No"), (20, "touch d", "There only"))
    with looked_at(paths) as fleet:
        yield fleet


def targets(rows):
    return "".join(row.input[-1] for row in rows)


def test_listings_are_in_one_order_whatever_the_size_of_a_page(fleet, monkeypatch):
    for size in (200, 2, 1):
        monkeypatch.setattr(paging, "PAGES", dict.fromkeys(paging.PAGES, size))
        assert targets(fleet.ask(queries.Refusals(ALL, 99))) == "edccbaz"
        assert targets(fleet.ask(queries.Refusals(ALL, 3, offset=2))) == "ccb"
        assert targets(fleet.ask(queries.RefusalsAt(fleet.ask(queries.RefusalPlaces(ALL, None))))) == "zabccde"
        assert targets(fleet.ask(queries.RefusalsAt(fleet.ask(queries.RefusalPlaces(ALL, 2))))) == "de"
        episodes = fleet.ask(queries.Episodes(ALL, 4))
        assert [(each.episode.target[-1], each.host) for each in episodes] == [
            ("e", None), ("d", "build"), ("c", None), ("b", "build"),
        ]  # fmt: skip
        assert len(fleet.ask(queries.Costs(ALL, False))) == 3
    assert targets(fleet.ask(queries.EpisodeTries(episodes[1].episode.id, 9, "build"))[1]) == "d"
    assert [row[0] for row in fleet.ask(queries.LatestSessions(1))] == [episodes[0].episode.session]
    assert fleet.ask(queries.FacetValues("tool")) == ["Bash"]
    assert targets(Inquiry(fleet, "build").ask(queries.Refusals(ALL, 99))) == "dbz"


def test_one_gate_and_one_message_are_summed(fleet):
    (gate,) = fleet.ask(queries.Costs(ALL, True))
    assert (gate.refusals, gate.sessions, gate.episodes, gate.hosts) == (7, 2, 6, (None, "build"))
    (message,) = fleet.ask(queries.Costs(ALL, False, limit=1))
    assert (message.wording, message.refusals, message.attempts, message.most_attempts) == ("No", 5, 5 / 4, 2)
    assert fleet.ask(queries.CostGrade(message, ALL)).score == 0


def test_the_histogram_has_common_bars(fleet):
    whole = fleet.ask(queries.RefusalsOverTime(ALL, 3, time.time()))
    assert (whole.bars, whole.total) == ((1, 2, 4), 7)
    now = time.time()
    assert fleet.ask(queries.RefusalsOverTime(Filter(now - 45 * 60), 3, now)).bars[2] == 1
    assert fleet.ask(queries.RefusalsOverTime(Filter(now - 45 * 60), 3, now)).total == 5


def test_order_limits_and_bars_go_by_this_clock(request, monkeypatch):
    an_hour_behind = SimpleNamespace(time=lambda: time.time() - 3600, monotonic=time.monotonic)
    monkeypatch.setattr("gatewatch.hosts.wire.clocks.time", an_hour_behind)
    fleet = request.getfixturevalue("fleet")
    assert targets(fleet.ask(queries.Refusals(ALL, 5))) == "eccad"
    assert targets(fleet.ask(queries.RefusalsAt(fleet.ask(queries.RefusalPlaces(ALL, 5))))) == "dacce"
    assert targets(fleet.ask(queries.Refusals(Filter(until=time.time() - 90 * 60), 9))) == "bz"
    assert fleet.ask(queries.RefusalsOverTime(ALL, 3, time.time())).bars == (1, 2, 4)


def test_audit_rows_are_merged_by_time_and_equal_ids_are_not_taken_for_copies(paths, machines):
    far, now = machines(), time.time()
    record(paths, {"time": now - 40, "target": "a"}, {"time": now - 20, "target": "c"})
    record(far.paths, {"time": now - 30, "target": "b"}, {"time": now - 10, "target": "d"})
    with looked_at(paths) as fleet:
        assert [row.target for row in fleet.ask(queries.AuditTrail())] == ["d", "c", "b", "a"]
        page = fleet.ask(queries.AuditTrail(limit=2, offset=1))
        assert [(row.target, row.host) for row in page] == [("c", None), ("b", "build")]
        assert [row.target for row in Inquiry(fleet, "local").ask(queries.AuditTrail(limit=2))] == ["c", "a"]


@pytest.mark.slow
def test_a_machine_that_is_listed_twice_counts_once(paths, machines):
    far = machines()
    add_to_config(paths, host_block("again", far.command))
    chat = refused(far.paths, (20, "touch a", "No"), (10, "touch b", "No"))
    record(far.paths, {"session": chat.id}, {"session": chat.id})
    far.gatewatch("status")
    with looked_at(paths) as fleet:
        assert [row.host for row in fleet.ask(queries.Refusals(ALL, 9))] == ["build", "build"]
        assert [row.host for row in fleet.ask(queries.AuditTrail())] == ["build", "build"]
        assert [cost.refusals for cost in fleet.ask(queries.Costs(ALL, True))] == [2]
        assert fleet.ask(queries.RefusalsOverTime(ALL, 9, time.time())).total == 2
        assert len(fleet.ask(queries.LatestSessions(9))) == 1
        night = fleet.ask(queries.NightReport(1))
        assert (len(night.sessions), len(night.interventions), [gate.refusals for gate in night.gates]) == (1, 2, [2])


def test_a_shared_session_counts_under_the_host_that_speaks_for_it(paths, machines):
    far = machines()
    shared = refused(paths, (20, "touch a", "No"))
    far.paths.claude_dirs[0].symlink_to(paths.claude_dirs[0])
    with looked_at(paths) as fleet:
        assert [row.host for row in fleet.ask(queries.Refusals(ALL, 9))] == [None]
        fleet.snapshot = replace(fleet.snapshot, sessions=[replace(fleet.snapshot.session(shared.id), host="build")])
        assert [row.host for row in fleet.ask(queries.Refusals(ALL, 9))] == ["build"]
        assert Inquiry(fleet, "local").ask(queries.Refusals(ALL, 9)) == []
        night = fleet.ask(queries.NightReport(1))
        assert [row.host for row in (*night.sessions, *night.gates)] == ["build", "build"]
        far.cut()
        assert wait_for(lambda: fleet._members.far["build"].state.down)
        inquiry = Inquiry(fleet)
        assert [row.host for row in inquiry.ask(queries.Refusals(ALL, 9))] == [None]
        assert [gap.host for gap in inquiry.gaps] == ["build"]


def test_a_host_is_sent_nothing_of_another(paths, machines, scratch):
    far, heard = machines(listed=False), scratch / "heard"
    add_to_config(paths, through(far, "tee", heard))
    calls = (9, "cat payroll", "No"), (8, "cat payroll", "No"), (7, "ls", "Zebra crossing"), (6, "ls", "Zebra crossing")
    here, there = refused(paths, *calls, project="/srv/hidden"), refused(far.paths, (30, "touch b", "No"))
    record(paths, {"session": there.id, "target": "quagga"}, {"action": "bypass", "grant": "okapi123"})
    record(far.paths, {"action": "bypass", "grant": "far12345"})
    with looked_at(paths) as fleet:
        for cost in (*fleet.ask(queries.Costs(ALL, False)), *fleet.ask(queries.Costs(ALL, True))):
            assert fleet.ask(queries.CostGrade(cost, ALL))
            assert fleet.ask(queries.Refusals(ALL.having("wording", cost.wording), 9))
        both = ALL.having("session", here.id, there.id).having("project", *fleet.ask(queries.FacetValues("project")))
        rows = fleet.ask(queries.Refusals(both, 9))
        assert len(rows) == 5 and fleet.ask(queries.EpisodeTries(rows[0].episode, 9))[1]
        assert fleet.ask(queries.AuditTrail(session=here.id)) == []
        results = fleet.ask(queries.GrantResults(["okapi123", "far12345", "unknown"]))
        assert [(row.grant, row.host) for row in results] == [("okapi123", None), ("far12345", "build")]
        fleet.execute(fleet.plan(Snooze(here.id, 60)).ticket)
        timeline = fleet.ask(queries.SessionNight(there.id, fleet.ask(queries.NightReport(1))))
        assert {"prompt", "blocked", "note"} <= {entry.kind for entry in timeline}
    sent = heard.read_text()
    assert there.id in sent
    assert not [word for word in (here.id, "payroll", "Zebra", "hidden", "quagga", "okapi") if word in sent]


def test_a_slow_host_is_named_asked_once_and_its_late_answer_serves_the_next_time(fleet):
    fleet.ask(queries.Refusals(ALL, 9))
    tamper(fleet, "build", queries.Refusals, brake := Brake())

    def load(topic="newest"):
        inquiry = Inquiry(fleet, patience=0.05)
        return targets(inquiry.ask(queries.Refusals(ALL, 9), topic)), inquiry

    for _ in range(3):
        rows, inquiry = load()
        assert (rows, inquiry.awaited, [gap.host for gap in inquiry.gaps]) == ("ecca", True, ["build"])
    assert wait_for(lambda: brake.reached) and brake.reached == 1
    brake.release()
    assert wait_for(lambda: load()[0] == "edccbaz")
    assert "old" in load()[1].gaps[0].why
    assert load("another question")[0] == "ecca"
    brake.release(9)


def test_senseless_answers_leave_their_host_out(fleet, monkeypatch):
    monkeypatch.setitem(paging.PAGES, queries.Episodes, 1)
    (first, *_), now = Inquiry(fleet, "build").ask(queries.Episodes(ALL, None)), time.time()
    faults = [
        (queries.Costs(ALL, True), queries.Costs, lambda costs: [replace(costs[0], episodes=0)]),
        (queries.RefusalsOverTime(Filter(1), 9, now), queries.RefusalsOverTime, lambda it: replace(it, bars=(1, -1))),
        (queries.RefusalPlaces(ALL, None), queries.TimedPlaces, lambda _: [Place(1, "9" * 5000)]),
        (queries.Episodes(ALL, None), queries.Episodes, lambda _: [first]),
    ]
    for query, kind, change in faults:
        tamper(fleet, "build", kind, change)
        inquiry = Inquiry(fleet)
        assert inquiry.ask(query) == Inquiry(fleet, "local").ask(query)
        assert [(gap.host, "makes no sense" in gap.why) for gap in inquiry.gaps] == [("build", True)]
        with pytest.raises(GatewatchError, match="build: "):
            fleet.ask(query)


def test_a_question_that_is_too_long_is_not_sent_and_the_link_lives(fleet):
    inquiry = Inquiry(fleet)
    inquiry.ask(queries.Refusals(Filter(words="x" * MOST_CALL_BYTES), 9))
    assert "too large" in inquiry.gaps[0].why
    assert len(fleet.ask(queries.Refusals(ALL, 9))) == 7
