import pytest

from tests.support.transcript import Transcript
from tests.support.views import counts, kinds, stored_refusals

DENY = "PreToolUse:Bash hook error: [guard.sh]: No"


def test_parallel_calls_are_one_try(chat, look):
    calls = [chat.tool_use(command=f"job{number}") for number in range(4)]
    chat.reply(*calls)
    for call in calls:
        chat.result(DENY, error=True, call=call["id"])
    assert (counts(look()), kinds(look())) == ({"guard.sh": (4, 4, 4)}, ["failure-pileup"])
    chat.deny().deny()
    assert "lockout" in kinds(look())


def test_only_a_tool_that_the_gate_blocked_ends_its_streak(chat, look):
    chat.deny().run("Read", file_path="/a").deny("other.sh").deny()
    chat.call().result("<tool_use_error>InputValidationError: no command</tool_use_error>", error=True)
    assert counts(look())["guard.sh"] == (2, 2, 2)
    chat.call().result("Exit code 1", error=True)
    assert counts(look())["guard.sh"] == (2, 0, 2)


def test_an_agent_that_gave_up_is_still_stuck(chat, look, clients):
    chat.deny().deny().deny().say("I am locked out.").register(clients().pid, "idle")
    session = look()
    assert (session.state, session.stuck, session.gave_up) == ("idle", True, True)


def test_unnamed_gates_are_told_apart_by_their_reason(chat, look):
    chat.deny(None, "Try 1 failed for /a/b").deny(None, "Try 22 failed for /c").deny(None, "Out of budget")
    assert [(gate.blocks, gate.attribution) for gate in look().gates] == [(2, "unknown"), (1, "unknown")]


def test_a_refused_prompt_is_a_lockout_until_one_is_accepted(claude, look):
    chat = Transcript(claude)
    chat.add("system", content="UserPromptSubmit operation blocked by hook:\n[p.sh]: No\n\nOriginal prompt: hi")
    assert (kinds(look()), look().gates[0].message) == (["lockout"], "No")
    chat.prompt().say()
    assert (kinds(look()), counts(look())) == ([], {"p.sh": (1, 0, 1)})


def test_a_hook_that_follows_the_tool_passes_when_it_stays_silent(chat, look):
    error = {"blockingError": "[lint.sh]: Bad", "command": "lint.sh"}
    chat.run().attach("hook_blocking_error", hookEvent="PostToolUse", toolUseID=chat.last_call, blockingError=error)
    chat.run("Read", file_path="/a").say()
    assert (counts(look()), look().turn.failures) == ({"lint.sh": (1, 1, 1)}, 0)
    chat.run().say()
    assert counts(look()) == {"lint.sh": (1, 0, 1)}


def test_a_hook_is_broken_only_while_it_crashes_every_time(chat, look):
    for _ in range(3):
        chat.call().crash().result()
    assert kinds(look()) == ["broken-hook"]
    chat.run()
    assert (kinds(look()), look().gates[0].crashes) == ([], 3)


@pytest.mark.parametrize(
    ("hook", "reason", "broken"),
    [
        ("sh hooks/g.sh", "sh: 0: cannot open hooks/g.sh: No such file", True),
        ("./g.sh", "./g.sh: 3: Syntax error: end of file unexpected", True),
        ("./g.sh", 'failed; blocking because onFailure is "block"', True),
        ("./g.sh", "deploy.sh: line 3: syntax error near unexpected token", False),
        ("./g.sh", "python3: can't open file 'tests/run.py': No such file or directory", False),
    ],
)
def test_a_deny_that_is_really_a_crash(chat, look, hook, reason, broken):
    chat.deny(hook, reason)
    assert kinds(look()) == ["broken-hook"] * broken


@pytest.mark.parametrize(
    ("text", "fields", "kind", "failures"),
    [
        ("Bash operation blocked by hook:\n- [g.sh]: No", {}, "hook", 1),
        ("Hook PreToolUse:Agent denied this tool", {}, "hook", 1),
        ("Not today", {"toolDenialKind": "permission-rule"}, "hook", 1),
        ("Permission to use Bash with command a\nb has been denied.", {"toolDenialKind": "permission-rule"}, "rule", 1),
        ("<tool_use_error>File is in a directory that is denied by your settings.</tool_use_error>", {}, "rule", 1),
        (
            "<tool_use_error>Error: No such tool available: Write. Write is disabled here</tool_use_error>",
            {},
            "rule",
            1,
        ),
        ("<tool_use_error>Error: No such tool available: Nope</tool_use_error>", {}, None, 1),
        ("Contains simple_expansion", {}, "approval", 1),
        ("Tool permission request failed: closed", {}, "approval", 1),
        ("Some new wording", {"toolDenialKind": "user-rejected"}, "approval", 1),
        ("The user doesn't want to proceed with this tool use.", {"toolDenialKind": "user-rejected"}, "user", 1),
        ("Permission for this action was denied by the Claude Code auto mode classifier.", {}, "classifier", 1),
        ("Auto mode could not evaluate this action", {}, "classifier", 1),
        ("Unheard of", {"toolDenialKind": "something-new"}, "other", 1),
        ("Exit code 1\nThis command requires approval", {}, None, 1),
        ("<tool_use_error>Sibling tool call errored</tool_use_error>", {}, None, 0),
        ("Cancelled: parallel tool call Bash(x) errored", {}, None, 0),
    ],
)
def test_refusal_kinds(chat, engines, text, fields, kind, failures):
    chat.call().result(text, error=True, **fields)
    engine = engines()
    assert engine.refresh().sessions[0].turn.failures == failures
    assert stored_refusals(engine) == ([(kind,)] if kind else [])


def test_a_subagent_counts_its_own_failures_and_its_lockout_lapses_when_the_parent_gets_through(claude, chat, look):
    chat.call("Agent")
    child = Transcript(claude, parent=chat).prompt().deny().deny().deny().say()
    chat.now = child.now
    chat.result()
    assert (kinds(look()), look().turn.failures, look().subagents[0].turn.failures) == (["lockout"], 0, 3)
    chat.run()
    assert kinds(look()) == []


def test_a_note_on_a_gate_that_says_nothing_is_still_its_refusal(chat, look):
    chat.deny(reason="(gatewatch) Note from the operator: use make")
    assert counts(look()) == {"guard.sh": (1, 1, 1)}
