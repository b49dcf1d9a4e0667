import os
import plistlib
import shutil
import subprocess

import pytest

from gatewatch.errors import GatewatchError
from gatewatch.system import service_units
from gatewatch.system.service_units import Service
from tests.supervisors.daemons import alive
from tests.support.scratch import run_gatewatch
from tests.support.systems import linux_only

UNIT = "gatewatch-supervisor-guard.service"
ODD_START = 'serve --at "$HOME/a b" 100% \\; <é>\nExecStartPost=/bin/false'
drives_systemd = linux_only("drives systemd's commands")


@pytest.fixture(autouse=True)
def manager(scratch, daemons, monkeypatch):
    """Fakes that note each call, so that no real service manager is ever asked."""
    folder, calls = scratch / "bin", scratch / "calls"
    folder.mkdir()
    script = f"""#!/bin/sh
echo "${{0##*/}} $*" >> {calls}
case "$*" in *status*) echo 'Active: failed (Result: exit-code)'; exit 3;; esac
[ -e {scratch}/broken ] && {{ echo 'Failed to connect to bus' >&2; exit 1; }}
case "$*" in *restart*) {daemons.command()} >/dev/null 2>&1 & ;; esac
"""
    for name in ("systemctl", "loginctl", "launchctl"):
        (folder / name).write_text(script)
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    return calls


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
def test_systemd_accepts_the_unit_whatever_the_command_holds(daemons, scratch):
    daemons.configure(start=ODD_START, cwd="~/50% of it")
    text = run_gatewatch("supervisor", "service", "--manager", "systemd").stdout
    (scratch / UNIT).write_text(text)
    done = subprocess.run(["systemd-analyze", "verify", scratch / UNIT], capture_output=True, text=True)
    assert (done.returncode, UNIT in done.stdout + done.stderr) == (0, False), done.stderr
    assert r'"serve --at \"$$HOME/a b\" 100%% \\; <é>\x0aExecStartPost=/bin/false"' in text
    assert {"Restart=always", "WantedBy=default.target"} <= set(text.splitlines())


def test_the_plist_parses_and_holds_the_command(daemons):
    daemons.configure(start=ODD_START)
    agent = plistlib.loads(run_gatewatch("supervisor", "service", "--manager", "launchd").stdout.encode())
    assert agent["ProgramArguments"] == ["/bin/sh", "-c", ODD_START]
    assert (agent["KeepAlive"], agent["RunAtLoad"], agent["StandardErrorPath"][-9:]) == (True, True, "guard.log")


def test_a_path_cannot_add_a_line_to_a_unit(scratch):
    with pytest.raises(GatewatchError, match="cannot hold"):
        service_units.render(Service("a", "a", ("/bin/true",), scratch / "log", scratch / "a\nUser=root"), "systemd")


def test_launchd_is_asked_to_load_and_to_restart(paths, manager):
    service_units.activate(paths, "guard", "launchd")
    service_units.restart_unit("guard", "launchd")
    assert manager.read_text().splitlines()[1:] == [
        f"launchctl bootstrap gui/{os.getuid()} {paths.home}/Library/LaunchAgents/guard.plist",
        f"launchctl kickstart -k gui/{os.getuid()}/guard",
    ]


@drives_systemd
def test_install_hands_a_running_daemon_over_to_the_manager(daemons, manager):
    daemons.configure()
    daemons.start()
    done = run_gatewatch("supervisor", "service", "--install", "--yes")
    assert done.returncode == 0, done.stderr
    assert "Restart=always" in (daemons.home / ".config/systemd/user" / UNIT).read_text()
    assert {f"systemctl --user enable {UNIT}", "loginctl enable-linger"} <= set(manager.read_text().splitlines())
    assert list(map(alive, daemons.started())) == [False, True]
    assert daemons.status()["unit"] == UNIT


@drives_systemd
def test_install_leaves_the_daemon_alone_without_a_manager(daemons, scratch):
    daemons.configure()
    daemon = daemons.start()
    (scratch / "broken").touch()
    done = run_gatewatch("supervisor", "service", "--install", "--yes")
    assert (done.returncode, "Failed to connect" in done.stderr, alive(daemon.pid)) == (1, True, True)
    assert daemons.status()["unit"] is None


@drives_systemd
def test_a_configured_unit_is_restarted_through_the_manager(daemons, manager, scratch):
    daemons.configure(unit="guard.service", start="exit 9")
    (scratch / "broken").touch()
    done = run_gatewatch("supervisor", "restart", "--yes")
    assert (done.returncode, "Failed to connect" in done.stderr, "Active: failed" in done.stderr) == (1, True, True)
    (scratch / "broken").unlink()
    assert run_gatewatch("supervisor", "restart", "--yes").returncode == 0
    assert "systemctl --user restart guard.service" in manager.read_text()
