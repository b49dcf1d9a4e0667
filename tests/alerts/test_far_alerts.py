"""Alerts about far hosts and their sessions."""

import time
from contextlib import closing

import pytest
from msgspec.structs import replace

from gatewatch.alerts.bell import Notifier
from gatewatch.alerts.delivery import Alerter
from gatewatch.alerts.set_aside import SetAside
from gatewatch.config import Config
from gatewatch.config.overnight import AlertsConfig
from gatewatch.hosts.fleet.merge import Merger
from gatewatch.model.audit import CLOSE, FILE_RESTORED
from gatewatch.model.grants import Grant
from gatewatch.model.snapshot import Notice, Snapshot
from gatewatch.model.supervisors import Supervisor
from gatewatch.store import alerts, audit, database
from gatewatch.store.shared_state import SharedState
from tests.alerts.night import START, after, storm
from tests.support.fleets import CONNECTING, DOWN, UP, seen
from tests.support.machines import followed
from tests.support.rig import wait_for


@pytest.fixture
def watcher(paths):
    """Starts one. They share a database, so the second is a restart. It gives the text of each new alert."""

    def start(**config):
        said, merger = [], Merger()

        def log(event, text, **_):
            said.append(text)

        alerter = Alerter(AlertsConfig(**config), [], SharedState(paths, log), log)

        def due(seconds, *hosts):
            said.clear()
            alerter.observe(merger.merged(hosts, START + seconds))
            return list(said)

        return due

    return start


def titles(texts):
    return [text.partition(". ")[0] for text in texts]


def stuck(name="a"):
    return replace(storm(name, 10), started=START - 99.123)


def passed(name="a", at=2, **gate):
    return after(stuck(name), streak=0, last_pass=START + at, **gate)


def test_an_alert_and_its_clearing_name_the_host(watcher):
    due = watcher()
    (text,) = due(1, seen("box", stuck()))
    assert text.startswith("stop-storm in shop · a on box. ")
    assert "Fix: gatewatch bypass a --host box" in text
    assert titles(due(2, seen("box", passed()))) == ["Cleared: review.sh passed in shop · a on box"]


def test_an_alert_from_a_read_only_host_says_where_to_act(watcher):
    (text,) = watcher()(1, seen("box", stuck(), link=UP | {"read_only": True}))
    assert "act on that host itself" in text
    assert "Fix:" not in text


def test_the_bell_rings_for_far_sessions_and_hosts(paths):
    notifier = Notifier(paths, Config(alerts=AlertsConfig(after=0)))
    rung = notifier.due(Merger().merged([seen("box", stuck()), seen("ci", link=DOWN)], START))
    assert [(it.title, it.hosts) for it in rung] == [
        ("Host ci is down", ("ci",)),
        ("stop-storm in shop · a on box", ("box",)),
    ]


def test_a_host_that_is_down_alerts_once_across_restarts_and_is_told_back(watcher):
    due = watcher()
    assert due(0, seen("box", link=CONNECTING)) == due(100, seen("box", link=CONNECTING)) == []
    assert due(101, seen("box", link=DOWN)) == []
    (text,) = due(161, seen("box", link=DOWN))
    assert text.startswith("Host box is down. ")
    assert "the link has closed" in text
    due = watcher()
    for seconds, link in ((200, CONNECTING), (300, CONNECTING), (301, DOWN), (900, DOWN)):
        assert due(seconds, seen("box", link=link)) == []
    assert titles(due(2000, seen("box", link=DOWN))) == ["Reminder: Host box is down"]
    assert due(2001, seen("box")) == []
    assert titles(due(2061, seen("box"))) == ["Host box is back"]
    assert due(9000, seen("box")) == []


def test_a_short_loss_says_nothing_even_after_a_long_sleep(watcher):
    due = watcher()
    for seconds, link in ((0, UP), (30_000, DOWN), (30_002, UP), (30_100, UP), (30_200, DOWN), (30_202, UP)):
        assert due(seconds, seen("box", link=link)) == []


@pytest.mark.slow(but_one_in=4)
@pytest.mark.parametrize(("hold", "down", "up"), [(60, 20, 20), (0, 10, 10), (60, 90, 90), (60, 120, 900)])
def test_a_link_that_flaps_all_night_alerts_without_a_flood(watcher, hold, down, up):
    due, told = watcher(after=hold, remind=0), []
    for seconds in range(0, 4 * 3600, 10):
        told += titles(due(seconds, seen("box", link=DOWN if seconds % (down + up) < down else UP)))
    assert told[0] == "Host box is down"
    assert "down" in told[-1]
    assert len(told) <= 7
    assert titles(due(20_000, seen("box")) + due(24_000, seen("box"))) == ["Host box is back"]


def test_fifty_hosts_lost_together_share_one_alert_and_one_return(watcher):
    due, told = watcher(), []
    for seconds in range(0, 900, 5):
        hosts = [seen(f"h{n}", link=DOWN if n / 5 <= seconds < 400 + n else UP) for n in range(50)]
        told += due(seconds, *hosts)
    assert titles(told) == ["50 hosts are down", "50 hosts are back"]
    assert all("h49" in text for text in told)


def test_a_host_that_is_lost_soon_after_another_waits_and_is_not_forgotten(watcher):
    due, both = watcher(after=0), (seen("x", link=DOWN), seen("y", link=DOWN))
    assert titles(due(0, both[0], seen("y"))) == ["Host x is down"]
    assert due(5, *both) == []
    assert titles(due(300, *both)) == ["Host y is down"]


