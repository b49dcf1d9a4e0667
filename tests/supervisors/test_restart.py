import json
import os
import signal
import subprocess

import psutil
import pytest

from tests.supervisors.daemons import alive, free_port
from tests.support.rig import wait_for
from tests.support.scratch import GATEWATCH, run_gatewatch
from tests.support.systems import linux_only
from tests.support.transcript import Transcript


def restart(*flags):
    return run_gatewatch("supervisor", "restart", "--yes", *flags)


def test_a_started_daemon_owes_nothing_to_gatewatch(daemons, monkeypatch):
    monkeypatch.setenv("GUARD_OFF", "1")
    daemons.configure(disable_env="GUARD_OFF")
    assert daemons.status()["health"] == "down"
    done = restart()
    assert done.returncode == 0, done.stderr
    (daemon,) = map(psutil.Process, daemons.started())
    assert os.getsid(daemon.pid) != os.getsid(0)
    assert {file.path.rpartition("/")[2] for file in daemon.open_files()} == {"guard.log"}
    assert daemon.num_fds() == 4  # its three streams and its socket
    assert "GUARD_OFF" not in daemon.environ()
    status = daemons.status()
    assert (status["health"], status["pid"], status["last_start"]["result"]) == ("up", daemon.pid, "started")
    assert [(outage["health"], bool(outage["until"])) for outage in status["outages"]] == [("down", True)]
    assert "listening" in run_gatewatch("supervisor", "logs").stdout
    assert "supervisor-restart" in run_gatewatch("audit").stdout


def test_two_restarts_at_once_start_one_daemon(daemons):
    daemons.configure(start=daemons.command("slow"))
    both = [subprocess.Popen([*GATEWATCH, "supervisor", "restart", "--yes"], stdout=subprocess.DEVNULL) for _ in "ab"]
    assert [each.wait() for each in both] == [0, 0]
    assert len(daemons.started()) == 1


def test_a_daemon_that_is_up_is_restarted_only_by_force(daemons):
    daemons.configure()
    first = daemons.start()
    assert "already up" in restart().stdout
    assert alive(first.pid)
    assert restart("--force").returncode == 0
    assert list(map(alive, daemons.started())) == [False, True]


@pytest.mark.parametrize("kind", ["unix", "tcp", "pidfile"])
def test_a_hung_daemon_is_stopped_first(daemons, kind):
    address = free_port() if kind == "tcp" else daemons.socket
    probes = {"unix": f"unix:{address}", "tcp": f"tcp:127.0.0.1:{address}", "pidfile": f"pidfile:{daemons.pid_file}"}
    wrapper = daemons.home / "start.sh"
    wrapper.write_text(f"sleep 0\nexec {daemons.command(address=address)}\n")
    daemons.configure(probe=probes[kind], start="sh start.sh")
    daemons.start("stubborn" if kind == "unix" else "well", address).send_signal(signal.SIGSTOP)
    done = restart()
    assert done.returncode == 0, done.stderr
    assert list(map(alive, daemons.started())) == [False, True]


def test_a_stranger_in_the_pid_file_gets_no_signal(daemons):
    stranger = daemons.spawn("sleep", "600")
    stranger.send_signal(signal.SIGSTOP)
    daemons.pid_file.write_text(str(stranger.pid))
    daemons.configure(probe=f"pidfile:{daemons.pid_file}", start=f"sleep 0; {daemons.command()}")
    done = restart()
    assert (done.returncode, "got no signal" in done.stderr) == (1, True)
    assert psutil.Process(stranger.pid).status() == "stopped"


def test_a_stranger_on_the_port_gets_no_signal(daemons):
    port = free_port()
    stranger = daemons.start("sick", port)
    daemons.configure(probe=f"http://127.0.0.1:{port}/", start="echo 'Address in use' >&2; exit 98")
    done = restart()
    assert (done.returncode, "Address in use" in done.stderr, f"pid {stranger.pid}" in done.stderr) == (1, True, True)
    assert alive(stranger.pid)


