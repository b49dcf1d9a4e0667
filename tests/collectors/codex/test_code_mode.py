import json

import msgspec
import pytest

from gatewatch.collectors.codex.javascript import scan
from gatewatch.collectors.codex.rollout import RolloutFormat
from gatewatch.events import Refused, ToolCall, ToolResult
from tests.collectors.codex.rollouts import NAME, item, only, parse, ran, read, recorded

DENIAL = "Command blocked by PreToolUse hook: no"
BOTH = '[tools.exec_command({cmd: "a"}), tools.exec_command({cmd: "b"})]'


def script(source):
    return item("custom_tool_call", name="exec", call_id="s", input=source)


def output(state, *printed, call="s"):
    parts = [f"Script {state}\nWall time 0.1 seconds\nOutput:\n", *printed]
    return item("custom_tool_call_output", id="out", call_id=call, output=[{"text": part} for part in parts])


def chunk(text="", **fields):
    return json.dumps({"chunk_id": "ab", "wall_time_seconds": 0.1, **fields, "output": text})


def story(events):
    """Each call's input, and what came of it."""
    inputs = {call.id: call.input for call in only(ToolCall, events)}
    told = []
    for event in only((ToolResult, Refused), events):
        if isinstance(event, Refused):
            told.append((inputs.get(event.call), event.event or event.kind))
        else:
            told.append((inputs[event.call], "failed" if event.failed else "ran" if event.ran else "unknown"))
    return told


def test_the_recording_tells_of_the_inner_commands():
    assert story(read(*recorded("code-mode"))) == [
        ("echo hello", "ran"),
        ("exit 3", "failed"),
        ("exit 4", "failed"),
        ("echo DENYME 1", "PreToolUse"),
        ("echo DENYME 2", "PreToolUse"),
        ("echo DENYME caught", "unknown"),
        ("touch forbidden", "rule"),
        ("touch /home/dev/outside.txt", "failed"),
        (None, "Stop"),
        (None, "Stop"),
    ]


@pytest.mark.parametrize(
    ("source", "command"),
    [
        ("await tools.exec_command({workdir: '/a', cmd: 'echo \\'(\\' \\u00e9'})", "echo '(' é"),
        ("await tools.exec_command({cmd: `a\nb`})", "a\nb"),
        ("await tools.exec_command({note: ', cmd: \"x\",', cmd: 'y'})", "y"),
        ("await tools.exec_command({cmd: `rm ${name}`})", None),
        ("await tools.exec_command({cmd: 'rm ' + name})", None),
    ],
)
def test_only_a_fixed_command_is_read_from_the_source(source, command):
    (call,), straight = scan(source)
    assert (call.arguments.get("cmd"), straight) == (command, True)


def test_comments_and_strings_hold_no_calls():
    assert scan("// tools.a()\n/* tools.b() */ text('if tools.c()')") == ([], True)


@pytest.mark.parametrize(
    "source",
    [
        'try { await tools.exec_command({cmd: "a"}) } catch {}',
        'await tools.exec_command({cmd: "a"}).catch(text)',
        'if (late) await tools.exec_command({cmd: "a"})',
        'tools.exec_command({cmd: "a"})',
    ],
)
def test_a_completed_script_is_no_pass_if_it_could_hide_a_denial(source):
    assert story(parse([script(source), output("completed")])) == [("a", "unknown")]


def test_a_straight_script_that_completes_has_run_its_calls():
    assert story(parse([script('await tools.view_image({path: "a"})'), output("completed")])) == [("a", "ran")]


def test_a_denial_falls_on_the_call_that_had_not_run():
    source = "; ".join(f'await tools.exec_command({{cmd: "{name}"}})' for name in "abc")
    events = parse([script(source), ran("a"), output("failed", f"Script error:\n{DENIAL}")])
    assert story(events) == [("a", "ran"), ("b", "PreToolUse"), ("c", "unknown")]


def test_a_denial_among_calls_in_flight_blames_none_of_them():
    events = parse([script(f"await Promise.all({BOTH})"), output("failed", f"Script error:\n{DENIAL}")])
    assert story(events) == [("", "PreToolUse"), ("a", "unknown"), ("b", "unknown")]
    assert {call.tool for call in only(ToolCall, events)} == {"Bash"}


def test_denials_that_are_caught_and_printed_count_once_each():
    source, reason = script(f"text(await Promise.allSettled({BOTH}))"), {"reason": DENIAL}
    twice = output("completed", json.dumps([reason]), DENIAL)
    assert story(parse([source, ran("a"), twice])) == [("a", "ran"), ("b", "PreToolUse")]
    events = parse([source, output("completed", json.dumps([reason, reason]))])
    assert story(events) == [("a", "PreToolUse"), ("b", "PreToolUse")]
    assert len({refusal.id for refusal in only(Refused, events)}) == 2


def test_a_command_that_prints_a_denial_is_not_denied():
    source = script(f"text(await Promise.race({BOTH}))")
    assert not only(Refused, parse([source, ran("a", output=DENIAL), output("completed", DENIAL)]))
    assert not only(Refused, parse([source, output("completed", chunk(DENIAL, exit_code=0))]))


def test_a_loop_reports_every_command():
    source = script("for (const cmd of all) await tools.exec_command({cmd})")
    events = parse([source, ran("a"), ran("b", 1, "exec-2"), output("completed", chunk(exit_code=1))])
    assert story(events) == [("{cmd}", "ran"), ("b", "failed")]


def test_legacy_history_has_only_the_printed_result():
    events = parse(
        [script('text(await tools.exec_command({cmd: "a"}))'), output("completed", chunk("oh", exit_code=3))]
    )
    assert [(result.failed, result.text) for result in only(ToolResult, events)] == [(True, "Exit code 3\noh")]


def test_the_end_of_an_older_command_is_no_pass():
    source = script('try { await tools.exec_command({cmd: "a"}) } catch {}')
    assert story(parse([source, ran("a", started_at_ms=1000), output("completed")])) == [("a", "unknown")]


def test_a_script_that_yields_is_followed_through_wait():
    wait = item("function_call", name="wait", call_id="w", arguments='{"cell_id": "7"}')
    records = [script('await tools.exec_command({cmd: "a"})'), output("running with cell ID 7"), wait]
    events = parse([*records, output("failed", f"Script error:\n{DENIAL}", call="w")])
    assert story(events)[-1] == ("a", "PreToolUse")


@pytest.mark.parametrize(
    ("error", "outcome"), [("lint failed", ("a", "PostToolUse")), ("TypeError: x", ("", "failed"))]
)
def test_an_error_after_the_last_call(error, outcome):
    records = [script('await tools.exec_command({cmd: "a"})'), ran("a"), output("failed", f"Script error:\n{error}")]
    assert story(parse(records)) == [("a", "ran"), outcome]


def test_the_stored_parser_holds_no_command():
    parser = RolloutFormat().parser(NAME, None)
    parser.feed(script('await tools.exec_command({cmd: "login hunter2"})'), [])
    assert parser.tools.scripts
    assert b"hunter2" not in msgspec.msgpack.encode(parser)
