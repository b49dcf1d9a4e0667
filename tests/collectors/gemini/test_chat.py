"""Recordings of the real client, read into events and into sessions."""

import json
import random
import shutil

import msgspec
import pytest

from gatewatch import events as e
from gatewatch.collectors.base import WRONG_SHAPE
from gatewatch.collectors.formats import format_of
from gatewatch.collectors.gemini.chat import ChatFormat
from tests.support.scratch import RECORDINGS

GEMINI = RECORDINGS / "gemini/0.72.0"
EVERY_FILE = sorted(GEMINI.rglob("*.jsonl"))


def records_of(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def parse(path, records=None, restart=False):
    parser, events = ChatFormat().parser(str(path), None), []
    for each in records_of(path) if records is None else records:
        parser.feed(each, events)
        if restart:
            parser = ChatFormat().parser(str(path), msgspec.msgpack.encode(parser))
    return events


def longest(name):
    return max((GEMINI / name).rglob("session-*.jsonl"), key=lambda path: path.stat().st_size)


def only(kind, name):
    return [event for event in parse(longest(name)) if isinstance(event, kind)]


@pytest.fixture
def place(scratch):
    return lambda name: shutil.copytree(GEMINI / name, scratch / "home/.gemini", dirs_exist_ok=True)


@pytest.mark.parametrize(
    ("name", "prompts", "blocks"),
    [
        ("interrupted", 1, 4), ("resumed", 2, 2), ("compressed", 1, 3), ("tui-clear", 3, 0), ("tui-declined", 3, 0),
        ("tui-halts", 4, 1), ("tui-hooks", 2, 0), ("loop", 1, 0), ("note", 1, 0), ("refused-prompt", 0, 0),
    ],
)  # fmt: skip
def test_prompts_are_told_from_blocked_stops(name, prompts, blocks):
    stops = [each for each in only(e.Refused, name) if each.event == "Stop"]
    assert (len(only(e.Prompt, name)), len(stops)) == (prompts, blocks)
    assert all(each.inferred != name.startswith("tui") for each in stops)


def test_an_editors_second_prompt_is_no_block():
    assert only(e.Refused, "acp") == []


def test_text_that_comes_long_after_a_reply_is_a_prompt():
    records = records_of(path := longest("resumed"))
    next(each for each in records if each.get("content") == [{"text": "Review is missing"}])["timestamp"] = "2027-06-01"
    assert "Review is missing" in [event.text for event in parse(path, records) if isinstance(event, e.Prompt)]


def test_a_resume_that_patches_nothing_keeps_its_prompt():
    path = longest("resumed")
    records = [each for each in records_of(path) if "$patch" not in each]
    assert [event.text[-8:] for event in parse(path, records) if isinstance(event, e.Prompt)] == [
        "[play:a]",
        "[play:b]",
    ]


def test_the_tui_names_hooks_and_tells_crashes_from_refusals():
    assert [(each.event, each.hook, each.message) for each in only(e.Refused, "tui-hooks")] == [
        ("PreToolUse", "no-push", "No pushing"),
        ("PreToolUse", "no-push", "No pushing"),
        ("PostToolUse", "lint", "Lint fails"),
        ("UserPromptSubmit", "secrets", "No secrets"),
    ]
    assert [(each.event, each.hook) for each in only(e.HookCrashed, "tui-hooks")] == [("Stop", "broken")]


def test_gatewatchs_own_words_are_no_refusals():
    notes = [(each.text.partition(": ")[2], each.holds_stop) for each in only(e.OwnWords, "note")]
    assert notes == [("use <make>", False), ("use <make>", False), ("run the tests", True)]
    assert [each.failed for each in only(e.ToolResult, "note")] == [False, True]
    assert [each.text for each in only(e.Prompt, "note")] == ["Finish the task. [play:a]"]
    assert [each.message for each in only(e.Refused, "tui-halts")] == ["Review is missing"]
    assert [each.message[:11] for each in only(e.TurnEnded, "tui-halts")] == ["(gatewatch)"] * 3 + [""]


def test_a_declined_call_is_a_refusal_and_a_cancelled_one_is_not():
    assert [each.kind for each in only(e.Refused, "tui-declined")] == ["user"]
    assert [each.cause for each in only(e.TurnEnded, "tui-declined")] == ["interrupted"] * 2


@pytest.mark.parametrize(("name", "event"), [("halted", "PreToolUse"), ("halted-after", "PostToolUse")])
def test_a_hook_ends_the_run(name, event, place, look):
    assert [(each.event, each.effect, each.message) for each in only(e.Refused, name)] == [
        (event, "halt", "Budget is spent")
    ]
    place(name)
    assert (look().state, look().turn.ending) == ("ended", "halted")


def test_an_interrupted_storm_keeps_its_blocks_and_says_that_they_are_inferred(place, look):
    place("interrupted")
    session = look()
    assert (session.agent, session.project, session.turn.ending) == ("gemini-cli", "/home/dev/shop", "interrupted")
    assert (session.gates[0].streak, session.cap.limit, session.tokens) == (4, None, 4 * 1050)
    assert list(session.inferred) == ["blocks"]


def test_a_streak_goes_on_in_the_files_that_clearing_the_context_begins(place, look):
    place("cleared")
    (gate,) = look().gates
    assert (gate.blocks, gate.max_streak, look().turn.number) == (3, 3, 1)


def test_a_subagent_belongs_to_its_session(place, look):
    place("subagent")
    (subagent,), (gate,) = look().subagents, look().gates
    assert (subagent.state, gate.subagent, gate.blocks) == ("ended", subagent.id, 1)


@pytest.mark.parametrize(("others", "attribution"), [([], "named"), (["./denies-in-json.sh"], "inferred")])
def test_a_hook_that_failed_is_certain_only_if_no_other_can_have_refused(place, look, others, attribution):
    hooks = [{"type": "command", "command": "./guard.sh", "name": "no-push"}]
    hooks += [{"type": "command", "command": command} for command in others]
    (place("tui-hooks") / "settings.json").write_text(json.dumps({"hooks": {"BeforeTool": [{"hooks": hooks}]}}))
    gate = next(gate for gate in look("[detect]\nrecent = 1e9").gates if gate.event == "PreToolUse")
    assert (gate.definition.command, gate.attribution) == ("./guard.sh", attribution)


def test_each_file_is_recognised_and_reads_the_same_across_restarts():
    for path in EVERY_FILE:
        assert format_of(str(path)).name == "gemini-chat"
        assert parse(path, restart=True) == parse(path), path


def test_wrongly_typed_fields_never_spoil_the_parser():
    chance = random.Random(1)
    for path in EVERY_FILE * 3:
        parser = ChatFormat().parser(str(path), None)
        for record in records_of(path):
            target = chance.choice([record, *record.get("toolCalls", [])])
            if chance.random() < 0.3:
                target[chance.choice(list(target))] = chance.choice([None, 7, "x", [1], {"a": []}, True, [[]]])
            events = []
            try:
                parser.feed(record, events)
            except WRONG_SHAPE:
                events = []
            for event in events:
                assert msgspec.msgpack.decode(msgspec.msgpack.encode(event), type=type(event)) == event
            parser = ChatFormat().parser(str(path), msgspec.msgpack.encode(parser))


def test_a_prompt_that_is_logged_under_the_session_before_a_clear_is_no_block(place):
    store = place("resumed") / "tmp/shop"
    (path,) = store.glob("chats/*")
    second = next(each for each in records_of(path) if each.get("content") == [{"text": "Review is missing"}])
    typed = {"sessionId": "earlier", "message": "Review is missing", "timestamp": second["timestamp"]}
    (store / "logs.json").write_text(json.dumps([typed]))
    assert "Review is missing" in [event.text for event in parse(path) if isinstance(event, e.Prompt)]


def test_a_run_that_waited_for_its_first_prompt_is_not_taken_for_headless():
    records = records_of(path := longest("interrupted"))
    records[0]["startTime"] = "2026-12-31T21:00:00.000Z"
    assert not any(isinstance(event, e.Refused) for event in parse(path, records))
