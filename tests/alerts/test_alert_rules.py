"""When an alert is due."""

from contextlib import closing

import pytest

from gatewatch.alerts.bell import Notifier
from gatewatch.alerts.triggers import Triggers
from gatewatch.config import Config
from gatewatch.config.overnight import AlertsConfig
from gatewatch.model.audit import CLOSE, FILE_RESTORED
from gatewatch.model.grants import Grant
from gatewatch.model.snapshot import Notice
from gatewatch.store import alerts, audit, database
from tests.alerts.night import START, after, snapshot, storm


@pytest.fixture
def due(paths):
    notifier = Notifier(paths, Config())
    return lambda seconds, *sessions: [alert.title for alert in notifier.due(snapshot(seconds, *sessions))]


def test_a_short_storm_that_passes_sends_nothing(due):
    assert due(5, storm(streak=9)) == []
    assert due(6, after(storm(streak=9), streak=0, last_pass=START + 6)) == []


@pytest.mark.parametrize(
    ("seconds", "fields"), [(60, {}), (1, {"streak": 10}), (1, {"ending": "done", "state": "idle"})]
)
def test_time_a_streak_or_giving_up_ends_the_hold(due, seconds, fields):
    assert due(0, storm()) == []
    assert due(seconds, storm(**fields)) == ["stop-storm in shop · a"]
    assert due(seconds + 1, storm(**fields)) == []


def test_an_alarm_alerts_once_each_time_that_it_is_raised(paths):
    notifier = Notifier(paths, Config(alerts=AlertsConfig(after=0)))

    def sent(seconds, *notices):
        return [(alert.title, alert.body, alert.level) for alert in notifier.due(snapshot(seconds, notices=notices))]

    text = "guard.sh is missing. Run revoke"
    assert sent(0, Notice(text)) == []
    assert sent(1, Notice(text, "alarm", "first")) == [("Alarm: guard.sh is missing", text, "stuck")]
    assert sent(2, Notice("Said otherwise", "alarm", "first")) == sent(3) == []
    assert len(sent(4, Notice(text, "alarm", "second"), Notice("A grant cannot be undone", "alarm"))) == 2
    assert sent(2000, Notice(text, "alarm", "second"))[0][0] == "Reminder: Alarm: guard.sh is missing"


def test_an_alarm_is_held_back_like_a_finding():
    ticks = [0.0]
    triggers = Triggers(AlertsConfig(), lambda: ticks[0])
    ripe = []
    for ticks[0] in (0, 59, 60):
        (case,) = triggers.current(snapshot(ticks[0], notices=[Notice("The shim is missing", "alarm")]))
        ripe.append(triggers.ripe(case, START + ticks[0]))
    assert ripe == [False, False, True]


def test_hints_send_nothing(due):
    assert due(999, storm(streak=50, kind="failure-pileup")) == []


def test_an_incident_alerts_once_and_latecomers_are_not_lost(due):
    three = [storm("a", 10), storm("b"), storm("c")]
    (title,) = due(1, *three)
    assert "3 sessions" in title
    assert due(100, *three, storm("d", 10)) == []
    assert due(302, *three, storm("d", 10)) == ["stop-storm in shop · d"]


def test_what_finished_before_the_start_is_left_alone(due):
    old = storm("old", 20, state="ended", ending="cap")
    assert due(10, old, storm("now", 10)) == ["stop-storm in shop · now"]
    assert due(20, old, storm("loaded later", 20, state="ended")) == []
    assert due(30, old, storm("quick", 3, since=START + 30, state="ended")) == ["stop-storm in shop · quick"]


def test_cleared_comes_once_after_a_real_pass(due):
    due(1, storm(streak=10))
    passed = after(storm(streak=10), streak=0, last_pass=START + 2)
    assert due(2, passed) == ["Cleared: review.sh passed in shop · a"]
    assert due(3, passed) == []