def test_what_is_stale_raises_nothing_and_reminds_of_nothing(watcher):
    due = watcher(after=0)
    trouble = {"supervisors": [Supervisor("guard", "down", START)], "notices": [Notice("No shim", "alarm")]}
    assert titles(due(1, seen("box", stuck(), link=DOWN, **trouble))) == ["Host box is down"]
    assert len(due(400, seen("box", stuck(), **trouble))) == 4
    assert titles(due(9000, seen("box", stuck(), link=DOWN, **trouble))) == ["Host box is down"]


def test_a_stale_session_clears_nothing(watcher):
    due = watcher()
    assert due(1, seen("box", stuck()))
    assert due(2, seen("box", passed(), link=DOWN)) == []
    assert titles(due(3, seen("box", passed()))) == ["Cleared: review.sh passed in shop · a on box"]


def test_after_a_restart_a_clearing_waits_for_a_host_that_connects_and_claims_nothing_of_one_that_is_down(watcher):
    assert "2 sessions on 2 hosts" in watcher()(1, seen(None, stuck()), seen("box", stuck("b")))[0]
    due = watcher()
    assert due(3, seen(None, passed()), seen("box", link=CONNECTING)) == []
    (text,) = due(4, seen(None, passed()), seen("box", link=DOWN))
    assert text.startswith("Cleared: review.sh passed in shop · a. ")
    assert "Nothing is known of 1 other session" in text
    assert due(5, seen(None, passed()), seen("box", stuck("b"))) == []


def test_a_shared_session_alerts_once_and_only_its_own_host_clears_it(watcher):
    due, outside = watcher(), replace(stuck(), container="box")
    assert due(1, seen(None, outside), seen("box", stuck()))
    assert due(2, seen(None, outside), seen("box", stuck(), link=DOWN)) == []
    assert due(3, seen(None, replace(passed(), container="box")), seen("box", stuck(), link=DOWN)) == []
    assert due(4, seen(None, replace(passed(), container="box")), seen("box", passed()))[0].startswith("Cleared")


def test_a_new_measure_of_a_far_clock_repeats_nothing_and_fakes_no_pass(watcher):
    due, daemons = watcher(after=0), [Supervisor("guard", "down", START)]
    session = stuck()
    session.gates[0].last_pass = START - 50
    assert len(due(1, seen("box", session, ahead=300.017, supervisors=daemons))) == 2
    assert due(400, seen("box", session, ahead=300.242, supervisors=daemons)) == []
    assert due(401, seen("box", after(session, streak=0), ahead=299.9)) == []
    assert due(402, seen("box", passed(), ahead=299.9))[0].startswith("Cleared")


def test_supervisors_of_one_name_alert_each(watcher):
    hosts = [seen(host, supervisors=[Supervisor("guard", "down", START)]) for host in (None, "x", "y")]
    assert [text.partition("guard")[0] for text in watcher(after=0)(1, *hosts)] == ["", "x: ", "y: "]


def test_a_far_snooze_is_its_own_hosts(watcher, paths):
    due = watcher()
    with closing(database.connect(paths.database)) as db:
        alerts.snooze(db, "a", START + 9999)
    assert due(1, seen("box", stuck(), snoozed={"a": START + 100})) == []
    assert due(101, seen("box", stuck(), snoozed={"a": START + 100}))


def test_a_pass_under_a_far_grant_clears_nothing(watcher):
    due, removal = watcher(), Grant("g1", "removal", "b", "Stop review.sh", START, START + 9)
    assert due(1, seen("box", stuck()))
    assert due(2, seen("box", passed(), grants=[removal])) == due(10, seen("box", passed())) == []
    assert due(11, seen(None, grants=[removal]), seen("box", passed(at=11)))[0].startswith("Cleared")


def test_a_pass_under_a_grant_that_came_and_went_unseen_clears_nothing(watcher, paths, scratch):
    far = Snapshot(START + 60)
    with closing(database.connect(scratch / "far.db")) as db:
        row = {"target": "Stop review.sh", "grant": "g1", "session": "b"}
        audit.record(db, "bypass", result="applied", time=START + 2, **row)
        audit.record(db, CLOSE, result="expired", detail=FILE_RESTORED, time=START + 9, **row)
        SetAside(paths, db).enrich(far, once=False)
    due = watcher()
    assert due(1, seen("box", stuck(), ahead=500))
    assert due(60, seen("box", passed(at=5), ahead=500, bypass_windows=far.bypass_windows)) == []
    assert due(61, seen("box", passed(at=30, first_open=START + 20, last_open=START + 40), ahead=500)) == []
    assert due(62, seen("box", passed(at=62), ahead=500, bypass_windows=far.bypass_windows))[0].startswith("Cleared")


def test_a_real_host_sends_its_bypass_windows(paths, machines):
    far = machines()
    with closing(database.connect(far.paths.database)) as db:
        row = {"target": "Stop review.sh", "grant": "g1", "session": "b"}
        audit.record(db, "bypass", result="applied", time=time.time() - 60, **row)
        audit.record(db, CLOSE, result="expired", detail=FILE_RESTORED, time=time.time() - 30, **row)
    with followed(paths) as fleet:
        assert wait_for(lambda: fleet.snapshot.bypass_windows, 30)
        (window,) = fleet.snapshot.bypass_windows
    assert (window.host, window.sessions, window.gate) == ("build", ["b"], "Stop review.sh")


def test_what_had_finished_before_a_host_was_added_is_left_alone(watcher):
    due, old = watcher(), storm("old", 20, since=START + 50, state="ended")
    assert due(0, seen(None)) == due(100, seen(None), seen("box", link=CONNECTING)) == []
    assert due(101, seen(None), seen("box", old)) == []
