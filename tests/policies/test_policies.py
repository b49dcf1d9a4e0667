"""What policies may do, and how often."""

from collections import Counter
from contextlib import closing

import pytest
from msgspec.structs import replace

from gatewatch.config.load import parse_config
from gatewatch.control.plan import Context, Plan
from gatewatch.control.policy_limits import preflight
from gatewatch.control.requests import Bypass, ByPolicy, Outcome
from gatewatch.errors import ConfigError, GatewatchError
from gatewatch.hosts.local import LocalHost
from gatewatch.model.setup import Setup
from gatewatch.model.supervisors import Supervisor
from gatewatch.policies import enforcer
from gatewatch.policies.demands import demands
from gatewatch.store import audit, database
from gatewatch.store.shared_state import SharedState
from gatewatch.system.event_log import Log
from tests.alerts.night import REVIEW, START, snapshot, storm
from tests.support.wire import Wire

END = '[[policy]]\nfinding = "stop-storm"\nstreak = 12\naction = "end-turn"\n'
BYPASS = '[[policy]]\nfinding = "stop-storm"\naction = "bypass"\ngate = "review.sh"\n'
RESTART = '[[policy]]\nfinding = "supervisor-down"\naction = "restart"\n'
WARDEN = '[[supervisor]]\nname = "warden"\nmatch = "warden.sh"\nprobe = "pidfile:/x"\nstart = "true"\n'


class Night:
    """One watcher's enforcer, on a clock that the test moves."""

    def __init__(self, paths, text):
        config, log, self.alerts, self.now = parse_config(text), Log(lambda line: None), [], START
        self.state = SharedState(paths, log)
        self.host = LocalHost(paths, config)
        self.enforcer = enforcer.Enforcer(
            config.policy[0], Wire(self.host), config, self.state, log, self.alerts.append, Counter(), lambda: self.now
        )

    def at(self, seconds, *sessions, **fields):
        self.now, self.enforcer.snapshot = START + seconds, snapshot(seconds, *sessions, **fields)
        self.host.snapshot = self.enforcer.snapshot
        self.enforcer.step()


@pytest.fixture
def acts(monkeypatch):
    """The seconds at which plans were applied. The real planners are held against the real client."""
    applied = []

    def apply(context):
        applied.append(context.snapshot.time - START)
        return Outcome("Done.")

    monkeypatch.setattr("gatewatch.hosts.planning.plan_of", lambda *_: Plan("action", "A plan", [], [], apply))
    return applied


def trail(paths):
    with closing(database.connect(paths.database)) as db:
        return audit.entries(db)[::-1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (BYPASS.replace("stop-storm", "lockout"), "never a PreToolUse gate"),
        (BYPASS.replace("review.sh", " "), "must name its gate"),
        (BYPASS.replace("review", "warden") + WARDEN, "no policy may disable a supervisor"),
        (END.replace("end-turn", "disable"), "no policy may disable a supervisor"),
        (END.replace("end-turn", "note"), "needs its words"),
        (END + 'for = "1m"', "belongs to"),
        (END + END, "both"),
        (RESTART, "no .*supervisor.* to restart"),
    ],
)
def test_a_wrong_policy_is_a_config_error(text, cause):
    with pytest.raises(ConfigError, match=cause):
        parse_config(text)


def test_stream_logs_alone_suit_only_a_policy_that_needs_no_shim(paths, scratch):
    streams = replace(paths.with_folders(lambda _: ()), stream_logs=(scratch,))

    def check(text):
        with closing(database.connect(paths.database)) as db:
            return preflight(Context(streams, parse_config(text), db, snapshot(0)))

    assert check(RESTART + WARDEN) == check(END + "dry_run = true") == []
    with pytest.raises(GatewatchError, match="can work for no session"):
        check(END)


def test_two_watchers_and_a_clock_jump_act_once(paths, acts):
    first, second = Night(paths, END), Night(paths, END)
    first.at(1, storm(streak=11))
    for seconds in (2, 3, -7200, 90000):
        first.at(seconds, storm(streak=12))
        second.at(seconds, storm(streak=13))
    assert acts == [2]
    assert [entry.actor for entry in trail(paths)] == ["policy end-turn on stop-storm at 12"]


