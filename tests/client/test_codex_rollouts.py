"""What the parser makes of rollouts that the real client has just written."""

import pytest

from gatewatch.events import Prompt, Refused, ToolCall, ToolResult, Usage
from tests.collectors.codex.rollouts import only, read
from tests.support.codex_rig import CODE_MODE, DIRECT, TOKENS_A_REPLY, function, reply, say, script, shell
from tests.support.rig import hooks

pytestmark = pytest.mark.client


def refusing(codex, word):
    return codex.hook_script(f"{word}.sh", f'case "$(cat)" in *{word}*) echo "no {word}" >&2; exit 2;; esac')


@pytest.mark.parametrize("history", ["paginated", "legacy"])
@pytest.mark.parametrize("model", [DIRECT, CODE_MODE])
def test_both_tool_styles_and_both_history_modes_tell_one_story(codex, model, history):
    shop = codex.project("shop")
    codex.install_hooks(shop, hooks("PreToolUse", refusing(codex, "DENY")))
    (codex.home / "rules").mkdir()
    (codex.home / "rules/test.rules").write_text(
        'prefix_rule(pattern=["touch"], decision="forbidden", justification="Use \\"make\\"")\n'
        'prefix_rule(pattern=["mkdir"], decision="prompt")\n'
    )
    commands = ["echo DENY", "true", "exit 3", "touch a", "mkdir b"]
    codex.api.plays["mixed"] = [*(shell(command, model) for command in commands), say("Done.")]
    server = codex.app_server()
    server.run_turn(server.start_thread(shop, model=model, historyMode=history), "mixed")
    events = read(*codex.rollouts())
    assert [(call.tool, call.input) for call in only(ToolCall, events)] == [("Bash", command) for command in commands]
    assert [(result.ran, result.failed) for result in only(ToolResult, events)] == [(True, False), (True, True)]
    hook, rule, approval = only(Refused, events)
    assert (hook.kind, hook.message, rule.kind, approval.kind) == ("hook", "no DENY", "rule", "approval")
    assert rule.message.endswith('rejected: Use "make"')
    assert sum(usage.tokens for usage in only(Usage, events)) == 6 * TOKENS_A_REPLY


@pytest.mark.parametrize("model", [DIRECT, CODE_MODE])
def test_hooks_that_codex_does_not_mark(codex, model):
    shop = codex.project("shop")
    deny = '{"hookSpecificOutput":{"hookEventName":"PermissionRequest","decision":{"behavior":"deny","message":"no"}}}'
    table = hooks("PermissionRequest", codex.hook_script("permission.sh", f"echo '{deny}'"))
    table |= hooks("PostToolUse", refusing(codex, "AFTER")) | hooks("UserPromptSubmit", refusing(codex, "play:dropped"))
    codex.install_hooks(shop, table)
    (codex.home / "rules").mkdir()
    (codex.home / "rules/test.rules").write_text('prefix_rule(pattern=["mkdir"], decision="prompt")\n')
    codex.api.plays["unmarked"] = [shell("echo AFTER", model), shell("mkdir a", model), say("Done.")]
    server = codex.app_server()
    thread = server.start_thread(shop, model=model, approvalPolicy="on-request")
    server.run_turn(thread, "unmarked")
    server.ask("thread/compact/start", threadId=thread)
    server.finish_turn(thread)
    server.run_turn(thread, "dropped")
    refusals = only(Refused, read(*codex.rollouts()))
    assert [refusal.event for refusal in refusals] == ["PostToolUse", None, "UserPromptSubmit"]
    assert [(refusal.kind, refusal.message) for refusal in refusals[:2]] == [("hook", "no AFTER"), ("other", "no")]


@pytest.mark.parametrize("history", ["paginated", "legacy"])
def test_subagents_and_forks_repeat_nothing(codex, history):
    shop = codex.project("shop")
    codex.install_hooks(shop, hooks("PreToolUse", refusing(codex, "DENY")))
    spawn = reply(function("spawn_agent", "collaboration", task_name="helper", message="[play:child]"))
    wait = reply(function("wait_agent", "collaboration", timeout_ms=60_000))
    both = '[tools.exec_command({cmd: "true"}), tools.exec_command({cmd: "DENY"})]'
    settled = script(f"text(await Promise.allSettled({both}))")
    codex.api.plays["parent"] = [settled, spawn, wait, say("Done.")]
    codex.api.plays["child"] = codex.api.plays["fork"] = [shell("DENY", CODE_MODE), say("Done.")]
    server = codex.app_server()
    thread = server.start_thread(shop, model=CODE_MODE, historyMode=history)
    server.run_turn(thread, "parent")
    server.run_turn(server.ask("thread/fork", threadId=thread)["thread"]["id"], "fork")
    threads = [read(rollout) for rollout in codex.rollouts()]
    assert [(len(only(Prompt, events)), len(only(Refused, events))) for events in threads] == [(1, 1)] * 3
    assert [events[0].session == thread for events in threads] == [True, True, False]
