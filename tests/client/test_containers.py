"""The real clients in containers that share the config folder."""

import json
import shlex
import subprocess

import pytest

from tests.client.test_interventions import begin, do, mark, marks, script, shop, state, wedged
from tests.support import codex_rig
from tests.support.containers import client_in, contained, entered, need_namespaces
from tests.support.rig import hooks, say, wait_for
from tests.support.scratch import GATEWATCH

pytestmark = pytest.mark.client


@pytest.fixture(autouse=True)
def namespaces():
    need_namespaces()


def seen_from(rig, place):
    done = subprocess.run([*place, *GATEWATCH, "status", "--json"], env=rig.env, capture_output=True, check=True)
    (session,) = json.loads(done.stdout)["sessions"]
    return session


def test_a_lockout_from_the_host_from_inside_and_from_another_container(rig):
    hosts = shop(rig, hooks("PreToolUse", script("pass.sh")))
    its_own = shop(rig, hooks("PreToolUse", script("json.sh")), name="other")
    rig.client = [*contained("shop-box", {hosts: its_own}), *rig.client]
    session, container = wedged(rig, hosts, "one", [mark("one")] * 6 + [say("Done.", delay=300)])
    client, outside = client_in(container), state(rig, session)
    assert (outside["pid"], outside["container"], outside["out_of_sight"]) == (client.pid, "shop-box", None)
    assert [gate["hook"] for gate in outside["gates"]] == [script("json.sh")]
    for action in ("bypass", "test-gate"):
        refused = rig.gatewatch(action, session, "--yes")
        assert refused.returncode == 1 and "[[host]]" in refused.stderr
    assert marks(hosts, "passes") == 0

    inside = seen_from(rig, entered(client.pid))
    assert (inside["state"], inside["container"], inside["out_of_sight"]) == ("working", None, None)
    beside = seen_from(rig, contained("another"))
    assert (beside["state"], beside["pid"], bool(beside["out_of_sight"])) == ("working", None, True)
    assert all(beside["offers"].values())

    do(rig, "kill", session)
    container.wait(30)
    assert (state(rig, session)["state"], state(rig, session)["container"]) == ("died", "shop-box")


def test_the_shim_serves_a_container_that_shares_its_data_folder(rig):
    do(rig, "install")
    project = shop(rig, hooks("PreToolUse", script("guard.sh")))
    rig.client = [*contained(), *rig.client]
    session, _ = wedged(rig, project, "one", [mark("one")])
    do(rig, "bypass", session)
    assert wait_for(lambda: marks(project, "one"), 60)


def test_a_bypass_file_serves_one_that_shares_only_the_project(rig, paths):
    do(rig, "install")
    paths.config_file.parent.mkdir(parents=True, exist_ok=True)
    paths.config_file.write_text('[[gate]]\nmatch = "token.sh"\ntoken = ".claude/pass"')
    project = shop(rig, hooks("PreToolUse", script("token.sh")))
    rig.client = [*contained(hidden=[rig.home / ".local"]), *rig.client]
    session, _ = wedged(rig, project, "one", [mark("one")])
    assert "[[host]]" in state(rig, session)["offers"]["end-turn"]
    do(rig, "bypass", session)
    assert wait_for(lambda: marks(project, "one"), 60)
    do(rig, "revoke", "--all")
    assert not (project / ".claude/pass").exists()


def test_a_hung_hook_is_killed_by_the_pid_that_it_has_here(rig):
    do(rig, "install")
    project = shop(rig, hooks("PreToolUse", script("hang.sh")))
    rig.client = [*contained(), *rig.client]
    session, _ = begin(rig, project, "one", [mark("one"), say("Done.", delay=300)])
    assert wait_for(lambda: state(rig, session).get("offers", {}).get("kill-hook") == "", 90)
    do(rig, "kill", "--hook", session)
    assert wait_for(lambda: marks(project, "one"), 60)


def test_a_codex_storm_with_its_folder_at_another_path(codex):
    project, inner = codex.project("shop"), codex.root / "inner"
    inner.mkdir()
    review = codex.hook_script("review.sh", "echo 'Review is missing' >&2; exit 2")
    (codex.home / "hooks.json").write_text(json.dumps({"hooks": hooks("Stop", review)}))
    command = [*contained("shop-box", {inner: codex.home}, [codex.home]), "env", f"CODEX_HOME={inner}", codex.client]
    codex.command = [codex.hook_script("contained", f'exec {shlex.join(command)} "$@"')]
    codex.install_hooks(project, hooks("Stop", review))
    container = codex.start(project, "one", [codex_rig.say("Done.", 0.1)] * 8 + [codex_rig.say("Done.", 300)])
    outside, client = codex.session_once(lambda session: session["stuck"]), client_in(container)
    assert (outside["pid"], outside["container"]) == (client.pid, "shop-box")
    assert [gate["source"] for gate in outside["gates"]] == [f"{codex.home}/hooks.json"]
    assert "[[host]]" in outside["offers"]["test-gate"]
    beside = seen_from(codex, contained("another"))
    assert (beside["state"], beside["pid"], bool(beside["out_of_sight"])) == ("working", None, True)
    client.kill()
    ended = codex.session_once(lambda session: session["state"] == "died")
    assert (ended["container"], ended["gates"][0]["source"]) == ("shop-box", f"{codex.home}/hooks.json")


def test_an_idle_client_in_a_pane_of_the_host_is_typed_into(rig):
    project = shop(rig)
    rig.client = [*contained(), *rig.client]
    rig.start_interactive(project, "one", [say("Done."), mark("one"), say("Done.")])
    assert wait_for(lambda: [each["state"] for each in rig.sessions()] == ["idle"], 60)
    (session,) = rig.sessions()
    assert (session["container"], session["offers"]["attach"]) == ("box", "")
    assert "Type into tmux pane" in do(rig, "resume", session["id"])
    assert wait_for(lambda: marks(project, "one"), 60)