def test_a_watcher_keeps_out_while_another_acts(paths, acts):
    first, second = Night(paths, END), Night(paths, END)
    with first.state.turn_at("policy end-turn on stop-storm at 12"):
        second.at(1, storm(streak=12))
    second.at(2, storm(streak=12))
    assert acts == [2]


def test_finished_sessions_are_left_alone(paths, acts):
    Night(paths, END).at(1, storm("a", 20, state="died"), storm("b", 20, state="idle", ending="cap"))
    assert acts == []


def test_the_rate_limit_holds_back_alerts_once_and_lets_go(paths, acts):
    night, sessions = Night(paths, END + "limit = 2"), [storm(name, 12) for name in "abc"]
    for seconds in (1, 2, 3602):
        night.at(seconds, *sessions)
    assert acts == [1, 1, 3602]
    (alert,) = night.alerts
    assert "limit of 2 in 1h" in alert.body


def test_a_dry_run_is_audited_and_does_not_spend_the_real_run(paths, acts):
    dry = Night(paths, END + "dry_run = true")
    dry.at(1, storm(streak=12))
    dry.at(99, storm(streak=12))
    assert [entry.result for entry in trail(paths)] == ["dry run"]
    Night(paths, END).at(100, storm(streak=12))
    assert acts == [100]


def test_restarts_back_off_give_up_and_start_afresh_after_a_steady_spell(paths, acts):
    night = Night(paths, RESTART + WARDEN)
    for seconds in range(120):
        night.at(seconds, supervisors=[Supervisor("warden", "down" if seconds % 5 == 0 else "up", START + seconds)])
    assert acts == [0, 5, 15, 35]
    assert ["gave up on warden after 4 tries" in alert.title for alert in night.alerts] == [True]
    night.at(500, supervisors=[Supervisor("warden", "up", START + 150)])
    night.at(501, supervisors=[Supervisor("warden", "down", START + 501)])
    assert acts[4:] == [501]


@pytest.mark.parametrize(
    ("command", "named"), [("sh ./review.sh -v", 1), ("./security-review.sh", 0), ("./review.shx", 0)]
)
def test_a_gate_is_named_by_whole_words(command, named):
    hook = replace(REVIEW, command=command, resolved=f"/review.sh/{command}")
    assert len(list(demands(parse_config(BYPASS).policy[0], snapshot(1, storm(hook=hook))))) == named


@pytest.mark.parametrize(
    ("hook", "other", "cause"),
    [
        (REVIEW, replace(REVIEW, event="PreToolUse", resolved="bash /shop/review.sh pre"), "also serves PreToolUse"),
        (replace(REVIEW, resolved="./review.sh --via warden.sh"), REVIEW, "supervisor warden"),
        (replace(REVIEW, form="exec"), REVIEW, "other sessions"),
        (REVIEW, REVIEW, "shim"),
    ],
)
def test_an_unsafe_bypass_is_refused_at_run_time(paths, hook, other, cause):
    Night(paths, BYPASS + WARDEN).at(
        1, replace(storm(hook=hook), setup=Setup((hook, other)), config_dir=str(paths.claude_dirs[0]))
    )
    (entry,) = trail(paths)
    assert entry.result == "refused"
    assert cause in entry.detail
    assert not (paths.data_dir / "grants").exists()


def test_a_storm_that_clears_while_another_is_dealt_with_is_left_alone(paths, monkeypatch):
    night, ended = Night(paths, END), []

    def planner(_, asked):
        night.enforcer.snapshot = snapshot(2, storm("a", 12), storm("c", 12))
        ended.append(asked.request.session)
        return Plan("end-turn", "A plan", [], [], lambda _: Outcome("Done."))

    monkeypatch.setattr("gatewatch.hosts.planning.plan_of", planner)
    night.at(1, storm("a", 12), storm("b", 12), storm("c", 12))
    assert ended == ["a", "c"]


def test_the_host_opens_only_the_gate_that_the_policy_names(paths):
    night = Night(paths, BYPASS)
    night.host.snapshot = snapshot(1, storm(hook=replace(REVIEW, command="./tests.sh")))
    with pytest.raises(GatewatchError, match="not the gate that the policy names"):
        night.host.plan(ByPolicy("bypass on stop-storm review.sh", Bypass([("a", "g")])))
