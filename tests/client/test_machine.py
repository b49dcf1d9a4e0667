"""What gatewatch reads from the real clients' processes."""

import json
import shlex

import pytest

from tests.support import codex_rig
from tests.support.hook_files import write
from tests.support.rig import bash, hooks, say, wait_for

pytestmark = pytest.mark.client

HOOK = '"$CLAUDE_PROJECT_DIR"/.claude/hooks/hook.sh'
ALLOWED = {"allow": ["Bash"]}


def follow_advice(rig, kind):
    """Waits for such a finding, and runs its command."""
    found = []

    def look():
        found.extend(each for session in rig.sessions() for each in session["findings"] if each["kind"] == kind)
        return [each for each in found if each["command"]]

    assert wait_for(look, 60)
    finding = next(each for each in found if each["command"])
    done = rig.gatewatch(*shlex.split(finding["command"])[1:], "--yes")
    assert done.returncode == 0, done.stderr
    return finding


def test_a_hook_that_hangs_before_the_first_prompt(rig, paths):
    write(paths.config_file, '[detect]\nstalled_after = "2s"')
    shop = rig.project("shop", {"hooks": hooks("SessionStart", HOOK)}, {"hook.sh": "sleep 200"})
    client = rig.start(shop, "a", [say("Done.")])
    assert "SessionStart hook hook.sh" in follow_advice(rig, "stalled")["summary"]
    assert client.wait(30) == 0


def test_a_hung_codex_hook_in_a_folder_that_is_pointed_out(codex, paths):
    write(paths.config_file, '[detect]\nstalled_after = "2s"')
    shop = codex.project("shop")
    codex.install_hooks(shop, hooks("Stop", codex.hook_script("review.sh", f"touch {shop}/hung; sleep 200")))
    client = codex.start(shop, "a", [codex_rig.say("Done.")])
    assert wait_for((shop / "hung").exists, 60)
    (notice,) = json.loads(codex.gatewatch("--codex-dir", shop, "status", "--json").stdout)["notices"]
    assert f"{codex.home} has 1 live Codex session" in notice["text"]
    assert "Stop hook review.sh" in follow_advice(codex, "stalled")["summary"]
    assert client.wait(30) == 0


def test_clients_that_start_one_another_end_with_the_first_hook(rig):
    deeper = f'{rig.client[0]} -p "Sum up. [play:a]" </dev/null'
    script = f"export DEPTH=$((${{DEPTH:-0}} + 1)); [ $DEPTH -gt 2 ] && exec sleep 200; {deeper}"
    client = rig.start(rig.project("shop", {"hooks": hooks("Stop", HOOK)}, {"hook.sh": script}), "a", [say("Done.")])
    assert "Stop hook shop/hook.sh" in follow_advice(rig, "hook-recursion")["summary"]
    assert client.wait(30) == 0
    assert wait_for(lambda: all(session["pid"] is None for session in rig.sessions()))


def test_a_client_whose_registration_has_gone_lives_until_it_is_killed(rig):
    shop = rig.project("shop", {"permissions": ALLOWED})
    client = rig.start(shop, "a", [bash("true", delay=0.2)])
    assert wait_for(lambda: rig.api.served.get("a", 0) >= 3, 60)
    (rig.config / f"sessions/{client.pid}.json").unlink()
    assert [(session["state"], session["pid"]) for session in rig.sessions()] == [("working", None)]
    client.kill()
    client.wait()
    assert [session["state"] for session in rig.sessions()] == ["died"]
