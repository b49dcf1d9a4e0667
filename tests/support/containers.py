"""Namespaces in place of a container engine."""

import shlex
import subprocess
from contextlib import contextmanager, suppress

import psutil
import pytest

from tests.support.rig import wait_for
from tests.support.scratch import kill_tree, scratch_folders

UNSHARE = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--mount-proc", "--kill-child"]


def need_namespaces():
    if subprocess.run(["sh", "-c", f"{shlex.join(UNSHARE)} true"], capture_output=True).returncode:
        pytest.skip("this machine does not allow namespaces")


def contained(name="box", mounts=None, hidden=(), cwd=None):
    """What goes before a command. `mounts` gives, for a path inside, the host's folder that is there."""
    steps = [["hostname", name]]
    steps += [["mount", "--bind", str(outer), str(inner)] for inner, outer in (mounts or {}).items()]
    steps += [["mount", "-t", "tmpfs", "none", str(folder)] for folder in hidden]
    enter = f"cd {shlex.quote(str(cwd))}" if cwd else 'cd "$PWD"'
    return [*UNSHARE, "--uts", "sh", "-c", " && ".join([*map(shlex.join, steps), enter, '"$@"; true']), "sh"]


def client_in(container, names=("claude", "codex")):
    """The client that `contained` was put before, as the host sees it."""

    def clients():
        with suppress(psutil.Error):
            return [each for each in psutil.Process(container.pid).children(recursive=True) if each.name() in names]

    assert wait_for(clients)
    return clients()[0]


def entered(pid):
    """What goes before a command that is to run in that process's container."""
    return ["nsenter", "--target", str(pid), "--user", "--preserve-credentials", "--pid", "--mount", "--uts"]


@contextmanager
def dev_container(config, home, hidden):
    """Gives what goes before a command that is to run in it. It has `config` in its `home`, and its own data."""
    for folder in (home / ".claude", home / ".local", home / "t", *hidden):
        folder.mkdir(parents=True, exist_ok=True)
    start = contained("shop-box", {home / ".claude": config}, [home / ".local", *hidden], cwd="/")
    container = subprocess.Popen([*start, "sleep", "600"])
    try:
        variables = [f"{name}={value}" for name, value in scratch_folders(home, home / "t").items()]
        yield [*entered(client_in(container, ["sleep"]).pid), "env", *variables]
    finally:
        kill_tree(container.pid)
        container.wait()
