"""Real daemon processes, and a config that names them."""

import contextlib
import json
import shlex
import socket
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.rig import wait_for
from tests.support.scratch import run_gatewatch

SCRIPT = str(Path(__file__).with_name("daemon.py"))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return str(probe.getsockname()[1])


def alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Daemons:
    def __init__(self, root):
        self.home, self.socket = root / "home", str(root / "d.sock")
        self.pid_file = self.home / "daemon.pid"
        self._children = []

    def command(self, manner="well", address=None, verb="serve"):
        return shlex.join([sys.executable, "-I", "-S", SCRIPT, verb, address or self.socket, manner])

    def spawn(self, *command, **options):
        self._children.append(subprocess.Popen(command, stdout=subprocess.DEVNULL, **options))
        return self._children[-1]

    def start(self, manner="well", address=None):
        self.pid_file.unlink(missing_ok=True)
        child = self.spawn(*shlex.split(self.command(manner, address)))
        assert wait_for(lambda: self.pid_file.exists() and self.pid_file.read_text())
        return child

    def started(self):
        """The pid of each daemon that has ever started."""
        file = self.home / "started"
        return [int(pid) for pid in file.read_text().split()] if file.exists() else []

    def configure(self, **changes):
        keys = {"name": "guard", "match": "supervisor.sh", "probe": f"unix:{self.socket}", "start": self.command()}
        keys |= {"start_timeout": 60} | changes
        file = self.home / ".config/gatewatch/config.toml"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("[[supervisor]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items()))

    def status(self):
        done = run_gatewatch("supervisor", "status", "--json")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)["supervisors"][0]

    def close(self):
        for pid in self.started():
            with contextlib.suppress(psutil.NoSuchProcess):
                if SCRIPT in (process := psutil.Process(pid)).cmdline():
                    process.kill()
        for child in self._children:
            child.kill()
            child.wait()


@pytest.fixture
def daemons(scratch):
    found = Daemons(scratch)
    yield found
    found.close()
