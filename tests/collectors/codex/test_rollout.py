import contextlib
import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatewatch.collectors.codex.rollout import RolloutFormat
from gatewatch.events import ApiFailed, Event, Prompt, Prose, Refused, Thread, ToolCall, ToolResult, TurnEnded, Usage
from tests.collectors.codex.rollouts import (
    CODEX,
    THREAD,
    event,
    item,
    kinds,
    meta,
    only,
    parse,
    ran,
    read,
    recorded,
    records_of,
)

ROLLOUTS = sorted(CODEX.rglob("rollout-*"))
LATER = "01a2ab9f-0000-7000-8000-000000000000"
EARLIER = "01a2ab9d-0000-7000-8000-000000000000"


def call(name="exec_command", **arguments):
    return item("function_call", name=name, call_id="c", arguments=json.dumps(arguments or {"cmd": "make"}))


def answer(text):
    return item("function_call_output", id="fco", call_id="c", output=text)


def rejected(reason):
    return f"exec_command failed: CreateProcess {{ message: {json.dumps(f'Rejected({json.dumps(reason)})')} }}"


@pytest.mark.parametrize("path", ROLLOUTS, ids=lambda path: path.parents[4].name)
def test_a_restart_after_any_record_changes_nothing(path):
    assert parse(records_of(path), path, restart=True) == read(path)


def test_each_hook_of_a_shared_record_is_a_refusal_with_its_own_id():
    refusals = only(Refused, read(*recorded("storm-recovered")))
    assert len({refusal.id for refusal in refusals}) == 7
    assert [(refusal.event, refusal.hook, refusal.message) for refusal in refusals[:2]] == [
        ("Stop", "stop:1:/home/dev/.codex/hooks.json", "tests are <failing> & red"),
        ("Stop", "stop:3:/home/dev/.codex/hooks.json", "todo list not empty"),
    ]


def test_legacy_history_gives_each_thing_once():
    events = read(*recorded("legacy-history"))
    stop = ["Reply", "Prose", "Usage"]
    assert kinds(events) == [
        *["Prompt", "Reply", "ToolCall", "Usage", "Refused", "Reply", "ToolCall", "Usage", "ToolResult"],
        *[*stop, "Refused", "StopChecked"] * 2,
        *[*stop, "StopChecked", "TurnEnded"],
    ]
    assert sum(usage.tokens for usage in only(Usage, events)) == 5 * 1050
    assert events[0].default_cap == 0


def test_only_calls_that_reached_their_gates_count_as_run():
    results = only(ToolResult, read(*recorded("failures")))
    assert [result.failed for result in results] == [False, True, True, False, True, True]
    assert [result.ran for result in results] == [True, True, True, True, False, False]


def test_a_subagent_skips_its_parents_history():
    parent, child = map(read, recorded("subagent"))
    assert {(thread.session, thread.title) for thread in only(Thread, child)} == {(parent[0].session, "helper")}
    assert [refusal.event for refusal in only(Refused, child)] == ["PreToolUse", "SubagentStop", "SubagentStop"]
    assert [ended.cause for ended in only(TurnEnded, child)] == ["done"]
    assert len(only(Prompt, child)) == 1


@pytest.mark.parametrize(
    "own_record",
    [event("task_started", turn_id=LATER), event("thread_settings_applied", thread_id=THREAD, thread_settings={})],
)
def test_a_legacy_fork_skips_its_copy_of_the_parent(own_record):
    copied = [meta(id=EARLIER), event("task_started", turn_id=EARLIER), event("user_message", message="old")]
    events = parse([meta(forked_from_id=EARLIER), *copied, own_record, event("user_message", message="new")])
    assert [prompt.text for prompt in only(Prompt, events)] == ["new"]
    assert {thread.session for thread in only(Thread, events)} == {THREAD}


def test_the_file_name_stands_in_for_a_lost_first_line():
    assert parse([event("user_message", message="hi")])[0].session == THREAD


@pytest.mark.parametrize(
    ("text", "kind", "message"),
    [
        ("Command blocked by PreToolUse hook: no\nreally", "hook", "no\nreally"),
        ("Tool call blocked by PreToolUse hook: no. Tool: view_image", "hook", "no"),
        (rejected('`rm "a"` rejected: keep it'), "rule", '`rm "a"` rejected: keep it'),
        (rejected("rejected by user"), "user", "rejected by user"),
        (rejected("approval required by policy, but AskForApproval is set to Never"), "approval", None),
        ("approval policy is Never; reject command — you cannot ask", "approval", None),
        ("patch rejected: writing outside of the project; rejected by user approval settings", "approval", None),
        (rejected("This action was rejected due to unacceptable risk.\nReason: x"), "classifier", None),
        (rejected("something new"), "other", "something new"),
    ],
)
def test_refusals_are_told_by_their_wording(text, kind, message):
    (refusal,) = only(Refused, parse([call(), answer(text)]))
    assert (refusal.kind, refusal.call) == (kind, "c")
    assert message in (None, refusal.message)


