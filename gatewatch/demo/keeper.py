"""Builds the demo's folder, runs its stand-ins, and clears both away once the demo has gone.

The demo holds this process's standard input open. However the demo ends, the kernel closes it.
"""

import fcntl
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import traceback
from contextlib import suppress
from itertools import chain, repeat
from pathlib import Path

import psutil

from gatewatch.demo.agent import Agent, TurnHalted
from gatewatch.demo.lifetime import RUNNING, leave_with_the_keeper, wait_for_servers
from gatewatch.demo.plays import PLAYS, Play, carry_on
from gatewatch.demo.projects import FAR_PROJECTS, INSTALL_FROM, PROJECTS, home_of, write_config, write_homes
from gatewatch.demo.stage import demo_environment

_LONGEST_PARENT = 60  # A Unix socket's path holds about 100 bytes.
_ENDINGS = (signal.SIGTERM, signal.SIGINT, signal.SIGHUP)


def _build(root: Path) -> None:
    write_homes(root)
    install = [sys.executable, "-B", "-P", "-m", "gatewatch", "install", "--answers", "--yes"]
    nothing = subprocess.DEVNULL
    installs = [
        subprocess.Popen(install, stdin=nothing, stdout=nothing, cwd=home / INSTALL_FROM, env=demo_environment(home))
        for home in (home_of(root, far) for far in (False, True))
    ]
    if sum(each.wait() != 0 for each in installs):
        sys.exit(1)  # It has said why.
    write_config(root)  # Any sooner, and `install` would probe the supervisor and date its outage from now.


def _act(root: Path, play: Play, caught_up: int) -> None:
    """The life of one stand-in. It closes `caught_up` when its history is written."""
    os.setpgid(0, 0)
    home, projects = home_of(root, play.far), FAR_PROJECTS if play.far else PROJECTS
    os.environ.update(demo_environment(home))
    os.chdir(home / play.project)
    for ending in _ENDINGS:
        signal.signal(ending, signal.default_int_handler)
    leave_with_the_keeper(root, lambda: os.killpg(0, signal.SIGKILL))
    began = time.time() - play.minutes_ago * 60
    project, on_live = home / play.project, os.fdopen(caught_up, "wb").close
    agent = Agent(home / ".claude", project, projects[play.project].branch, play.prompt, began, on_live)
    try:
        agent.prompt(play.prompt)
        for act in chain([play.act], repeat(carry_on)):
            with suppress(TurnHalted):
                act(agent)
            agent.rest()
    except KeyboardInterrupt:
        agent.unregister()


def _start_stand_ins(root: Path, lock: int) -> None:
    waiting, caught_up = os.pipe()
    for play in PLAYS:
        if os.fork() == 0:
            try:
                os.close(lock)
                nothing = os.open(os.devnull, os.O_RDWR)
                os.dup2(nothing, 0)
                os.dup2(nothing, 1)
                _act(root, play, caught_up)
            except Exception:
                traceback.print_exc()
            finally:
                os.killpg(os.getpid(), signal.SIGKILL)
    os.close(caught_up)
    os.read(waiting, 1)


def _clear_away(root: Path, lock: int) -> None:
    for ending in _ENDINGS:
        signal.signal(ending, signal.SIG_IGN)
    processes = psutil.Process().children(recursive=True) + _daemons(root)
    os.close(lock)
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
    psutil.wait_procs(psutil.Process().children(), timeout=5)
    wait_for_servers(root)
    for _ in range(20):  # A hook that was running may still write a last line.
        shutil.rmtree(root, ignore_errors=True)
        time.sleep(0.05)
        if not root.exists():
            return


def _daemons(root: Path) -> list[psutil.Process]:
    """A daemon leaves by itself when the lock goes, unless someone has stopped it to try a hang."""
    from gatewatch.supervisors.sockets import unix_path_holder

    found = []
    for address in root.glob("*.sock"):
        with suppress(psutil.Error):
            found += [psutil.Process(pid)] if (pid := unix_path_holder(str(address))) else []
    return found


def main() -> None:
    for ending in _ENDINGS:
        signal.signal(ending, lambda number, frame: sys.exit(1))
    os.umask(0o077)
    short = len(os.fsencode(os.path.realpath(tempfile.gettempdir()))) <= _LONGEST_PARENT
    root = Path(tempfile.mkdtemp(prefix="gatewatch-demo-", dir=None if short else "/tmp")).resolve()
    lock = os.open(root / RUNNING, os.O_CREAT | os.O_RDWR)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        environment = demo_environment(root)
        os.environ.clear()
        os.environ.update(environment)
        _build(root)
        _start_stand_ins(root, lock)
        os.write(1, os.fsencode(root) + b"\n")
        os.read(0, 1)
    finally:
        _clear_away(root, lock)


if __name__ == "__main__":
    main()