def test_a_daemon_that_cannot_be_found_is_stopped_by_its_stop_command(daemons):
    probe = "exec:" + daemons.command(verb="ask")
    daemons.configure(probe=probe, stop=f"kill $(cat {daemons.pid_file})", timeout=20)
    daemons.start()
    assert restart("--force").returncode == 0
    assert list(map(alive, daemons.started())) == [False, True]


def test_a_start_that_forks_is_waited_for(daemons):
    daemons.configure(start=daemons.command("forks"))
    assert restart().returncode == 0
    assert daemons.status()["pid"] == daemons.started()[0]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"start": "printf 'no \\033[2Jlicence\\n' >&2; exit 7"}, ["exited 7", "licence"]),
        ({"start": "no-such-daemon serve"}, ["exited 127", "no-such-daemon"]),
        ({"start": "echo gone", "start_timeout": 2}, ["exited 0", "still down", "gone"]),
        ({"start": ""}, ["no `start` command"]),
        ({"cwd": "~/missing"}, ["not a folder"]),
    ],
)
def test_a_failed_start_tells_why_and_the_reason_is_kept(daemons, changes, words):
    daemons.configure(**changes)
    done, kept = restart(), run_gatewatch("supervisor", "logs", "--json")
    (start,) = json.loads(kept.stdout)["starts"]
    assert (done.returncode, start["result"], "\x1b" in done.stderr) == (1, "failed", False)
    assert all(word in done.stderr and word in start["reason"] + start["output"] for word in words), done.stderr


def test_a_start_that_never_came_up_is_stopped_by_the_next(daemons):
    daemons.configure(start=daemons.command(address=daemons.socket + "2"), start_timeout=0.2)
    assert "left running" in restart().stderr
    assert wait_for(daemons.started)
    daemons.configure()
    assert restart().returncode == 0
    assert list(map(alive, daemons.started())) == [False, True]


def test_nothing_starts_unconfirmed_or_read_only(daemons):
    daemons.configure()
    assert run_gatewatch("supervisor", "restart", stdin="n\n").returncode == 1
    assert run_gatewatch("--read-only", "supervisor", "restart", "--yes").returncode == 1
    assert "use one of guard" in restart("other").stderr
    assert run_gatewatch("supervisor", "status", "--check").returncode == 3
    assert daemons.started() == []


@pytest.mark.slow
@pytest.mark.parametrize("changes", [{}, {"start": ""}, {"cwd": "~/missing"}])
def test_a_cancelled_or_refused_restart_is_no_try(daemons, paths, changes):
    daemons.configure(**changes)
    agent = Transcript(paths.claude_dirs[0]).prompt()
    assert "cancelled" in run_gatewatch("supervisor", "restart", stdin="n\n").stderr
    assert "--read-only" in run_gatewatch("--read-only", "supervisor", "restart", "--yes").stderr
    agent.register(os.getpid())
    assert "inside agent session" in restart().stderr
    assert json.loads(run_gatewatch("supervisor", "logs", "--json").stdout)["starts"] == []


@pytest.mark.parametrize("twins", [1, 2])
def test_a_hung_command_probe_finds_the_daemon_only_if_one_process_fits(daemons, twins):
    daemons.configure(probe=f"exec:test $(wc -l < ~/started) -gt {twins} || sleep 600", timeout=1)
    for _ in range(twins):
        daemons.start()
    assert restart().returncode == twins - 1
    assert list(map(alive, daemons.started())) == [twins == 2, True]


@linux_only("elsewhere, opening a terminal does not make it the controlling one")
def test_a_daemon_on_a_terminal_is_warned_of(daemons):
    daemons.configure()
    ours, theirs = os.openpty()
    take_terminal = f"exec <>{os.ttyname(theirs)}; exec {daemons.command()}"
    daemons.spawn("/bin/sh", "-c", take_terminal, start_new_session=True)
    assert wait_for(daemons.pid_file.exists)
    assert "is a child of a terminal" in daemons.status()["warnings"][0]
    assert restart("--force").returncode == 0
    assert daemons.status()["warnings"] == []
    os.close(ours)
    os.close(theirs)