@pytest.mark.parametrize(
    ("reason", "crashed"),
    [
        ("PreToolUse hook failed. exit 1", True),
        ("python3: can't open file '/h/guard.py': [Errno 2] No such file or directory", True),
        ("Tests failed:\npython3: can't open file 't.py': [Errno 2] No such file or directory", False),
    ],
)
def test_a_deny_that_is_really_a_crash(reason, crashed):
    (refusal,) = only(Refused, parse([call(), answer(f"Command blocked by PreToolUse hook: {reason}")]))
    assert refusal.crashed is crashed


def test_a_command_that_cannot_start_is_a_failure():
    events = parse([call(), ran("make", -1, "c"), answer(rejected("Failed to create unified exec process: no folder"))])
    assert kinds(events) == ["Reply", "ToolCall", "ToolResult"]
    assert events[-1].failed


def test_a_command_that_prints_a_refusal_is_not_refused():
    text = (
        "Chunk ID: 1\nWall time: 0 seconds\nProcess exited with code 0\nOutput:\nCommand blocked by PreToolUse hook: x"
    )
    assert kinds(parse([call(), answer(text + "\nProcess exited with code 1")])) == ["Reply", "ToolCall", "ToolResult"]


def test_a_prompt_that_quotes_a_block_is_not_one():
    content = [{"text": '<hook_prompt hook_run_id="stop:0:/x">no</hook_prompt>'}]
    typed = {"content_item_kinds": ["user.text"]}
    assert not parse([item("message", role="user", content=content, internal_chat_message_metadata_passthrough=typed)])


def test_a_replaced_output_is_a_post_tool_block():
    events = parse([call(), ran("make", call="c"), answer("lint failed")])
    assert only(ToolResult, events)[0].ran
    assert [(refusal.event, refusal.message) for refusal in only(Refused, events)] == [("PostToolUse", "lint failed")]


def test_an_interrupted_call_neither_ran_nor_failed():
    events = parse(
        [call(), answer("Wall time: 1.4 seconds\naborted by user"), event("turn_aborted", reason="interrupted")]
    )
    assert [(result.failed, result.ran) for result in only(ToolResult, events)] == [(False, False)]
    assert only(TurnEnded, events)[0].cause == "interrupted"


def test_parallel_calls_share_a_reply():
    narration = event("agent_message", message="Both.", phase="commentary")
    events = parse([narration, call(), call("view_image", path="a.png")])
    assert kinds(events) == ["Reply", "Prose", "ToolCall", "ToolCall"]
    assert only(Prose, events)[0].final is False


def test_an_mcp_tool_has_the_name_that_hooks_see_and_can_fail():
    asked = item("function_call", name="find", namespace="mcp__docs", call_id="c", arguments="{}")
    done = event("item_completed", item={"type": "McpToolCall", "id": "c", "status": "failed"})
    events = parse([asked, done, answer("Wall time: 0 seconds\nOutput:\nno index")])
    assert only(ToolCall, events)[0].tool == "mcp__docs__find"
    assert only(ToolResult, events)[0].failed


def test_an_api_error_ends_the_turn():
    events = parse([event("task_started"), event("task_complete", error={"message": "usage limit"})])
    assert kinds(events) == ["ApiFailed"]
    assert only(ApiFailed, events)[0].message == "usage limit"


def test_an_empty_turn_is_a_refused_prompt_but_a_compaction_is_not():
    started, complete = event("task_started"), event("task_complete", turn_id=LATER)
    assert only(Refused, parse([started, complete]))[0].event == "UserPromptSubmit"
    summary = item("message", role="assistant", content=[{"text": "Summary"}], phase="final_answer")
    assert not parse([started, summary, event("context_compacted"), complete])


def test_token_counts_stand_in_for_usage_records_and_count_once():
    def count(total, last):
        info = {"total_token_usage": {"total_tokens": total}, "last_token_usage": {"total_tokens": last}}
        return event("token_count", info=info)

    events = parse([count(10, 10), count(10, 10), event("token_count", info=None), count(25, 15)])
    assert [usage.tokens for usage in only(Usage, events)] == [10, 15]


def test_a_compressed_or_archived_rollout_keeps_its_identity():
    identity = RolloutFormat().identity
    assert identity("/c/sessions/2026/rollout-a.jsonl") == identity("/c/archived_sessions/rollout-a.jsonl.zst")
    assert identity("/c/sessions/rollout-a.jsonl") != identity("/c/sessions/rollout-b.jsonl")


def _tables(value):
    if isinstance(value, dict) and value:
        yield value
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from _tables(inner)


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(ROLLOUTS), st.randoms(use_true_random=True))
def test_wrongly_typed_fields_never_reach_an_event_or_the_stored_parser(path, random):
    parser, events = RolloutFormat().parser(str(path), None), []
    for record in records_of(path):
        for table in list(_tables(record)):
            if random.random() < 0.3:
                table[random.choice(list(table))] = random.choice([None, 7, True, 1.5, "x", [1], [{}], {"a": 1}, 2**63])
        with contextlib.suppress(AttributeError, LookupError, TypeError):  # The reader counts these as damage.
            parser.feed(record, events)
    assert RolloutFormat().parser(str(path), msgspec.msgpack.encode(parser)) == parser
    for each in events:
        assert isinstance(each, Event)
        assert msgspec.msgpack.decode(msgspec.msgpack.encode(each), type=type(each)) == each
