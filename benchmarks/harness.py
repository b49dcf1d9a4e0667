"""Runs programs in a scratch home, and measures them from outside."""

import fcntl
import os
import pty
import select
import shutil
import struct
import subprocess
import sys
import termios
import time
from pathlib import Path
from typing import NamedTuple

from tests.support.scratch import scratch_folders

GATEWATCH = [sys.executable, "-m", "gatewatch"]
# A child's peak memory starts at its parent's, so the parent must be a small process.
_LAUNCHER = """
import os, sys, time
began = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
print(time.perf_counter() - began, usage.ru_maxrss)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Figure(NamedTuple):
    what: str
    measured: str
    baseline: str
    target: str
    met: bool


class Run(NamedTuple):
    seconds: float
    megabytes: float
    """The peak of its largest process."""


def scratch_env(home: Path, config_dir: Path) -> dict[str, str]:
    """An empty home that watches `config_dir`."""
    shutil.rmtree(home, ignore_errors=True)
    (home / "tmp").mkdir(parents=True)
    basics = {"PATH": os.environ["PATH"], "LANG": "C.UTF-8", "TERM": "xterm-256color"}
    return basics | scratch_folders(home, home / "tmp") | {"CLAUDE_CONFIG_DIR": str(config_dir)}


def run(command: list[str], env: dict[str, str]) -> Run:
    launcher = [sys.executable, "-I", "-S", "-c", _LAUNCHER, *command]
    seconds, peak = subprocess.run(launcher, env=env, stdout=subprocess.PIPE, check=True).stdout.split()
    return Run(float(seconds), int(peak) * (1 if sys.platform == "darwin" else 1024) / 1e6)


class Terminal:
    """A program on a 160x48 terminal of its own."""

    def __init__(self, command: list[str], env: dict[str, str]) -> None:
        self._screen, inner = pty.openpty()
        fcntl.ioctl(inner, termios.TIOCSWINSZ, struct.pack("HHHH", 48, 160, 0, 0))
        self.began = time.perf_counter()
        self.process = subprocess.Popen(
            command, env=env, stdin=inner, stdout=inner, stderr=inner, start_new_session=True
        )
        os.close(inner)

    def wait_for(self, text: str, seconds: float = 120) -> float:
        """When `text` was drawn."""
        seen, deadline = b"", time.perf_counter() + seconds
        while text.encode() not in seen:
            if time.perf_counter() > deadline:
                raise TimeoutError(f"{text!r} was never drawn")
            seen = seen[-200:] + self._read(0.5)
        return time.perf_counter()

    def drain(self, seconds: float) -> None:
        deadline = time.perf_counter() + seconds
        while (left := deadline - time.perf_counter()) > 0:
            self._read(left)

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        os.close(self._screen)

    def _read(self, seconds: float) -> bytes:
        return os.read(self._screen, 1 << 20) if select.select([self._screen], [], [], seconds)[0] else b""
