"""The replay of transcripts finds the alarms of every turn, not only of the last."""

import pytest
from click.testing import CliRunner

from benchmarks.alarms import main


def replay(folder):
    result = CliRunner().invoke(main, [str(folder)])
    assert result.exit_code == 0, result.output
    return result.output


def test_an_alarm_of_an_earlier_turn_is_listed_once(chat, claude):
    for _ in range(4):
        chat.deny()
    chat.say().prompt().run().say()
    output = replay(claude)
    assert "Turns: 2\nAlarms: 1 lockout\n" in output and str(chat.path) in output


def test_a_hook_that_crashes_in_every_turn_is_one_alarm(chat, claude):
    for _ in range(6):
        chat.call().crash().result().say().prompt()
    assert "Alarms: 1 broken-hook\n" in replay(claude)


@pytest.mark.parametrize(("seconds", "alarms"), [(8, "none"), (120, "1 lockout")])
def test_a_refused_prompt_alarms_only_if_nobody_tries_again(chat, claude, seconds, alarms):
    chat.add("system", subtype="informational", content="Operation stopped by hook: busy", preventContinuation=True)
    chat.now += seconds
    chat.prompt().say()
    assert f"Alarms: {alarms}\n" in replay(claude)


def test_trouble_that_passes_within_the_hold_back_sends_nothing(chat, claude):
    chat.deny().deny().deny().run().say()
    assert "Alarms: none\n" in replay(claude)


def test_a_file_that_stops_in_mid_turn_is_listed_apart(chat, claude):
    chat.call()
    output = replay(claude)
    assert f"stops-mid-turn  {chat.path}" in output and "Alarms: none\n" in output
