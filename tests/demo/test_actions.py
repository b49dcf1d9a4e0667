"""The demo's tour in docs/dashboard.md. The tests share one night, and each keeps to sessions of its own."""

import json
import os
from contextlib import ExitStack
from pathlib import Path

import pytest

from gatewatch.demo.stage import demo_environment, simulated_night
from tests.demo.night import in_demo, sessions
from tests.support.rig import wait_for
from tests.tui.test_setting_up import following

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    """It starts with a home that must stay empty, and a `claude` that must not be run."""
    outside, tools = tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("bin")
    (tools / "claude").write_text(f"#!/bin/sh\ntouch {outside}/claude-was-run\n")
    (tools / "claude").chmod(0o700)
    with ExitStack() as stack, pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", f"{tools}:{os.environ['PATH']}")
        with pytest.MonkeyPatch.context() as start:
            start.setenv("HOME", str(outside))
            paths = stack.enter_context(simulated_night())
        yield paths
    assert list(outside.iterdir()) == []


@pytest.fixture
def root(night):
    return night.home


def trial(root, word, status, *options, **env):
    return json.loads(in_demo(root, "test-gate", word, "--yes", "--json", *options, status=status, **env))


def verdicts(result):
    return [run["verdict"] for run in result["runs"]]


def comes_to_say(root, word, text):
    transcript = Path(sessions(root)[word]["transcript"])
    return wait_for(lambda: text in transcript.read_text(), 60)


def prompt_of(root, word):
    assert wait_for(lambda: (sessions(root)[word]["question"] or {}).get("id"), 60)
    return sessions(root)[word]["question"]


def test_a_broken_gate_is_tested_and_mended_and_its_session_woken(root):
    assert sessions(root)["cards"]["gave_up"]
    before = trial(root, "cards", 3)
    assert (before["diagnosis"], verdicts(before)) == ("broken", ["block", "block"])
    in_demo(root, "edit-hook", "cards", EDITOR="sed -i.old s/forbiden/forbidden/")
    assert verdicts(trial(root, "cards", 0)) == ["pass", "pass"]
    in_demo(root, "resume", "cards", "The hook is mended", "--yes")
    assert comes_to_say(root, "cards", "The hook is mended")
    assert wait_for(lambda: sessions(root)["cards"]["gates"][0]["streak"] == 0, 60)
    assert not sessions(root)["cards"]["gave_up"]


def test_a_guard_is_tested_and_opened_for_its_one_call(root):
    result = trial(root, "reports", 3)
    assert (result["diagnosis"], verdicts(result)) == ("guarding", ["block", "pass"])
    said = in_demo(root, "bypass", "reports", "--call", "--yes", "--wait", "90s")
    assert "git reset --hard" in said and "  applied" in said
    assert json.loads(in_demo(root, "bypasses", "--json"))["bypasses"] == []


def test_the_rule_that_refused_is_edited(root):
    assert trial(root, "commits", 3)["diagnosis"] == "guarding"
    in_demo(root, "edit-hook", "commits", EDITOR="sed -i.old /^enabled/s/true/false/")
    assert "enabled: false" in (root / "blog/.claude/hookify.push.local.md").read_text()
    assert verdicts(trial(root, "commits", 0)) == ["pass", "pass"]


def test_a_prompt_is_denied_and_when_it_is_asked_again_allowed(root):
    first = prompt_of(root, "links")
    assert (first["kind"], first["input"]) == ("permission", {"command": "npx linkinator docs/"})
    in_demo(root, "answer", "links", "deny", "Not now", "--question", first["id"], "--yes")
    assert comes_to_say(root, "links", "They say: Not now")
    assert wait_for(lambda: sessions(root)["links"]["state"] == "idle", 60)
    in_demo(root, "resume", "links", "Check them after all", "--yes")
    second = prompt_of(root, "links")
    assert second["id"] != first["id"]
    in_demo(root, "answer", "links", "allow", "--question", second["id"], "--yes")
    assert comes_to_say(root, "links", '"hook_permission_decision","decision":"allow"')


def test_a_question_is_answered(root):
    question = prompt_of(root, "signed")
    assert question["choices"] == ["Redis", "Postgres"]
    in_demo(root, "answer", "signed", "Redis", "--question", question["id"], "--yes")
    assert comes_to_say(root, "signed", "I will go with: Redis")


def test_a_loop_is_expected_and_renamed_in_both_worktrees(night, root):
    in_demo(root, "expect", "wishlist", "--yes")
    in_demo(root, "rename", "wishlist", "Reviewer", "--yes")
    found = sessions(root)
    for session in (found["wishlist"], found["checkout"]):
        assert (session["stuck"], session["gates"][0]["label"]) == (False, "Reviewer")
    assert night.config_file.is_relative_to(root) and "Reviewer" in night.config_file.read_text()


def test_a_row_is_snoozed_and_a_dead_one_dismissed(root):
    in_demo(root, "snooze", "refunds")
    assert "Retrain the fraud model" in in_demo(root, "status")
    in_demo(root, "dismiss", "fraud")
    assert "Retrain the fraud model" not in in_demo(root, "status")
    done = {(row["action"], row["result"]) for row in json.loads(in_demo(root, "audit", "--json"))["audit"]}
    assert done >= {("snooze", "applied"), ("dismiss", "applied")}


def test_a_dead_session_is_not_started_again(root):
    assert "claude --resume" in in_demo(root, "resume", "fraud", "--yes")
    in_demo(root, "resume", "fraud", "--background", "--yes", status=1)


async def test_a_drafted_supervisor_is_written_reloaded_and_restarted_from_its_session(night, root, monkeypatch):
    monkeypatch.setenv("PATH", demo_environment(root)["PATH"])

    def health():
        return {each.name: each.health for each in ui.app.snapshot.supervisors}

    async with following(night) as ui:
        await ui.press("/", *"ledger", "enter")
        await ui.sees("Sessions · 1 of")
        await ui.press("c", *"policyd", "enter")
        await ui.sees("a restart runs")
        await ui.press("right", "enter")
        await ui.until(lambda: health() == {"agent-supervisor": "down", "policyd": "down"})
        await ui.sees("Restart policyd, the daemon")
        await ui.press("R")
        await ui.sees("─ Restart policyd")
        await ui.press("right", "enter")
        await ui.until(lambda: health() == {"agent-supervisor": "down", "policyd": "up"})
    assert wait_for(lambda: sessions(root)["March"]["gates"][0]["streak"] == 0, 60)
    assert {finding["severity"] for finding in sessions(root)["March"]["findings"]} <= {"hint"}
