import math
import os
import shutil
from contextlib import closing

import psutil
import pytest

from gatewatch.collectors import locks
from gatewatch.collectors.codex.collector import CodexCollector
from gatewatch.config.load import parse_config
from gatewatch.control.actions import plan_kill
from gatewatch.errors import GatewatchError
from gatewatch.runtime import open_engine
from gatewatch.supervisors.actions import plan_restart
from gatewatch.supervisors.detached import log_tail
from gatewatch.supervisors.identity import describe
from gatewatch.supervisors.probes import read_pid_file
from gatewatch.system.processes import command_line, environment
from tests.macos.clients import codex_running, only_child, planned
from tests.supervisors.daemons import alive
from tests.support.rig import wait_for
from tests.support.systems import names_python_codex, reads_a_shells_environment


def restart(paths):
    with closing(open_engine(paths, parse_config(paths.config_file.read_text()))) as engine:
        planned(engine, plan_restart, "guard")()


def test_one_failure_is_tried_again_and_many_give_nothing(faults):
    own = psutil.Process()
    for read in (command_line, environment):
        faults.left = 1
        assert read(own)
        faults.left = math.inf
        assert not read(own)


@reads_a_shells_environment
def test_a_client_stays_live_and_is_read_once_it_can_be(chat, clients, engines, faults):
    client, engine = clients("-p", env=os.environ | {"TMUX": "/tmp/tmux,1,0"}), engines()
    chat.call().register(client.pid)
    only_child(client)
    faults.left = math.inf
    (session,) = engine.refresh().sessions
    assert (session.state, session.process.headless, session.process.children[0].command) == ("working", False, "sleep")
    faults.left = 0
    assert wait_for(lambda: (process := engine.refresh().sessions[0].process).headless and process.tmux_socket)


def test_a_client_that_cannot_be_measured_has_not_died(chat, clients, look, monkeypatch):
    def denied(process):
        raise psutil.AccessDenied(process.pid)

    chat.call().register(clients().pid)
    monkeypatch.setattr(psutil._psplatform.Process, "cpu_times", denied)
    assert look().state == "working"


def test_a_child_that_might_be_any_hook_gets_no_signal(chat, clients, engines, faults):
    client = clients()
    chat.call().register(client.pid)
    child = only_child(client)
    faults.left = math.inf
    with pytest.raises(GatewatchError, match="cannot be read"):
        planned(engines(), plan_kill, chat.id, child.pid)


@names_python_codex
def test_codex_counts_as_shared_until_its_command_line_is_read(paths, scratch, faults):
    with codex_running(paths.codex_dirs[0], scratch / "codex"):
        faults.left = math.inf
        collector = CodexCollector(paths.codex_dirs[0])
        assert collector.presences()[0].process.shared
        faults.left = 0
        assert wait_for(lambda: collector.presences()[0].process.headless)


def test_a_long_name_which_psutil_takes_from_the_command_line_breaks_nothing(scratch, daemons, faults):
    (program := scratch / "a-daemon-with-a-long-name").symlink_to(shutil.which("tail"))
    daemon = daemons.spawn(program, "-f", os.devnull)
    daemons.pid_file.write_text(f"{daemon.pid}\n")
    faults.left = math.inf
    assert read_pid_file(str(daemons.pid_file)).health == "up"
    assert describe(psutil.Process(daemon.pid)).startswith(f"pid {daemon.pid}")
    assert locks.from_open_files({}, "codex") == {}


def test_a_hung_daemon_is_still_known_by_its_socket(paths, daemons, faults):
    daemons.configure(ping="hello", timeout=0.5)
    daemons.start("mute")
    faults.left = math.inf
    restart(paths)
    assert list(map(alive, daemons.started())) == [False, True]


def test_a_twin_that_cannot_be_read_still_makes_two(paths, daemons, monkeypatch):
    def cmdline(process, real=psutil.Process.cmdline):
        if process.pid == hidden.pid:
            raise SystemError
        return real(process)

    daemons.configure(probe="exec:sleep 600", timeout=0.3)
    hidden, other = daemons.start(), daemons.start()
    with monkeypatch.context() as patch, pytest.raises(GatewatchError, match="cannot be found"):
        patch.setattr(psutil.Process, "cmdline", cmdline)
        restart(paths)
    assert alive(other.pid)


def test_a_secret_is_masked_before_its_line_is_cut(chat, clients, look, scratch):
    start = "sh -c sleep 600; : "
    padding, secret = "x" * (1980 - len(start)), "ghp_" + "a1B2" * 9
    client = clients(script=f"sh -c 'sleep 600; :' {padding} {secret}; :")
    chat.call().register(client.pid)
    assert wait_for(lambda: len(psutil.Process(client.pid).children(recursive=True)) == 2)
    (scratch / "log").write_text(f"{start}{padding} {secret}\n")
    assert look().process.children[0].command.endswith("x [masked]")
    assert log_tail(scratch / "log", 1).endswith("x [masked]")
