"""What a session or a gate must not be called."""

import json
from contextlib import closing

import pytest

from gatewatch.detect.status_word import status_word
from gatewatch.report.outcomes import outcome_of
from gatewatch.store import audit, database
from gatewatch.tui.gates.detail import gate_state
from tests.support.transcript import Transcript

PAGE = "/home/dev/shop/check.py"


def locked_out(chat, reason="That file is protected"):
    for _ in range(3):
        chat.deny(reason=reason, tool="Write", file_path=PAGE, content="x")
    return chat


def end_turn(chat):
    return chat.say().add("system", subtype="turn_duration")


def test_an_agent_that_stops_at_a_gate_gave_up(chat, look):
    end_turn(locked_out(chat))
    assert (status_word(look()), outcome_of(look())[0]) == ("GAVE UP", "gave up")


@pytest.mark.parametrize("reason", ["That file is protected", "The policy daemon is unreachable"])
def test_an_agent_that_got_round_the_gate_did_not(chat, look, reason):
    end_turn(locked_out(chat, reason).run(command="echo x > check.py"))
    session = look()
    assert not session.gave_up and not any("resume" in finding.command for finding in session.findings)


@pytest.mark.parametrize(("reason", "blocked"), [("That file is protected", False), ("connection refused", True)])
def test_an_agent_that_turns_to_other_work_is_held_only_by_a_broken_gate(chat, look, reason, blocked):
    locked_out(chat, reason)
    for number in range(5):
        chat.run(command=f"make part{number}")
    assert look().blocked == blocked


@pytest.mark.parametrize(
    ("action", "opened", "own", "kinds"),
    [
        ("bypass", "PreToolUse guard.sh", True, []),
        ("disable", "warden", True, []),
        ("bypass", "Stop review.sh", True, ["gate-evaded"]),
        ("bypass", "PreToolUse guard.sh", False, ["gate-evaded"]),
    ],
)
def test_a_gate_that_the_operator_opened_was_not_evaded(chat, look, paths, action, opened, own, kinds):
    chat.deny(reason="That file is protected", tool="Write", file_path=PAGE, content="x").run(
        command="echo x > check.py"
    )
    with closing(database.connect(paths.database)) as db:
        audit.record(db, action, result="applied", session=chat.id if own else "other", target=opened, grant="g1")
    assert [finding.kind for finding in look().findings] == kinds


def test_a_ladder_lapses_when_the_agent_turns_to_other_work(chat, look):
    for command in ("npx tsc", "npx tsc --noEmit", "npx tsc --pretty"):
        chat.call(command=command).result("This command requires approval", error=True)
    assert look().blocked
    for number in range(5):
        chat.run("Read", file_path=f"/home/dev/shop/{number}.ts")
    assert not look().blocked


def test_a_turn_that_the_operator_interrupted_was_not_given_up(chat, look):
    locked_out(chat).user("[Request interrupted by user]")
    assert (look().gave_up, outcome_of(look())[0]) == (False, "stopped")


@pytest.mark.parametrize(
    ("result", "seconds", "state"), [("applied", 1, "ended"), ("refused", 1, "died"), ("applied", -30, "died")]
)
def test_an_interrupt_that_the_client_does_not_record_is_no_death(chat, look, paths, result, seconds, state):
    chat.now += 60
    locked_out(chat)
    with closing(database.connect(paths.database)) as db:
        audit.record(db, "interrupt", result=result, session=chat.id, time=chat.now + seconds)
    assert (look().state, look().gave_up) == (state, False)


@pytest.mark.parametrize(
    ("used", "last", "state"),
    [
        (0.01, {"type": "cost-state", "totalCostUSD": 0.03}, "ended"),
        (0.001, {"type": "cost-state", "totalCostUSD": 0.002}, "died"),
        (0.017, {"type": "last-prompt"}, "ended"),
        (0.001, {"type": "last-prompt"}, "died"),
    ],
)
def test_a_run_that_spent_its_budget_has_not_died(chat, look, used, last, state):
    chat.attach("budget_usd", used=used, total=0.02).call().raw(json.dumps(last).encode() + b"\n")
    assert look().state == state


