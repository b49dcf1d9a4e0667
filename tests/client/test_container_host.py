"""`unshare` stands in for a container that shares no folder of the client's, and `nsenter` for `docker exec -i`."""

import json
import shlex
import subprocess
import uuid
from contextlib import closing

import psutil
import pytest

from tests.client.test_interventions import do, mark, marks, more_replies, script, shop
from tests.client.test_staying_shut import UNSHARE, namespaces
from tests.support.machines import Machine, add_to_config, host_block
from tests.support.rig import hooks, wait_for
from tests.support.scratch import kill_tree

__all__ = ["namespaces"]
pytestmark = pytest.mark.client


@pytest.fixture
def container(rig, namespaces):
    """What runs a command in it, and what stops it. Its state folder is out of sight from outside."""
    state = rig.home / ".local"
    state.mkdir(exist_ok=True)
    start = f"mount -t tmpfs none {shlex.quote(str(state))} && echo up && exec sleep 600"
    with subprocess.Popen([*UNSHARE, "sh", "-c", start], stdout=subprocess.PIPE) as outer:
        try:
            assert outer.stdout.readline() == b"up\n"
            (first,) = psutil.Process(outer.pid).children()
            yield ["nsenter", f"--target={first.pid}", "--user", "--mount", "--pid", "--preserve-credentials"], first
        finally:
            kill_tree(outer.pid)


@pytest.mark.parametrize("rig", ["2.1.358"], indirect=True)
def test_a_session_in_a_container_is_released_and_killed_from_outside(rig, container, scratch):
    enter, first = container
    project, session = shop(rig, hooks("PreToolUse", script("guard.sh"))), str(uuid.uuid4())
    rig.client = [*enter, "env", "-C", str(project), *rig.client]
    client = rig.start(project, "one", [mark("one")], "--session-id", session)
    with closing(Machine("here", scratch / "here")) as here:
        exec_i = [*enter, "env", "-i", *(f"{name}={value}" for name, value in rig.env.items())]
        add_to_config(here.paths, host_block("shop", exec_i, timeout=60))

        def status():
            return json.loads(here.gatewatch("status", "--json").stdout)

        assert wait_for(
            lambda: [(each["host"], each["stuck"]) for each in status()["sessions"]] == [("shop", True)], 90
        )
        do(here, "bypass", session, "--wait", "0")
        assert wait_for(lambda: marks(project, "one"))
        assert list((rig.home / ".local").iterdir()) == []  # The journal is the container's.
        do(here, "revoke", "--all")
        more_replies(rig, "one", 12)
        passed = marks(project, "one")
        more_replies(rig, "one", 4)
        assert marks(project, "one") == passed

        do(here, "kill", session)
        client.wait(30)
        first.kill()
        assert wait_for(lambda: not status()["hosts"][0]["reachable"])
        assert "check that `nsenter" in status()["hosts"][0]["error"]
