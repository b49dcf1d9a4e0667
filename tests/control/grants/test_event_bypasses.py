"""Bypasses on the events beyond tools and stops."""

import pytest

from gatewatch.agents.claude.settings_edit import read_settings
from gatewatch.agents.claude.shim.entries import hooks_in
from gatewatch.collectors.claude.hook_input import hook_input
from gatewatch.collectors.transcript_end import latest_events
from gatewatch.control.actions import plan_bypass, plan_end_turn
from gatewatch.errors import GatewatchError
from gatewatch.events import Refused
from gatewatch.model.process import Process
from gatewatch.model.session import Session
from tests.control.grants.test_effect import GUARD, Night
from tests.support.scratch import RECORDINGS


def test_a_task_gates_bypass_is_applied_by_a_completed_task_alone(bench):
    bench.hooks(TaskCompleted=[GUARD], TaskCreated=[GUARD])
    night = Night(bench)
    night.bypass("TaskCompleted 0")
    assert [bench.call(GUARD, event).returncode for event in ("TaskCompleted", "TaskCreated")] == [0, 2]
    night.chat.run("TaskUpdate", taskId="1", status="in_progress")
    assert night.result() == ("pending", "")
    night.chat.call("TaskUpdate", taskId="1", status="completed").result("TaskCompleted hook feedback:\n[b.sh]: No")
    assert night.result() == ("no effect", "the gate let it go, but b.sh refused it: No")
    night.chat.run("TaskUpdate", taskId="1", status="completed")
    assert night.result() == ("applied", "")


def test_a_compaction_gates_bypass_waits_for_the_compaction(bench):
    bench.hooks(PreCompact=[GUARD])
    night = Night(bench)
    night.bypass("PreCompact 0")
    assert bench.call(GUARD, "PreCompact").returncode == 0
    night.chat.run()
    assert night.result() == ("pending", "")
    night.chat.add("system", subtype="compact_boundary")
    assert night.result() == ("applied", "")


def test_a_teammates_grant_reaches_it_by_id_or_by_name_and_nobody_else(bench):
    bench.hooks(TeammateIdle=[GUARD])
    bench.gate_fields = {"subagent": "abob-12ab"}
    bench.bypass("TeammateIdle 0")
    callers = [
        {"agent_id": "abob-12ab"},
        {"teammate_name": "bob"},
        {"teammate_name": "bo"},
        {"teammate_name": "bob", "agent_id": "abob-99"},
        {},
    ]
    assert [bench.call(GUARD, "TeammateIdle", **caller).returncode for caller in callers] == [0, 0, 2, 2, 2]


@pytest.mark.parametrize(
    ("event", "why"), [("PermissionRequest", "want of approval"), ("WorktreeCreate", "makes the worktree")]
)
def test_a_bypass_that_would_release_nothing_is_refused(bench, event, why):
    bench.hooks(**{event: [GUARD]})
    bench.session_fields = {"process": Process(1, 1.0, headless=True)}
    with pytest.raises(GatewatchError, match=why):
        bench.bypass(f"{event} 0")


def test_the_question_says_that_skipping_a_permission_hook_allows_nothing(bench):
    bench.hooks(PermissionRequest=[GUARD])
    plan = plan_bypass(bench.context(), [("one", "PermissionRequest 0")])
    assert any("allows nothing" in warning for warning in plan.warnings)


def test_ending_the_turn_is_no_way_out_of_wakes(bench):
    bench.hooks(Stop=[{"type": "command", "command": GUARD, "asyncRewake": True}])
    with pytest.raises(GatewatchError, match="wakes the agent after its turn has ended"):
        bench.do(plan_end_turn, "one")


def test_the_shims_check_covers_a_gate_that_no_tool_call_leads_to(bench):
    bench.hooks(PreCompact=[GUARD], ConfigChange=[GUARD])
    bench.install()
    checked = [hook.event for hook in hooks_in(read_settings(bench.user_settings).get("hooks"))]
    assert checked == ["PreToolUse", "PreCompact"]


@pytest.mark.parametrize(
    ("name", "wanted"),
    [
        ("2.1.238/task-completed-unnamed", {"task_id": "1", "task_subject": "Fix", "task_description": "Fix it"}),
        ("2.1.238/prompt-halted", {"prompt": "Finish the task. [play:a]"}),
        ("2.1.238/command-halted", {"command_name": "ship", "command_args": "now [play:a]"}),
        ("2.1.358/command-blocked", {"command_name": "ship", "prompt": "/ship now [play:a]"}),
    ],
)
def test_an_inferred_hook_is_tried_on_what_the_client_gave_it(name, wanted):
    (path,) = (RECORDINGS / "claude-code" / name).rglob("*.jsonl")
    refusal = next(event for event in latest_events(str(path), "", path.stem, None) if isinstance(event, Refused))
    session = Session(path.stem, "claude-code", "/home/dev/shop", "", "ended", files={"": str(path)})
    given = hook_input(session, None, refusal)
    assert {key: given[key] for key in wanted} == wanted
