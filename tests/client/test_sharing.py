"""The real client in a dev container that mounts the config folder at another path, and has its own gatewatch."""

import json

import pytest

from tests.client.test_interventions import do, mark, marks, more_replies, script, shop, state, wedged
from tests.support.containers import dev_container, need_namespaces
from tests.support.machines import add_to_config, host_block
from tests.support.rig import hooks, wait_for

pytestmark = pytest.mark.client


def test_each_side_is_released_and_neither_harms_the_other(rig, paths):
    need_namespaces()
    client, settings = rig.client, rig.config / "settings.json"
    boxed, outer = (shop(rig, hooks("PreToolUse", script("guard.sh")), name=name) for name in ("boxed", "outer"))
    # The container lacks the host's data. It finds the config folder at the host's path too, as the docs advise.
    with dev_container(rig.config, rig.root / "node", [rig.home / ".local"]) as inside:
        add_to_config(paths, host_block("shop", inside, timeout="60s"))
        rig.client = [*inside, "env", "-C", str(boxed), *client]
        one, _ = wedged(rig, boxed, "one", [mark("one")])
        rig.client = client
        two, _ = wedged(rig, outer, "two", [mark("two")])
        assert [state(rig, session)["host"] for session in (one, two)] == ["shop", None]

        def is_shut(project, play):
            more_replies(rig, play, 10)
            passed = marks(project, play)
            more_replies(rig, play, 4)
            return marks(project, play) == passed

        def gets_through(project, play):
            passed = marks(project, play)
            return wait_for(lambda: marks(project, play) > passed + 1, 60)

        # With no shim, the container's gatewatch installs none, since the host lacks its path.
        assert "on the host" in state(rig, one)["offers"]["end-turn"]
        preview = do(rig, "bypass", one)
        assert "Take the shell hook" in preview and "another machine" in preview
        assert gets_through(boxed, "one") and not settings.exists()
        do(rig, "revoke", "--all")
        assert is_shut(boxed, "one")

        do(rig, "install")
        hosts_own = settings.read_bytes()
        assert "serve this gatewatch too" in do(rig, "bypass", one)
        assert gets_through(boxed, "one") and is_shut(outer, "two")
        assert (settings.read_bytes(), marks(outer, "two")) == (hosts_own, 0)
        do(rig, "--host", "shop", "install")
        do(rig, "bypass", two)
        assert gets_through(outer, "two") and gets_through(boxed, "one")
        for host in ("local", "shop"):
            checks = json.loads(rig.gatewatch("--host", host, "doctor", "--json").stdout)["checks"]
            assert "The shim is installed" in str(checks)

        assert "The shim stays" in do(rig, "--host", "shop", "uninstall")
        assert is_shut(boxed, "one") and gets_through(outer, "two")
        assert settings.read_bytes() == hosts_own


def test_a_container_that_lacks_the_hosts_path_is_told_the_mount_and_changes_nothing(rig, paths):
    need_namespaces()
    do(rig, "install")
    project, before = shop(rig), (rig.config / "settings.json").read_bytes()
    with dev_container(rig.config, rig.root / "node", [rig.home]) as inside:
        add_to_config(paths, host_block("shop", inside, timeout="60s"))
        rig.client = [*inside, "env", "-C", str(project), *rig.client]
        session, _ = wedged(rig, project, "one", [mark("one")])
        refused = rig.gatewatch("bypass", session, "--yes")
        assert refused.returncode == 1 and f"here at {rig.config}/gatewatch too" in refused.stderr
        assert "The shim stays" in do(rig, "--host", "shop", "uninstall")
        assert "displaces" in rig.gatewatch("--host", "shop", "install").stdout
    assert ((rig.config / "settings.json").read_bytes(), marks(project, "one")) == (before, 0)
