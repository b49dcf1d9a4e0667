import gc
import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from gatewatch.cli.demo import play_demo
from gatewatch.config.load import load_config
from gatewatch.demo.plays import PLAYS
from gatewatch.demo.projects import home_of
from gatewatch.demo.stage import simulated_night
from gatewatch.hosts.queries import Look
from gatewatch.model.finding import SEVERITY
from gatewatch.runtime import open_engine
from tests.demo.night import in_demo, sessions
from tests.supervisors.daemons import alive
from tests.support.machines import add_to_config, host_block
from tests.support.rig import wait_for
from tests.tui.test_setting_up import following


@pytest.mark.slow
def test_the_night_shows_the_findings_and_touches_nothing_outside(scratch):
    with simulated_night() as paths:
        found = sessions(paths.home)
    kinds = {finding["kind"] for session in found.values() for finding in session["findings"]}
    assert kinds == SEVERITY.keys() - {"hook-recursion"}
    diagnoses = [found[word]["findings"][0]["diagnosis"] for word in ("reports", "commits", "schema", "cards")]
    assert diagnoses == ["guarding", "guarding", "broken", "broken"]
    assert (found["fraud"]["state"], found["theme"]["findings"], found["locale"]["findings"]) == ("died", [], [])
    assert found["locale"]["gates"][0]["streak"] > 3
    assert found["ranking"]["gates"][0]["subagent"]
    assert [found[word]["gates"][0]["label"] for word in ("invoice", "commits")] == ["tidy", "hookify/no-force-push"]
    assert [found[word]["branch"] for word in ("checkout", "wishlist")] == ["guest-checkout", "wishlist"]
    assert found["checkout"]["repository"] == found["wishlist"]["repository"] != found["wishlist"]["project"]
    assert {session["task"] for session in found.values()} == {play.prompt for play in PLAYS}
    assert not any(session["name"] for session in found.values())
    assert not any(alive(session["pid"]) for session in found.values() if session["pid"])
    assert sorted(path.name for path in scratch.rglob("*")) == ["home", "t"]


@pytest.mark.slow
def test_the_dashboards_engine_dates_the_outage_from_the_first_refusal():
    with simulated_night() as paths, closing(open_engine(paths, load_config(paths.config_file))) as engine:
        snapshot = next(each for each in engine.follow(threading.Event()) if each.supervisors[0].failing)
    assert snapshot.time - snapshot.supervisors[0].since > 600
    storms = [each for each in snapshot.incidents if "review.sh" in each.summary]
    assert [{snapshot.session(one).branch for one in each.sessions} for each in storms] == [
        {"guest-checkout", "wishlist"}
    ]


@pytest.mark.slow
def test_the_second_host_shares_a_storm_and_releases_its_lockout_by_itself():
    with simulated_night() as paths:
        root, far = paths.home, home_of(paths.home, far=True)
        status = json.loads(in_demo(root, "status", "--json"))
        assert [(host["name"], host["reachable"]) for host in status["hosts"]] == [("build", True)]
        assert {each["task"] for each in status["sessions"] if each["host"]} == {it.prompt for it in PLAYS if it.far}
        found = sessions(root)
        storm = {found[word]["id"] for word in ("checkout", "wishlist", "coupons")}
        assert storm in [set(incident["sessions"]) for incident in status["incidents"]]
        assert Path(found["tarballs"]["project"]).is_relative_to(far) and found["tarballs"]["stuck"]
        assert "applied" in in_demo(root, "bypass", "tarballs", "--yes", "--wait", "90s")
        assert wait_for(lambda: not sessions(root)["tarballs"]["stuck"], 60)
        assert "freeze.sh" in in_demo(far, "audit") and "freeze.sh" not in in_demo(root, "audit", "--host", "local")


@pytest.mark.slow
def test_the_demo_reaches_none_of_the_users_hosts(paths, scratch, monkeypatch):
    add_to_config(paths, host_block("mine", ["touch", scratch / "reached"]))
    shown = []

    def run_dashboard(fleet, *_):
        with closing(fleet):
            shown.extend(fleet.ask(Look()).hosts)

    monkeypatch.setattr("gatewatch.tui.app.run_dashboard", run_dashboard)
    monkeypatch.setattr("gatewatch.cli.dashboard.require_terminal", lambda _: None)
    monkeypatch.setenv("PATH", os.environ["PATH"])
    play_demo(SimpleNamespace(config=load_config(paths.config_file), read_only=False, named_hosts=("mine",)))
    gc.unfreeze()
    assert [(host.name, host.reachable) for host in shown] == [("build", True)]
    assert not (scratch / "reached").exists()


@pytest.mark.slow
def test_each_intervention_works_on_the_stand_ins():
    with simulated_night() as paths:
        root, now = paths.home, ("--yes", "--wait", "90s")
        assert "applied" in in_demo(root, "supervisor", "disable", "--session", "schema", *now)
        assert wait_for(lambda: not sessions(root)["schema"]["stuck"])
        assert sessions(root)["routes"]["stuck"]
        assert "webhooks gave up" in in_demo(root, "supervisor", "restart", "--yes")
        assert "applied" in in_demo(root, "note", "guest-checkout", "Ask for a review.", *now)
        assert "applied" in in_demo(root, "end-turn", "guest-checkout", *now)
        assert "applied" in in_demo(root, "bypass", "ranking", *now)

        def released():
            found = sessions(root)
            return found["checkout"]["state"] == "idle" and not any(found[n]["stuck"] for n in ("ranking", "routes"))

        assert wait_for(released, 60)


@pytest.mark.slow
@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGHUP])
def test_nothing_is_left_however_it_ends(scratch, ending):
    script = "from gatewatch.demo.stage import *\nwith simulated_night() as p: print(p.home, flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as demo:
        root = Path(demo.stdout.readline().decode().strip())
        in_demo(root, "supervisor", "restart", "--yes")
        daemon = psutil.Process(json.loads(in_demo(root, "supervisor", "status", "--json"))["supervisors"][0]["pid"])
        daemon.suspend()
        # Its caller stays, so only the demo's end can end it.
        enter = [home_of(root, far=True) / "enter", "gatewatch", "serve"]
        server = subprocess.Popen(enter, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert server.stdout.readline()
        processes = [daemon, *psutil.Process(demo.pid).children(recursive=True)]
        demo.send_signal(ending)
    with server:
        server.wait(30)
    assert wait_for(lambda: not any(alive(process.pid) for process in processes))
    assert list((scratch / "t").iterdir()) == []


@pytest.mark.slow
async def test_bypassing_an_incident_starts_at_that_of_the_row():
    with simulated_night() as night:
        async with following(night) as ui:
            await ui.until(lambda: len(ui.app.snapshot.incidents) > 1)
            for word, gate in (("wishlist", "review.sh"), ("schema", "local: agent-supervisor")):
                await ui.press("/", *word, "enter")
                await ui.sees("Sessions · 1 of")
                await ui.press("B")
                await ui.sees(f"│ ▶ {gate}")
                await ui.press("escape")
                await ui.press("escape")