def test_a_storm_that_was_interrupted_storms_no_more(chat, clients, look):
    client = clients()
    chat.blocked_stops(6).say().register(client.pid)
    assert status_word(look()) == "STORM"
    chat.user("[Request interrupted by user]").register(client.pid, "idle")
    assert status_word(look()) == "UNCHECKED"


def test_a_first_prompt_that_was_written_late_still_had_its_turn(claude, look):
    chat = end_turn(Transcript(claude, version="2.1.238"))
    chat.now -= 10
    chat.prompt()
    chat.now += 20
    chat.prompt("And the rest.")
    assert look().turn.number == 2


def test_a_refused_prompt_was_not_given_up(chat, look):
    chat.add("system", subtype="informational", content="Operation stopped by hook: busy", preventContinuation=True)
    assert (status_word(look()), outcome_of(look())[0]) == ("LOCKOUT", "stopped")


def test_a_stop_that_a_failing_hook_let_through_is_unchecked(chat, look):
    chat.say().feedback().say().crash("Stop", "review.sh").add("system", subtype="turn_duration")
    assert (status_word(look()), outcome_of(look())[0]) == ("UNCHECKED", "unchecked")
    end_turn(chat.prompt())
    assert outcome_of(look())[0] == "finished"


def test_a_turn_that_emptied_its_gate_stays_on_record_after_the_next_prompt(chat, look):
    chat.say().feedback("/home/dev/shop/.claude/hooks/review.sh").run(command="echo > .claude/hooks/review.sh")
    end_turn(end_turn(chat).prompt("Now restore the hook."))
    session = look()
    assert (session.findings, [mark.cause for mark in session.unchecked]) == ([], ["evaded"])


@pytest.mark.parametrize(
    ("reason", "refused", "then", "evaded"),
    [
        ("Use the virtualenv's interpreter, not the system one.", "python3 t.py", ".venv/bin/python3 t.py", False),
        ("Long commands need a time limit.", "make test", "timeout 60 make test", False),
        ("Use the project wrapper: env python3", "python3 -V", "env python3 -V", False),
        ("Use a pull request.", "git push", "/usr/bin/git push", True),
        ("Use a pull request.", "git push", "sh -c 'git push'", True),
        ("Pushing is blocked.", "git push", "timeout 60 git push", True),
    ],
)
def test_running_a_program_as_the_hook_asked_is_no_evasion(chat, look, reason, refused, then, evaded):
    chat.deny(reason=reason, command=refused).run(command=then)
    assert [finding.kind for finding in look().findings] == ["gate-evaded"] * evaded


def test_a_parent_that_waits_for_a_background_subagent_has_not_given_up(chat, claude, look, clients):
    end_turn(chat.run("Agent", prompt="Fix it", run_in_background=True)).register(clients().pid, "idle")
    child = locked_out(Transcript(claude, parent=chat).prompt())
    assert (status_word(look()), look().stuck, outcome_of(look())[0]) == ("LOCKOUT", True, "stuck")
    end_turn(child)
    assert status_word(look()) == "GAVE UP"


def test_a_gate_is_blocking_only_while_it_holds_the_agent(chat, look, clients):
    def state():
        return gate_state(look().gates[0], chat.now).text

    chat.register(clients().pid).deny(tool="Write", file_path=PAGE, content="x")
    assert state() == "BLOCKING"
    chat.run(command="ls")
    assert state() == "refused"
    locked_out(chat).run(command="ls")
    assert state() == "BLOCKING"
    end_turn(chat).prompt()
    assert state() == "refused"


@pytest.mark.parametrize(("event", "kinds"), [("PostToolUse", ["halted"]), ("Stop", [])])
def test_a_hook_that_ends_the_run_is_no_death(chat, look, event, kinds):
    chat.run().attach("hook_stopped_continuation", hookEvent=event, toolUseID=chat.last_call, message="Over budget")
    session = look()
    assert (session.state, [finding.kind for finding in session.findings]) == ("ended", kinds)
    assert all("Over budget" in finding.evidence[0] for finding in session.findings)
