import json

import pytest

from tests.support.scratch import kill_tree
from tests.support.systems import reads_a_shells_environment
from tests.support.transcript import Transcript
from tests.support.views import counts, kinds


def test_a_tool_call_resets_the_cap_but_not_the_streak(chat, look, clients):
    chat.blocked_stops(30, tool_between=True).blocked_stops(1).register(clients().pid)
    session = look()
    assert (counts(session), session.cap.count, session.cap.limit) == ({"review.sh": (31, 31, 31)}, 1, 8)
    assert session.stuck and not session.gave_up
    assert "resets the cap" in session.findings[0].explanation
    assert session.findings[0].tokens == 60 * 100


@pytest.mark.parametrize(("status", "streak"), [("busy", 3), ("idle", 0)])
def test_an_unanswered_stop_is_a_pass_only_once_the_client_is_idle(chat, look, clients, status, streak):
    chat.blocked_stops(3).say().register(clients().pid, status)
    assert counts(look()) == {"review.sh": (3, streak, 3)}


def test_a_client_killed_while_its_stop_hook_ran_did_not_pass(chat, look, clients):
    client = clients(script="exec sleep 600")
    chat.blocked_stops(3).say().register(client.pid)
    client.kill()
    client.wait()
    session = look()
    assert (session.state, kinds(session), session.stuck) == ("died", ["stop-storm"], False)


def test_a_silent_hook_has_not_passed_while_the_others_are_still_reporting(chat, look, clients):
    chat.say().feedback("a.sh").feedback("b.sh").say().feedback("a.sh").register(clients().pid)
    assert counts(look())["b.sh"] == (1, 1, 1)
    chat.say()
    assert counts(look())["b.sh"] == (1, 0, 1)


def test_hooks_that_take_turns_make_a_storm(chat, look):
    chat.blocked_stops(1, "a.sh").blocked_stops(1, "b.sh").blocked_stops(1, "a.sh")
    assert [(finding.kind, finding.count) for finding in look().findings] == [("stop-storm", 3)]


def test_an_interrupt_is_no_pass_and_the_streak_lasts_across_turns(chat, look):
    chat.blocked_stops(3).say().user("[Request interrupted by user]").prompt().run()
    assert (counts(look()), kinds(look())) == ({"review.sh": (3, 3, 3)}, [])
    chat.blocked_stops(1)
    assert kinds(look()) == ["stop-storm"]


def test_a_new_prompt_after_an_unblocked_stop_is_a_pass(chat, look):
    chat.blocked_stops(3).say().prompt().run()
    assert counts(look()) == {"review.sh": (3, 0, 3)}


@pytest.mark.parametrize(
    ("version", "blocks", "hit"), [("2.1.238", 9, True), ("2.1.238", 8, False), ("2.0.76", 9, False)]
)
def test_an_override_is_inferred_only_where_the_cap_was_reached(claude, look, version, blocks, hit):
    Transcript(claude, version=version).prompt().blocked_stops(blocks)
    session = look()
    assert (session.cap.hit, session.state) == (hit, "ended" if hit else "died")
    assert kinds(session) == ["cap-hit" if hit else "stop-storm"]
    assert session.gates[0].blocking != hit


def test_a_client_that_went_past_eight_blocks_has_no_known_cap(chat, look):
    chat.blocked_stops(12)
    assert (look().cap.limit, look().cap.hit) == (None, False)


def test_an_earlier_turns_silent_override_stays_on_record(chat, look):
    chat.blocked_stops(9).prompt().say()
    session = look()
    assert (kinds(session), [mark.cause for mark in session.unchecked]) == ([], ["cap"])


@reads_a_shells_environment
def test_the_cap_of_a_live_process_is_remembered_after_it_exits(claude, chat, look, clients):
    client = clients(env={"CLAUDE_CODE_STOP_HOOK_BLOCK_CAP": "2"})
    chat.register(client.pid)
    assert look().cap.limit == 2
    chat.blocked_stops(3)
    (claude / f"sessions/{client.pid}.json").unlink()
    kill_tree(client.pid)
    client.wait()
    assert kinds(look()) == ["cap-hit"]


