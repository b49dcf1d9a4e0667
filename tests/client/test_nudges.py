"""Nudges on the real client, with no watcher running."""

import json

import pytest

from tests.support.overnight import configure
from tests.support.rig import bash, call, hooks, say

pytestmark = pytest.mark.client
RETRY = "Same error again. Let me try again."
FAIL = bash("false")


@pytest.fixture
def shop(rig, paths):
    configure(paths, '[nudges]\nenabled = true\nskills = ["debug"]')
    settings = {"permissions": {"allow": ["Bash", "Read", "Skill", "Agent"], "defaultMode": "default"}}
    settings["hooks"] = hooks("PreToolUse", "! grep -q forbidden || { echo No >&2; exit 2; }")
    project = rig.project("shop", settings)
    (project / "DEBUGGING.md").write_text("Read the log.\n")
    (project / ".claude/skills/debug").mkdir(parents=True)
    (project / ".claude/skills/debug/SKILL.md").write_text("---\nname: debug\ndescription: Debug\n---\nThink.\n")
    done = rig.gatewatch("install", "--yes")
    assert done.returncode == 0, done.stderr
    return project


def nudges(rig, project, play, steps, of=None):
    """How many retry and playbook nudges reached the model."""
    assert rig.start(project, play, steps).wait(120) == 0
    asked = [json.dumps(request["messages"]) for request in rig.api.requests if request.get("tools")]
    last = [text for text in asked if f"[play:{of or play}]" in text and (not of or f"[play:{play}]" not in text)][-1]
    return last.count("(gatewatch) You have been retrying"), last.count("calls have failed in this turn")


def test_retry_talk_draws_one_nudge_that_is_no_block(rig, shop):
    assert nudges(rig, shop, "retry", [say(RETRY)]) == (1, 0)
    assert rig.api.served["retry"] == 2
    (session,) = rig.sessions()
    assert [gate for gate in session["gates"] if gate["blocks"]] == []
    assert {finding["severity"] for finding in session["findings"]} <= {"hint"}
    assert json.loads(rig.gatewatch("refusals", "--json").stdout)["refusals"] == []
    assert nudges(rig, shop, "calm", [say("All checks pass; wrapping up.")]) == (0, 0)
    assert rig.api.served["calm"] == 1


def test_three_failures_draw_the_playbook_and_two_do_not(rig, shop):
    assert nudges(rig, shop, "two", [FAIL, FAIL, bash("true"), say("Done.")]) == (0, 0)
    assert nudges(rig, shop, "three", [FAIL, FAIL, FAIL, bash("true"), say("Done.")]) == (0, 1)
    assert nudges(rig, shop, "many", [FAIL] * 6 + [say("Done.")]) == (0, 2)


def test_refused_and_parallel_failures_count(rig, shop):
    assert nudges(rig, shop, "refused", [FAIL, FAIL, bash("echo forbidden"), say("Done.")]) == (0, 1)
    reads = [call("Read", file_path=str(shop / name))["blocks"][0] for name in "abc"]
    assert nudges(rig, shop, "parallel", [{"blocks": reads, "delay": 0}, say("Done.")]) == (0, 1)


def test_a_subagent_counts_its_own_failures(rig, shop):
    rig.api.plays["child"] = [FAIL, FAIL, FAIL, say("Done.")]
    spawn = call("Agent", description="Look", prompt="[play:child]", subagent_type="general-purpose")
    assert nudges(rig, shop, "parent", [spawn, say("Done.")], of="child") == (0, 1)


def test_both_are_silent_after_the_playbook_or_the_skill(rig, shop):
    struggle = [FAIL, FAIL, FAIL, say(RETRY)]
    helps = {"read": call("Read", file_path=str(shop / "DEBUGGING.md")), "skill": call("Skill", skill="debug")}
    for play, step in helps.items():
        assert nudges(rig, shop, play, [step, *struggle]) == (0, 0)


def test_uninstall_removes_them(rig, shop):
    assert "nudge.sh" in (rig.config / "settings.json").read_text()
    assert rig.gatewatch("uninstall", "--yes").returncode == 0
    assert nudges(rig, shop, "off", [FAIL, FAIL, FAIL, say(RETRY)]) == (0, 0)
