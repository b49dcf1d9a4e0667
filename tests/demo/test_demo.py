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
from gatewatch.demo.stage import demo_environment, simulated_night
from gatewatch.model.session import SEVERITY
from gatewatch.runtime import open_engine
from tests.supervisors.daemons import alive
from tests.support.rig import wait_for
from tests.support.scratch import run_gatewatch


def in_demo(root, *arguments):
    done = run_gatewatch(*arguments, env=demo_environment(root))
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def sessions(root):
    return {session["name"]: session for session in json.loads(in_demo(root, "status", "--json"))["sessions"]}


def test_the_night_shows_every_finding_and_touches_nothing_outside(scratch):
    with simulated_night() as paths:
        found = sessions(paths.home)
    assert {finding["kind"] for session in found.values() for finding in session["findings"]} == set(SEVERITY)
    assert (found["training"]["state"], found["theme"]["findings"], found["locales"]["findings"]) == ("died", [], [])
    assert found["locales"]["gates"][0]["streak"] > 3
    assert found["ranking"]["gates"][0]["subagent"]
    assert not any(alive(session["pid"]) for session in found.values() if session["pid"])
    assert sorted(path.name for path in scratch.rglob("*")) == ["home", "t"]


def test_the_dashboards_engine_dates_the_outage_from_the_first_refusal():
    with simulated_night() as paths, closing(open_engine(paths, load_config(paths.config_file))) as engine:
        snapshot = next(each for each in engine.follow(threading.Event()) if each.supervisors[0].failing)
    assert snapshot.time - snapshot.supervisors[0].since > 600


def test_each_intervention_works_on_the_stand_ins():
    with simulated_night() as paths:
        root, now = paths.home, ("--yes", "--wait", "90s")
        assert "applied" in in_demo(root, "supervisor", "disable", "--session", "migrate", *now)
        assert wait_for(lambda: not sessions(root)["migrate"]["stuck"])
        assert sessions(root)["rate-limits"]["stuck"]
        assert "webhooks gave up" in in_demo(root, "supervisor", "restart", "--yes")
        assert "applied" in in_demo(root, "note", "checkout", "Ask for a review.", *now)
        assert "applied" in in_demo(root, "end-turn", "checkout", *now)
        assert "applied" in in_demo(root, "bypass", "ranking", *now)

        def released():
            found = sessions(root)
            return found["checkout"]["state"] == "idle" and not any(
                found[n]["stuck"] for n in ("ranking", "rate-limits")
            )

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
