"""The next step fits what the session offers."""

import pytest
from msgspec.structs import replace

from gatewatch.detect.advice import advise
from gatewatch.detect.api_errors import api_error
from gatewatch.detect.turn_state import TurnState
from gatewatch.model.gate import RunningHook
from gatewatch.model.process import Process
from gatewatch.model.setup import EnvValue, Setup
from tests.tui.night import NOW, finding, gate, session

HOOK = gate("Stop", "review.sh", 9, "No").definition
IN_A_PLUGIN = replace(HOOK, form="exec", scope="plugin")
OVERRIDE = {"CLAUDE_CODE_SHELL_PREFIX": EnvValue("/bin/other", "/home/dev/shop/.claude/settings.json")}
AT_A_TERMINAL = {"process": Process(4121, 1.0)}


def advice(kind, hook=HOOK, pids=(), tested="fails", **fields):
    held = replace(gate("Stop", "review.sh", 9, "No"), definition=hook, running=[RunningHook(NOW, pid) for pid in pids])
    held.tested = tested
    found = finding(kind, "", 9, held if kind != "stalled" or pids else None)
    advise(session("shop", "till", gates=[held], findings=[found], **fields))
    return found.action, found.command.removeprefix("gatewatch ")


@pytest.mark.parametrize(
    ("fields", "words", "command"),
    [
        ({}, "bypass it, or end the turn", "bypass till-000 --gate review.sh"),
        ({"setup": Setup((HOOK, replace(HOOK, scope="managed")))}, "managed policy", ""),
        ({"setup": Setup((HOOK,), OVERRIDE)}, "or interrupt the session", "interrupt till-000"),
        ({"setup": Setup((HOOK,), OVERRIDE), **AT_A_TERMINAL}, "press Esc", ""),
        ({"hook": IN_A_PLUGIN, "setup": Setup((IN_A_PLUGIN, HOOK))}, "for, or end the turn", "end-turn till-000"),
        ({"hook": replace(IN_A_PLUGIN, form="prompt")}, "Mend the hook, or", "interrupt till-000"),
        ({"hook": IN_A_PLUGIN}, "or interrupt the session", "interrupt till-000"),
    ],
)
def test_for_a_storm(fields, words, command):
    action, found = advice("stop-storm", **fields)
    assert words in action and found == command


def test_an_undiagnosed_gate_is_tested_first_if_it_can_be():
    action, command = advice("stop-storm", tested="")
    assert action == "Test the gate first. Fix what the hook asks for, bypass it, or end the turn."
    assert command == "test-gate till-000 --gate review.sh"
    assert advice("stop-storm", replace(HOOK, form="prompt"), tested="")[1].startswith("bypass ")
    assert advice("stop-storm", tested="passes")[0].endswith("Wait for the agent's next try.")


@pytest.mark.parametrize(
    ("fields", "command"),
    [
        ({}, "interrupt till-000"),
        (AT_A_TERMINAL, ""),
        ({"pids": [77]}, "kill --hook till-000"),
        ({"pids": [77, 78]}, "kill --pid 77 till-000"),
        ({"pids": [77], "hook": replace(HOOK, scope="managed")}, "interrupt till-000"),
    ],
)
def test_for_a_stall(fields, command):
    assert advice("stalled", **fields)[1] == command


def test_a_session_that_works_on_is_not_advised_to_resume():
    assert [advice("api-error", state=state)[1] for state in ("working", "idle")] == ["", "resume till-000"]


@pytest.mark.parametrize(("error", "verb"), [("Prompt is too long", "attach"), ("API Error: 529 Overloaded", "resume")])
def test_a_request_to_carry_on_is_advised_only_where_it_can_work(error, verb):
    found = api_error(TurnState(ending_text=error))
    hooks = Setup((replace(HOOK, event="PreCompact"),))
    advise(session("shop", "till", findings=[found], state="idle", setup=hooks))
    assert found.command == f"gatewatch {verb} till-000"
    assert ("PreCompact hook review.sh" in found.action) == (verb == "attach")


def test_the_storm_of_a_client_that_died_is_not_said_to_go_on():
    held = gate("Stop", "review.sh", 9, "No")
    found = finding("stop-storm", "", 9, held)
    advise(session("shop", "till", gates=[held], findings=[found], state="died"))
    assert found.explanation == "The client died while its stop was still refused, so its work is unchecked."
