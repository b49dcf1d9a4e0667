"""Stand-ins for running clients, and a way to act on them."""

import json
import subprocess
import sys
from contextlib import contextmanager

import psutil

from gatewatch.control.execute import execute
from gatewatch.control.plan import Context
from tests.collectors.codex.rollouts import NAME, THREAD, meta
from tests.support.rig import wait_for

_HOLD = "import fcntl, sys; fcntl.flock(held := open(sys.argv[1], 'a'), fcntl.LOCK_EX); print(flush=True); input()"


def rollout_path(home, name=NAME):
    (folder := home / "sessions/2026/12/25").mkdir(parents=True, exist_ok=True)
    return folder / name


@contextmanager
def codex_running(home, program):
    """A process that holds a thread's lock, as `codex exec` does."""
    rollout_path(home).write_text(json.dumps(meta()) + "\n")
    (home / "thread-writer-locks").mkdir()
    program.symlink_to(sys.executable)
    command = [program, "-c", _HOLD, home / f"thread-writer-locks/{THREAD}.lock", "exec"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        try:
            yield process
        finally:
            process.kill()


def only_child(client):
    children = psutil.Process(client.pid).children
    assert wait_for(lambda: [child.name() for child in children()] == ["sleep"])
    return children()[0]


def planned(engine, planner, *arguments):
    """Plans now. Call the result to carry it out."""
    context = Context(engine.paths, engine.config, engine.db, engine.refresh())
    plan = planner(context, *arguments)
    return lambda: execute(context, plan)
