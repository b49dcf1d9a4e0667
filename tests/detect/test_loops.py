"""Refusal loops and dead ends."""

import pytest

PAGE = "/home/dev/shop/a.py"
NO_SANDBOX = "Exit code 1\nbwrap: setting up uid map: Permission denied"
NO_CHANNEL = "Tool permission request failed: Error: Stream closed"
NO_CLASSIFIER = "Auto mode could not evaluate this action and is blocking it for safety"


def alarms(session):
    return [finding.kind for finding in session.findings if finding.severity != "hint"]


def alternate(chat, rounds, command="npm install"):
    for _ in range(rounds):
        chat.deny(reason="This repository uses pnpm.", command=command).run(command="pwd")


def objected(chat, content, reason):
    chat.run("Write", file_path=PAGE, content=content)
    error = {"blockingError": f"[lint.sh]: {reason}", "command": "lint.sh"}
    chat.attach("hook_blocking_error", hookEvent="PostToolUse", toolUseID=chat.last_call, blockingError=error)


def test_the_fifth_refusal_of_one_call_is_a_loop_whatever_passed_between(chat, look):
    alternate(chat, 4)
    assert alarms(look()) == []
    alternate(chat, 1)
    finding = look().findings[0]
    assert (finding.kind, finding.count, finding.diagnosis) == ("refusal-loop", 5, "guarding")
    assert finding.summary == "guard.sh has refused `npm install` 5 times in this turn."
    assert "loop" not in str(alarms(look("[detect]\nloop_tries = 6")))


def test_a_loops_gate_holds_the_session_between_its_refusals(chat, look):
    alternate(chat, 4)
    assert look().holding_gates == []
    alternate(chat, 1)
    assert [(gate.label, gate.streak) for gate in look().holding_gates] == [("guard.sh", 0)]


@pytest.mark.parametrize("end", [lambda chat: chat.run(command="npm install"), lambda chat: chat.say().prompt()])
def test_a_loop_ends_when_the_call_passes_or_the_turn_does(chat, look, end):
    alternate(chat, 5)
    end(chat)
    alternate(chat, 1)
    assert alarms(look()) == []


@pytest.mark.parametrize(
    ("reason", "left"), [("policyd is unreachable", []), ("Do not install anything.", ["refusal-loop"])]
)
def test_an_outage_that_has_ended_leaves_no_loop(chat, look, reason, left):
    for command in ("npm install", "pip install six") * 5:
        chat.deny(reason=reason, command=command)
    assert "lockout" in alarms(look())
    chat.run(command="pwd")
    assert alarms(look()) == left


def test_an_agent_that_finished_in_spite_of_a_loop_needs_no_resuming(chat, look):
    alternate(chat, 5)
    chat.say()
    finding = look().findings[0]
    assert (finding.kind, finding.command) == ("refusal-loop", "") and "Leave the gate shut" in finding.action


@pytest.mark.parametrize(
    ("error", "kind"), [("This command requires approval", "refusal-loop"), (NO_CHANNEL, "dead-end")]
)
def test_one_call_that_the_client_keeps_refusing(chat, look, error, kind):
    for _ in range(5):
        chat.call(command="npm publish").result(error, error=True)
    finding = look().findings[0]
    assert (alarms(look()), finding.gates, finding.evidence[0]) == ([kind], [], error)


def test_different_refused_calls_are_no_loop(chat, look):
    for number in range(6):
        alternate(chat, 1, f"touch file{number}")
    assert alarms(look()) == []


def test_parallel_calls_are_one_try_of_a_loop(chat, look):
    calls = [chat.tool_use(command="npm install") for _ in range(6)]
    chat.reply(*calls)
    for call in calls:
        chat.result("PreToolUse:Bash hook error: [guard.sh]: No", error=True, call=call["id"])
    assert alarms(look()) == []


def test_a_lockout_replaces_the_loop(chat, look):
    for _ in range(6):
        chat.deny(command="npm install")
    assert alarms(look()) == ["lockout"]


def test_objections_to_one_file_in_the_same_words_are_a_loop_until_one_write_passes(chat, look, clients):
    chat.register(clients().pid)
    for number in range(5):
        objected(chat, f"x = {number}", "the linter has no config")
    assert look().findings[0].summary == "lint.sh has objected to `Write a.py` 5 times in this turn."
    chat.run("Write", file_path=PAGE, content="x = 9")
    assert alarms(look()) == ["refusal-loop"]  # The hook has not answered yet.
    chat.run(command="ls")
    assert alarms(look()) == []


def test_a_linter_that_finds_something_new_each_time_is_no_loop(chat, look):
    for number, fault in enumerate(("unused import", "long line", "bad name", "no docstring", "bare except", "tabs")):
        objected(chat, f"x = {number}", fault)
    assert alarms(look()) == []


@pytest.mark.parametrize(
    ("error", "subject"),
    [(NO_SANDBOX, "sandbox cannot start"), (NO_CHANNEL, "approvals are down"), (NO_CLASSIFIER, "auto mode is down")],
)
def test_three_replies_at_one_dead_end(chat, look, error, subject):
    for command in ("echo a > f", "printf a > f"):
        chat.call(command=command).result(error, error=True)
    assert alarms(look()) == []
    chat.call(command="echo a | tee f").result(error, error=True)
    session = look()
    assert (alarms(session), session.findings[0].subject, session.blocked) == (["dead-end"], subject, True)
    assert error.splitlines()[-1] in session.findings[0].evidence[0]
    chat.run(command="ls")
    assert "dead-end" not in alarms(look())


@pytest.mark.parametrize(
    "errors",
    [
        [NO_SANDBOX, NO_CHANNEL, NO_SANDBOX],
        ["Exit code 1\n2 tests failed"] * 3,
        ["Exit code 1\nFAILED test_jail\nbwrap: setting up uid map: Permission denied"] * 3,
    ],
)
def test_other_failures_are_no_dead_end(chat, look, errors):
    for number, error in enumerate(errors):
        chat.call(command=f"tool{number}").result(error, error=True)
    assert alarms(look()) == []
