"""What a waiting session asks, from its transcript alone."""

import time

import pytest

from gatewatch.engine.transcripts.timeline import Timeline
from gatewatch.model.questions import cautions, question_about, whole_call
from gatewatch.model.status_json import session_json
from tests.support.rig import wait_for
from tests.support.transcript import Transcript

WHICH = {"question": "Which db?", "options": [{"label": "pg"}, {"label": "my"}]}


def wait(chat, client, what="permission prompt"):
    chat.register(client.pid, "waiting", time.time() - 90, waitingFor=what)


@pytest.mark.parametrize(
    ("tool", "given", "kind", "words", "choices"),
    [
        ("Bash", {"command": "touch\n first"}, "permission", "Run touch first?", ["allow", "deny"]),
        ("Edit", {"file_path": "/a/b.py"}, "permission", "Edit /a/b.py?", ["allow", "deny"]),
        ("mcp__db__drop", {"table": "t"}, "permission", 'Use mcp__db__drop {"table": "t"}?', ["allow", "deny"]),
        ("AskUserQuestion", {"questions": [WHICH, WHICH]}, "question", "Which db? (and 1 more)", ["pg", "my"]),
        ("AskUserQuestion", {"questions": 7}, "question", "Answer its question?", []),
        ("ExitPlanMode", {"plan": "# Move it\nAll."}, "plan", "Approve the plan “Move it”?", ["allow", "deny"]),
    ],
)
def test_the_open_call_is_put_in_words(chat, clients, look, tool, given, kind, words, choices):
    wait(chat.run().call(tool, **given), clients())
    shown = session_json(look())["question"]
    assert [shown[key] for key in ("id", "kind", "tool", "input")] == ["", kind, tool, given]
    assert (shown["words"], shown["choices"]) == (words, choices)


@pytest.mark.parametrize(
    ("tool", "given", "text"),
    [
        ("AskUserQuestion", {"questions": [WHICH]}, "Which db?"),
        ("ExitPlanMode", {"plan": "# Move it\nAll."}, "Approve the plan “Move it”?"),
        ("Bash", {"command": "touch first"}, "touch first"),
    ],
)
def test_the_timeline_has_a_question_in_words(chat, look, tool, given, text):
    chat.call(tool, **given)
    assert Timeline(look()).read()[-1].text == text


def test_of_one_replys_calls_the_first_is_asked_about(chat, clients, look):
    wait(chat.reply(chat.tool_use(command="touch one"), chat.tool_use(command="touch two")), clients())
    assert [question.words for question in look().questions] == ["Run touch one?"]


def test_no_question_unless_it_waits_at_a_prompt(chat, clients, look):
    chat.call().register((client := clients()).pid, "busy")
    assert session_json(look())["question"] is None
    wait(chat, client, "dialog open")
    assert look().questions == []


def test_with_calls_open_in_two_threads_it_is_a_guess_unless_one_runs(chat, claude, clients, look, scratch):
    Transcript(claude, parent=chat).prompt().call(command="touch theirs")
    chat.now += 10
    wait(chat.call(command=f"touch {scratch}/began; sleep 600"), idle := clients())
    assert look().questions[0].words.startswith("Probably: Run touch /")
    (claude / f"sessions/{idle.pid}.json").unlink()
    wait(chat, clients(script=f"sh -c \"eval 'touch {scratch}/began; sleep 600'; :\"; :"))
    assert wait_for((scratch / "began").exists)
    assert look().questions[0].words == "Run touch theirs?"


def test_a_secret_is_masked_and_that_is_said(chat, clients, look):
    wait(chat.call(command="deploy --password hunter2hunter2"), clients())
    (question,) = look().questions
    assert "hunter2" not in repr(question) and "secret" in cautions(question)[0]


def test_the_whole_call_hides_nothing():
    question = question_about("Bash", {"timeout": 5, "command": "ls\r\x1b[2K\u200b\n" + "x" * 9000})
    assert whole_call(question) == [("command", "ls\\r\\x1b[2K\\u200b\n" + "x" * 9000), ("timeout", "5")]
    assert ["escapes" in line for line in cautions(question)] == [True]
    assert cautions(question_about("Bash", {"command": "echo café\nls"})) == []
