import io
import subprocess
import time

import psutil
import pytest

from gatewatch.collectors.codex import presences
from gatewatch.collectors.codex.collector import CodexCollector
from gatewatch.control.actions import plan_kill
from gatewatch.errors import GatewatchError
from gatewatch.system import liveness
from gatewatch.system.liveness import running, start_time
from gatewatch.system.processes import start_ticks
from tests.macos.clients import codex_running, only_child, planned
from tests.macos.stand_ins import DRIFTING
from tests.supervisors.daemons import alive
from tests.support import overnight
from tests.support.rig import wait_for
from tests.support.systems import linux_only, names_python_codex
from tests.support.transcript import Transcript

DRIFTS = [1, 3, -5, 86400]


def as_text(seconds):
    return time.asctime(time.gmtime(seconds))


def registration(form, pid):
    """The `procStart` of Linux, of macOS, or of a client that writes none."""
    return {"ticks": start_ticks(pid), "text": as_text(psutil.Process(pid).create_time()), "none": None}[form]


@pytest.mark.parametrize("form", ["ticks", "text", "none"])
def test_a_live_client_stays_live_and_can_be_killed(chat, clients, engines, drift, form):
    client, engine = clients(script="exec sleep 600"), engines()
    chat.call().register(client.pid, procStart=registration(form, client.pid))
    started = engine.refresh().sessions[0].process.started
    kill = planned(engine, plan_kill, chat.id)
    for seconds in DRIFTS:
        drift(seconds)
        for each in (engine, engines()):
            (session,) = each.refresh().sessions
            assert (session.state, session.process.started) == ("working", started)
    kill()
    assert client.wait(60) == -15
    assert engine.refresh().sessions[0].state == "died"


def test_a_hook_is_dated_truly_and_can_be_killed(chat, clients, engines, drift):
    client = clients()
    chat.call().register(client.pid)
    hook = only_child(client)
    drift(600)
    (child,) = engines().refresh().sessions[0].process.children
    assert child.started <= time.time()
    kill = planned(engines(), plan_kill, chat.id, hook.pid)
    drift(700)
    kill()
    assert not alive(hook.pid)


@names_python_codex
def test_a_codex_session_stays_live(paths, scratch, drift, monkeypatch):
    monkeypatch.setattr(presences, "_LIVENESS_SECONDS", 0)
    monkeypatch.setattr(presences, "_SAMPLE_AGE", 0)
    with codex_running(paths.codex_dirs[0], scratch / "codex") as codex:
        collector = CodexCollector(paths.codex_dirs[0])
        started = collector.presences()[0].process.started
        for seconds in DRIFTS:
            drift(seconds)
            assert collector.presences()[0].process.started == started
        assert running(codex.pid, started)


@pytest.mark.parametrize("seconds", [0, 3, 86400])
def test_a_reused_pid_is_never_the_same_process(clients, drift, seconds):
    process = psutil.Process(clients().pid)
    started = start_time(process)
    drift(seconds)
    assert running(process.pid, started) == process
    assert [running(process.pid, started - earlier) for earlier in (0.01, 1, 3, 86400)] == [None] * 4


def test_a_pid_that_is_reused_after_the_question_gets_no_signal(chat, clients, engines, drift, monkeypatch):
    client = clients(script="exec sleep 600")
    chat.call().register(client.pid)
    kill = planned(engines(), plan_kill, chat.id)
    real = psutil._psplatform.Process.create_time
    with monkeypatch.context() as patch, pytest.raises(GatewatchError, match="no longer"):
        patch.setattr(
            psutil._psplatform.Process, "create_time", lambda it, **how: real(it, **how) + (it.pid == client.pid)
        )
        kill()
    assert client.poll() is None


@pytest.mark.parametrize(("off_by", "state"), [(0, "working"), (-3, "died"), (3600, "died")])
def test_a_start_time_as_text_settles_whose_the_pid_is(chat, clients, look, monkeypatch, off_by, state):
    monkeypatch.setenv("TZ", "XXX-9")
    time.tzset()
    pid = clients().pid
    # `startedAt` alone would give the opposite answer.
    registered = time.time() + (0 if off_by else -3600)
    text = as_text(psutil.Process(pid).create_time() + off_by)
    chat.call().register(pid, procStart=text, startedAt=registered * 1000)
    assert look().state == state


@pytest.mark.parametrize(
    ("text", "state"),
    [
        ("Tue Sep  1 09:43:48 2020", "died"),
        ("Fri Sep 31 09:43:48 2020", "working"),
        (f"Fri Sep 11 09:43:48 {'9' * 30}", "working"),
        ("ven. 11 sept. 09:43:48 2020", "working"),
    ],
)
def test_text_that_is_no_time_leaves_it_to_the_time_of_registration(chat, clients, look, text, state):
    chat.call().register(clients().pid, procStart=text)
    assert look().state == state


@linux_only("only Linux dates a process from its boot time")
def test_setting_the_clock_moves_only_the_dates_of_new_processes(clients, monkeypatch):
    known = psutil.Process(clients().pid)
    started, later = start_time(known), b"cpu 1\nbtime %d\n" % (psutil.boot_time() + 3600)
    monkeypatch.setattr(liveness, "open", lambda *_: io.BytesIO(later), raising=False)
    assert start_time(psutil.Process(known.pid)) == started
    assert 3600 <= start_time(psutil.Process(clients().pid)) - started < 3900


@pytest.mark.slow(but_one_in=2)
def test_a_start_that_one_gatewatch_stored_is_stopped_by_another(daemons, drift):
    def restart():
        return subprocess.run([*DRIFTING, "supervisor", "restart", "--yes"], capture_output=True, text=True)

    daemons.configure(start=daemons.command(address=daemons.socket + "2"), start_timeout=0.2)
    drift(4)
    assert "left running" in restart().stderr
    assert wait_for(daemons.started)
    daemons.configure()
    drift(9)
    assert restart().returncode == 0
    assert list(map(alive, daemons.started())) == [False, True]


@pytest.mark.slow
def test_watch_sees_no_death_and_no_outage(claude, clients, daemons, drift, watchers, monkeypatch):
    monkeypatch.setattr(overnight, "GATEWATCH", DRIFTING)
    daemons.configure(probe=f"pidfile:{daemons.pid_file}", interval=0.1)
    daemon = daemons.start()
    chat = Transcript(claude).prompt().call().register(clients().pid, procStart=None)
    watch = watchers()
    watch.sees("health", "up")
    drift(86400)
    chat.result().blocked_stops(4, tool_between=True)
    watch.sees("finding", "stop-storm")
    status = subprocess.run([*DRIFTING, "supervisor", "status", "--check"], capture_output=True)
    assert (status.returncode, watch.events("died"), len(watch.events("health"))) == (0, [], 1)
    daemon.kill()
    watch.sees("health", "down")
