"""What real sessions and their gates are called."""

import json

import pytest

from tests.support import codex_rig
from tests.support.hook_files import plugin
from tests.support.repositories import git, repository, worktree
from tests.support.rig import bash, hooks, say, wait_for

pytestmark = pytest.mark.client

REFUSE = "echo 'Run the tests' >&2; exit 2"


def test_worktrees_share_an_incident_and_a_bypass_opens_only_the_one_that_was_named(rig):
    settings = {
        "permissions": {"allow": ["Bash"]},
        "hooks": hooks("Stop", '"$CLAUDE_PROJECT_DIR"/.claude/hooks/stop.sh'),
    }
    shop = repository(rig.project("shop", settings, {"stop.sh": REFUSE}))
    tree = worktree(shop, rig.root / "elsewhere", "fix-dates")
    assert rig.gatewatch("install", "--yes").returncode == 0
    steps = [say("Done.", 0.3), bash("true")] * 400
    main, other = rig.start(shop, "main", steps, "--name", "night shift"), rig.start(tree, "other", steps)
    assert wait_for(lambda: [session["stuck"] for session in rig.sessions()] == [True, True], 90)
    (incident,) = json.loads(rig.gatewatch("status", "--json").stdout)["incidents"]
    assert incident["summary"].startswith("shop/stop.sh keeps 2 sessions from stopping")
    listed = rig.gatewatch("status").stdout
    assert "shop · night shift" in listed
    assert "shop · Finish the task. [play:other]" in listed

    done = rig.gatewatch("bypass", "fix-dates", "--gate", "stop.sh", "--yes")
    assert (done.returncode, other.wait(60)) == (0, 0), done.stdout + done.stderr
    served = rig.api.served["main"]
    assert wait_for(lambda: rig.api.served["main"] > served + 2, 60)
    assert main.poll() is None

    git(shop, "worktree", "remove", "--force", tree)
    (ended,) = (session for session in rig.sessions() if session["project"] == str(tree))
    assert (ended["repository"], ended["branch"]) == (str(shop), "fix-dates")


def test_a_plugin_keeps_its_name_after_the_session(rig):
    tidy = plugin(rig.root / "p", hooks("Stop", 'sh "${CLAUDE_PLUGIN_ROOT}/hooks/stop.sh"'), "tidy")
    (tidy / "hooks/stop.sh").write_text(REFUSE)
    client = rig.start(rig.project("shop", {}), "a", [say("Done."), say("Late.", 200)], "--plugin-dir", str(tidy))
    assert wait_for(lambda: any(gate["blocks"] for each in rig.sessions() for gate in each["gates"]), 60)
    client.kill()
    client.wait()
    (session,) = rig.sessions()
    assert [gate["label"] for gate in session["gates"]] == ["tidy"]
    assert "Stop tidy" in rig.gatewatch("refusals", "--grep", "tidy").stdout


def test_codex_has_a_task_a_repository_and_a_branch(codex):
    shop = repository(codex.project("shop"))
    tree = worktree(shop, codex.project("elsewhere"), "fix-dates")
    codex.start(tree, "a", [codex_rig.say("Done.")]).wait(60)
    (session,) = codex.sessions()
    assert [session[key] for key in ("task", "repository", "branch")] == [
        *("Finish the task. [play:a]", str(shop), "fix-dates")
    ]
