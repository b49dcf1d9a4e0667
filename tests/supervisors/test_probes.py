import os
import signal
import time

import psutil
import pytest

from gatewatch.config.load import parse_config
from gatewatch.config.supervisors import SupervisorConfig
from gatewatch.errors import ConfigError
from gatewatch.supervisors.probes import probe
from tests.supervisors.daemons import alive, free_port
from tests.support.rig import wait_for
from tests.support.systems import linux_only


def ask(text, timeout=20, **keys):
    return probe(SupervisorConfig("guard", "supervisor.sh", text, timeout=timeout, **keys))


def addresses(daemons, kind):
    port = free_port()
    return {
        "unix": (daemons.socket, f"unix:{daemons.socket}"),
        "tcp": (port, f"tcp:127.0.0.1:{port}"),
        "http": (port, f"http://127.0.0.1:{port}/health"),
        "pidfile": (daemons.socket, f"pidfile:{daemons.pid_file}"),
    }[kind]


@pytest.mark.parametrize("kind", ["unix", "tcp", "http", "pidfile"])
def test_a_daemon_is_down_then_up_then_hung_then_down(daemons, kind):
    address, text = addresses(daemons, kind)
    assert ask(text).health == "down"
    daemon = daemons.start(address=address)
    assert (ask(text).health, ask(text).pid) == ("up", daemon.pid)
    daemon.send_signal(signal.SIGSTOP)
    assert wait_for(lambda: psutil.Process(daemon.pid).status() == "stopped")
    assert (ask(text, 0.3).health, ask(text, 0.3).pid) == ("hung", daemon.pid)
    daemon.kill()
    assert wait_for(lambda: not alive(daemon.pid))
    assert ask(text).health == "down"


@linux_only("only Linux shows a socket's queue")
@pytest.mark.parametrize("kind", ["unix", "tcp"])
def test_a_listener_that_never_accepts_is_hung(daemons, kind):
    address, text = addresses(daemons, kind)
    daemon = daemons.start("deaf", address)
    assert (ask(text, 0.3).health, ask(text, 0.3).pid) == ("hung", daemon.pid)


@pytest.mark.parametrize("kind", ["unix", "tcp"])
def test_only_a_ping_shows_that_a_daemon_accepts_and_says_nothing(daemons, kind):
    address, text = addresses(daemons, kind)
    daemons.start("mute", address)
    assert ask(text).health == "up"
    assert ask(text, 0.3, ping="ping").health == "hung"


def test_an_http_error_is_down_and_no_proxy_is_used(daemons, monkeypatch):
    address, text = addresses(daemons, "http")
    monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{free_port()}")
    daemons.start("sick", address)
    assert (ask(text).health, ask(text).detail) == ("down", "it answers HTTP 503")


def test_a_pid_that_began_after_its_file_was_written_is_not_the_daemon(daemons):
    daemons.pid_file.write_text(str(daemons.spawn("sleep", "600").pid))
    os.utime(daemons.pid_file, (time.time() - 600,) * 2)
    reading = ask(f"pidfile:{daemons.pid_file}")
    assert (reading.health, reading.pid) == ("down", None)


@pytest.mark.parametrize("content", ["", "0", "1", "-5", "junk", "9" * 30])
def test_a_pid_file_without_a_pid_is_down(daemons, content):
    daemons.pid_file.write_text(content)
    assert ask(f"pidfile:{daemons.pid_file}").health == "down"


@pytest.mark.parametrize(("command", "health"), [("true", "up"), ("exit 3", "down"), ("no-such-probe", "unknown")])
def test_a_command_answers_by_its_exit_status(command, health):
    assert ask(f"exec:{command}").health == health


def test_a_command_that_hangs_is_killed_with_its_children(daemons):
    assert ask(f"exec:sleep 600 & echo $! > {daemons.pid_file}; wait", 1).health == "hung"
    assert wait_for(lambda: not alive(int(daemons.pid_file.read_text())))


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ('probe = "smoke:signals"', "unix:PATH"),
        ('probe = "tcp:localhost"', "a host and a port"),
        ('probe = "tcp:localhost:99999"', "a host and a port"),
        ('probe = "unix:d.sock"', "relative path"),
        ('probe = "exec:true"\nping = "x"', "`ping`"),
        ('probe = "exec:true"\ndisable_env = "A B"', "`disable_env`"),
        ('probe = "exec:true"\nunit = "--now"', "`unit`"),
        ('probe = "exec:true"\ninterval = 0', "`interval`"),
    ],
)
def test_a_wrong_block_names_the_key_and_the_fix(line, named):
    with pytest.raises(ConfigError, match=named):
        parse_config(f'[[supervisor]]\nname = "a"\nmatch = "b"\n{line}\n')
