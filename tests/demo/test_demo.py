import json
import signal
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from gatewatch.config.load import load_config
from gatewatch.demo.plays import PLAYS
from gatewatch.demo.stage import simulated_night
from gatewatch.model.finding import SEVERITY
from gatewatch.runtime import open_engine
from tests.demo.night import in_demo, sessions
from tests.supervisors.daemons import alive
from tests.support.rig import wait_for
from tests.tui.test_setting_up import following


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


def test_the_dashboards_engine_dates_the_outage_from_the_first_refusal():
    with simulated_night() as paths, closing(open_engine(paths, load_config(paths.config_file))) as engine:
        snapshot = next(each for each in engine.follow(threading.Event()) if each.supervisors[0].failing)
    assert snapshot.time - snapshot.supervisors[0].since > 600
    storms = [each for each in snapshot.incidents if "review.sh" in each.summary]
    assert [{snapshot.session(one).branch for one in each.sessions} for each in storms] == [
        {"guest-checkout", "wishlist"}
    ]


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


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGHUP])
def test_nothing_is_left_however_it_ends(scratch, ending):
    script = "from gatewatch.demo.stage import *\nwith simulated_night() as p: print(p.home, flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", script], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as demo:
        root = Path(demo.stdout.readline().decode().strip())
        in_demo(root, "supervisor", "restart", "--yes")
        daemon = psutil.Process(json.loads(in_demo(root, "supervisor", "status", "--json"))["supervisors"][0]["pid"])
        daemon.suspend()
        processes = [daemon, *psutil.Process(demo.pid).children(recursive=True)]
        demo.send_signal(ending)
    assert wait_for(lambda: not any(alive(process.pid) for process in processes))
    assert list((scratch / "t").iterdir()) == []


async def test_bypassing_an_incident_starts_at_that_of_the_row():
    with simulated_night() as night:
        async with following(night) as ui:
            await ui.until(lambda: len(ui.app.snapshot.incidents) > 1)
            for word, gate in (("wishlist", "review.sh"), ("schema", "agent-supervisor")):
                await ui.press("/", *word, "enter")
                await ui.sees("Sessions · 1 of")
                await ui.press("B")
                await ui.sees(f"│ ▶ {gate}")
                await ui.press("escape")
                await ui.press("escape")