def test_settings_beat_the_environment_and_zero_removes_the_cap(claude, chat, look, clients):
    (claude / "settings.json").write_text(json.dumps({"env": {"CLAUDE_CODE_STOP_HOOK_BLOCK_CAP": "0"}}))
    chat.blocked_stops(3).register(clients(env={"CLAUDE_CODE_STOP_HOOK_BLOCK_CAP": "2"}).pid)
    assert look().cap.limit is None


def test_an_expected_loop_is_counted_and_raises_nothing(chat, look):
    config = '[[gate]]\nmatch = "loop.sh"\nexpected = true'
    chat.blocked_stops(9, "loop.sh")
    assert (counts(look(config)), kinds(look(config))) == ({"loop.sh": (9, 9, 9)}, [])
    chat.run().blocked_stops(3, "review.sh")
    assert [(finding.kind, finding.count) for finding in look(config).findings] == [("stop-storm", 3)]


def test_the_threshold_is_a_setting(chat, look):
    chat.blocked_stops(2)
    assert (kinds(look()), kinds(look("[detect]\nstorm_stops = 2"))) == ([], ["stop-storm"])


def test_own_nudges_count_toward_the_cap_and_nothing_else(chat, look, clients):
    chat.say().attach("hook_additional_context", hookEvent="Stop", content=["(gatewatch) Read DEBUGGING.md"])
    chat.register(clients().pid)
    session = look()
    assert (session.gates, session.cap.count) == ([], 1)


def test_a_turn_that_the_operator_ended_is_unchecked_and_no_pass(chat, look):
    chat.blocked_stops(3).say().attach("hook_stopped_continuation", hookEvent="Stop", message="(gatewatch) Ended")
    session = look()
    assert (session.turn.ending, session.state, counts(session)) == ("operator", "ended", {"review.sh": (3, 3, 3)})
    assert [mark.cause for mark in session.unchecked] == ["operator"]


def test_a_goal_that_is_not_met_blocks_once_a_stop(chat, look):
    chat.attach("goal_status", met=False, condition="tests pass")
    for _ in range(3):
        chat.say().feedback("tests pass", "Two fail").attach(
            "goal_status", met=False, condition="tests pass", reason="Two fail"
        )
    assert counts(look()) == {"/goal": (3, 3, 3)}


@pytest.mark.parametrize(
    "hook", ["[ -f ok ] || exit 2", "echo '[x]: y' >&2; exit 2", "echo 'a]: b'", "Checking user's code"]
)
def test_brackets_in_the_command_and_the_reason(chat, look, hook):
    chat.say().feedback(hook, "[lint]: see [1]: here")
    (gate,) = look().gates
    assert (gate.hook, gate.message) == (hook, "[lint]: see [1]: here")


def test_history_that_is_appended_again_counts_once(chat, look):
    chat.blocked_stops(2)
    chat.raw(chat.path.read_bytes())
    assert counts(look()) == {"review.sh": (2, 2, 2)}


def test_a_typed_prompt_that_quotes_feedback_is_a_prompt(chat, look):
    chat.call().result("Exit code 1", error=True).say().prompt("Stop hook feedback:\n[x.sh]: what does this mean?")
    session = look()
    assert (session.gates, session.turn.failures) == ([], 0)


def test_a_subagents_storm_is_its_sessions(claude, chat, look, clients):
    chat.call("Agent").register(clients().pid)
    child = Transcript(claude, parent=chat).prompt().blocked_stops(3, tool_between=True)
    session = look()
    assert [(gate.event, gate.subagent) for gate in session.gates] == [("SubagentStop", child.agent)]
    assert session.stuck and session.subagents[0].state == "working"