@pytest.mark.parametrize(
    "gate",
    [
        pytest.param({}, id="a new prompt, an override, an end-turn or an exit"),
        pytest.param({"streak": 0, "last_bypass": START + 2}, id="a bypass"),
        pytest.param({"streak": 0, "last_pass": START + 1, "last_bypass": START + 2}, id="a pass and then a bypass"),
        pytest.param({"streak": 0, "blocks": 0, "last_pass": START - 5}, id="a snapshot from before the storm"),
    ],
)
def test_nothing_else_clears(due, gate):
    assert due(1, storm(streak=10))
    assert due(2, after(storm(streak=10), **gate)) == []


def test_a_pass_under_a_grant_that_no_log_sees_does_not_clear(paths):
    notifier, removal = Notifier(paths, Config()), Grant("g1", "removal", "b", "Stop review.sh", START, START + 9)
    assert notifier.due(snapshot(1, storm(streak=10)))
    passed = after(storm(streak=10), streak=0, last_pass=START + 2)
    assert notifier.due(snapshot(2, passed, grants=[removal])) == []
    assert notifier.due(snapshot(10, passed)) == []
    assert notifier.due(snapshot(11, after(passed, last_pass=START + 11)))[0].cleared


def test_reminders_are_bounded_and_sleep_makes_one(due):
    due(1, storm(streak=10))
    assert due(1700, storm(streak=10)) == []
    assert due(8 * 3600, storm(streak=10)) == ["Reminder: stop-storm in shop · a"]
    assert due(8 * 3600 + 1, storm(streak=10)) == []
    assert sum(len(due(hour * 3600, storm(streak=10))) for hour in range(9, 20)) == 4


def test_a_clock_that_steps_back_repeats_nothing_and_loses_no_reminder(due):
    assert due(1, storm(streak=10))
    assert due(-86400, storm(streak=10)) == []
    assert due(-86400 + 1800, storm(streak=10)) == ["Reminder: stop-storm in shop · a"]


def test_the_hold_ends_although_the_clock_stepped_back():
    ticks = [0.0]
    triggers = Triggers(AlertsConfig(), lambda: ticks[0])
    (case,) = triggers.current(snapshot(-3600, storm()))
    assert not triggers.ripe(case, START - 3600)
    ticks[0] = 60
    assert triggers.ripe(case, START - 3540)


def test_a_snooze_puts_the_alert_off(due, paths):
    with closing(database.connect(paths.database)) as db:
        alerts.snooze(db, "a", START + 100)
    assert due(70, storm()) == []
    assert due(101, storm()) == ["stop-storm in shop · a"]


def test_an_alert_is_masked_and_plain(paths):
    session = storm(streak=10)
    session.gates[0].message = "key sk-ant-api03-abcdefghijklmnopqrstuvwx \x1b]0;x\x07"
    (alert,) = Notifier(paths, Config()).due(snapshot(1, session))
    assert "abcdefgh" not in alert.body
    assert "\x1b" not in alert.body
    assert "Gate: Stop review.sh, streak 10" in alert.body
    assert "Fix: gatewatch bypass a" in alert.body


def test_a_pass_while_a_hook_was_out_of_its_file_does_not_clear_even_if_seen_later(paths):
    notifier = Notifier(paths, Config())
    assert notifier.due(snapshot(1, storm(streak=10)))
    db = database.connect(paths.database)
    row = {"target": "Stop review.sh", "grant": "g1", "session": "b"}
    audit.record(db, "bypass", result="applied", time=START + 2, **row)
    audit.record(db, CLOSE, result="expired", detail=FILE_RESTORED, time=START + 9, **row)
    db.close()
    before_the_reload = after(storm(streak=10), streak=0, last_pass=START + 10)
    assert notifier.due(snapshot(60, before_the_reload)) == []
    assert notifier.due(snapshot(61, after(before_the_reload, last_pass=START + 61)))[0].cleared
