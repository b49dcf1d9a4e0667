"""Copilot's event log, mostly as the real client wrote it."""

import copy
import random
from pathlib import Path

import pytest

from gatewatch import events
from gatewatch.collectors.base import WRONG_SHAPE
from gatewatch.collectors.formats import format_of
from gatewatch.collectors.wrapping import wrapped
from gatewatch.detect.tracker import Tracker
from gatewatch.times import iso
from tests.collectors.copilot.logs import COPILOT, START, blocked, only, parse, record, recorded
from tests.support.copilot_rig import TOKENS_A_REPLY

NAMES = sorted(folder.name for folder in COPILOT.iterdir())


def trackers(found):
    threads = {}
    for event in found:
        if isinstance(event, events.Thread):
            thread = threads.setdefault(event.subagent, Tracker(event.session, event.subagent, "copilot-cli", 5))
            thread.describe(event)
        else:
            thread.feed(event)
    return threads


@pytest.mark.parametrize("name", NAMES)
def test_a_recording_is_recognised_and_reads_the_same_after_any_restart(name):
    assert format_of(str(next((COPILOT / name).rglob("events.jsonl")))).name == "copilot-events"
    assert parse(recorded(name), restart=True) == parse(recorded(name))


def test_each_refusal_is_told_apart():
    found = parse(recorded("denials"))
    calls = {call.id: call.input for call in only(events.ToolCall, found)}
    refusals = {calls[each.call]: each for each in only(events.Refused, found)}
    assert {call: (each.event or each.kind, each.crashed) for call, each in refusals.items()} == {
        "echo deny": ("PreToolUse", False),
        "echo crash": ("PreToolUse", True),
        "echo two": ("PreToolUse", False),
        "echo dirty": ("PostToolUse", False),
        "touch made": ("PermissionRequest", False),
        "rm old": ("rule", False),
        "/srv/secret": ("approval", False),
    }
    assert [refusals[call].message for call in ("echo deny", "echo dirty")] == ["Not on main", "Lint fails"]
    assert refusals["echo crash"].message.startswith("exit 1: boom\n")
    assert [(each.hook, calls[each.call]) for each in only(events.HookCrashed, found)] == [
        ("/home/dev/guard.sh", "echo slow")
    ]
    failed = [(calls[each.call], each.ran) for each in only(events.ToolResult, found) if each.failed]
    assert failed == [("ls missing", True), ("{}", False)]
    assert only(events.ApiFailed, found)[0].message == "400 The model is unknown"


def test_own_words_are_no_refusal_and_no_prompt():
    found = parse(recorded("denials")) + parse(recorded("note"))
    assert [(words.text, words.holds_stop) for words in only(events.OwnWords, found)] == [
        ("(gatewatch) Stop here", False),
        ("(gatewatch) Use the staging database", False),
        ("(gatewatch) Read the log first", True),
    ]
    assert len(only(events.Prompt, found)) == 2


@pytest.mark.parametrize(
    ("quoted", "named"),
    [(wrapped("./gate.sh", Path("/d/wrap/copilot-cli.sh"), Path("/h")), "./gate.sh"), ("./ga…", None)],
)
def test_a_timeout_names_the_hook_inside_a_wrapped_line_and_none_from_a_cut_one(quoted, named):
    error = {"message": f"HookTimeoutError: Hook command timed out after 30 seconds: {quoted}"}
    assert only(events.HookCrashed, parse([record("hook.end", hookType="agentStop", error=error)]))[0].hook == named


def test_a_subagent_has_its_own_tokens_and_no_cap():
    main, child = trackers(parse(recorded("subagent"))).values()
    assert (main.at.tokens, main.default_cap) == (2 * TOKENS_A_REPLY, 8)
    assert (child.at.tokens, child.default_cap, child.title) == (4 * TOKENS_A_REPLY, 0, "child")
    assert (child.turn.ending, list(main.ended_subagents)) == ("done", [child.subagent])


def test_a_verdict_that_is_written_before_its_reply_does_not_end_the_streak():
    def early(number):
        output = {"decision": "block", "reason": "No sources"}
        return [
            record("hook.start", hookType="subagentStop", hookInvocationId=f"{number}", input={"agentId": "child"}),
            record("hook.end", hookType="subagentStop", hookInvocationId=f"{number}", output=output),
            record("assistant.message", agent="child", content="Found it."),
            record("user.message", agent="child", content="", source="system"),
        ]

    child = trackers(parse([each for number in range(5) for each in early(number)], restart=True))["child"]
    child.close_stop(START, passed=False)
    assert [tally.streak for tally in child.gates.tallies.values()] == [5]


def test_only_the_reason_of_a_block_is_taken_for_feedback():
    def queued(text):
        return record("user.message", content=text, delivery="queued")

    steering = record("user.message", content="Be brief", delivery="steering")
    found = parse([blocked(), steering, queued("Also fix the docs"), *[queued("Review is missing")] * 2])
    assert [prompt.text for prompt in only(events.Prompt, found)] == ["Also fix the docs", "Review is missing"]


def test_a_ninth_block_that_is_sent_on_is_no_cap():
    again = [
        record("assistant.message", content="Done."),
        blocked(),
        record("user.message", content="Review is missing"),
    ]
    assert not only(events.TurnEnded, parse([*again * 12, record("session.shutdown")]))
    ended = only(events.TurnEnded, parse([*again * 8, *again[:2], record("user.message", content="Go on")]))
    assert [each.cause for each in ended] == ["cap"]
    woken = [*again * 8, *again[:2], record("system.notification"), again[0]]
    assert [each.cause for each in only(events.TurnEnded, parse(woken))] == ["cap"]


def test_a_fork_leaves_out_what_it_copied():
    start, *copied = recorded("cap-hit")
    later = 10**8
    start["data"] |= {"sessionId": "fork", "startTime": iso(START + later)}
    found = parse([start, *copied, record("user.message", later + 1, content="Try again")])
    assert [type(each) for each in found if not isinstance(each, events.Thread)] == [events.Usage, events.Prompt]
    assert found[0].session == "fork"


def test_a_patch_names_its_files_and_what_it_takes_out_of_a_hook_file():
    patch = "*** Begin Patch\n*** Update File: .github/hooks/a.json\n-agentStop\n*** Add File: b\n+x\n*** End Patch"
    asked = record("assistant.message", toolRequests=[{"toolCallId": "1", "name": "apply_patch", "arguments": patch}])
    (call,) = only(events.ToolCall, parse([asked]))
    assert (call.tool, call.writes, call.path, call.other_paths) == ("Edit", True, ".github/hooks/a.json", ("b",))
    assert call.replaced == "agentStop"


@pytest.mark.parametrize("name", NAMES)
def test_wrongly_typed_fields_never_spoil_the_stored_parser(name):
    chance, records = random.Random(name), recorded(name)
    for _ in range(8):
        spoilt = []
        for each in copy.deepcopy(records):
            tables = [each, each["data"], *(value for value in each["data"].values() if value and type(value) is dict)]
            if table := chance.choice(tables):
                table[chance.choice(list(table))] = chance.choice([None, 7, "x", [1], {"a": []}, True])
            try:
                parse([each])
            except WRONG_SHAPE:
                continue
            spoilt.append(each)
        assert trackers(parse(spoilt, restart=True)) == trackers(parse(spoilt))
