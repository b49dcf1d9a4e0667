"""The key `A` and its dialog, with the planners replaced by recorders."""

import pytest
from msgspec.structs import replace

from gatewatch.control.requests import Answer, Install
from gatewatch.model.questions import question_about
from gatewatch.model.session import Session
from gatewatch.model.snapshot import Snapshot
from tests.tui.harness import dashboard
from tests.tui.night import NOW

TOUCH = question_about("Bash", {"command": "touch first"}, "q1")
OPTIONS = [{"label": label, "description": f"About {label}"} for label in ("pg", "my", "lite")]
ASKED = [
    {"question": "Which db?", "options": OPTIONS},
    {"question": "Which tests?", "options": OPTIONS, "multiSelect": True},
]


def waiting(*questions, why_not=""):
    session = Session("one", "claude-code", "/shop", "", "waiting", last_activity=NOW, questions=list(questions))
    session.offers = {"answer": why_not}
    return Snapshot(NOW, [session])


@pytest.mark.slow(but_one_in=2)
@pytest.mark.parametrize(
    ("keys", "sent"),
    [
        (["right", "enter"], [Answer("one", "allow", [], "q1")]),
        (["right", "right", "enter"], [Answer("one", "deny", [""], "q1")]),
        (["tab", *"no q", "enter", "enter"], [Answer("one", "deny", ["no q"], "q1")]),
        (["tab", *"no", "enter", "left", "enter"], []),
        ([*"yYaA1", "enter"], []),
    ],
)
async def test_a_permission_prompt(paths, applied, keys, sent):
    async with dashboard(paths, waiting(TOUCH)) as ui:
        await ui.press("A")
        assert "touch first" in ui.line("command") and "enter to cancel · → for Allow" in ui.text()
        await ui.press(*keys)
    assert applied == sent


async def test_questions_take_numbers_or_words(paths, applied):
    async with dashboard(paths, waiting(question_about("AskUserQuestion", {"questions": ASKED}, "q1"))) as ui:
        await ui.press("A")
        await ui.press("enter", "enter", "enter")
        await ui.sees("no answer yet")
        await ui.press(*"1,2")
        await ui.sees("takes one option")
        await ui.press("ctrl+u", *"Mine", "enter", *"3 1")
        await ui.sees("Sends: lite, pg")
        await ui.press("enter", "enter")
    assert applied == [Answer("one", "allow", ["Mine", "lite, pg"], "q1")]


async def test_it_stays_on_its_prompt_and_says_when_that_closes(paths, applied):
    other = question_about("Bash", {"command": "rm -r build"}, "q2")
    async with dashboard(paths, waiting(TOUCH, other)) as ui:
        await ui.press("A")
        await ui.press("enter")
        await ui.press("right")
        await ui.push(waiting(other))
        await ui.sees("This prompt has closed")
        await ui.until(lambda: "more line" not in ui.text())
        assert "touch first" in ui.line("command") and "Allow" not in ui.text() and "Deny" not in ui.text()
        await ui.press("right", "enter")
    assert applied == []


async def test_what_is_out_of_view_masked_or_escaped_is_said(paths):
    command = "ls [/] \x1b[2K --password [masked]" + "\n" * 40 + "rm -r build"
    async with dashboard(paths, waiting(question_about("Bash", {"command": command}, "q1"))) as ui:
        await ui.press("A")
        await ui.sees("more lines below")
        assert all(text in ui.text() for text in ("ls [/] \\x1b[2K", "looks like a secret", "shown as escapes"))
        await ui.press("end")
        await ui.until(lambda: "more line" not in ui.text() and "│          rm -r build" in ui.text())


async def test_beside_another_hook_there_is_only_deny(paths, applied):
    async with dashboard(paths, waiting(replace(TOUCH, why_not_allow="it could overrule veto.sh"))) as ui:
        await ui.press("A")
        assert "overrule veto.sh" in ui.text() and "Allow" not in ui.text()
        await ui.press("right", "enter")
    assert [request.verdict for request in applied] == ["deny"]


async def test_without_the_hook_the_key_leads_to_it_or_says_why_not(paths, applied):
    async with dashboard(paths, waiting(replace(TOUCH, id=""), why_not="no hook waits")) as ui:
        await ui.press("A")
        await ui.sees("no hook waits")
        await ui.push(waiting(replace(TOUCH, id="", needs_install=True), why_not="not installed"))
        await ui.press("A")
        await ui.press("right", "enter")
    assert applied == [Install(answers=True)]
