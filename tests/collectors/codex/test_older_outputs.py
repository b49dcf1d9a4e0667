"""Output that older versions of Codex write, and the details of errors and patches."""

import json

import pytest

from gatewatch.events import ApiFailed, Refused, ToolCall, ToolResult
from gatewatch.times import parse_timestamp
from tests.collectors.codex.rollouts import event, item, kinds, meta, only, parse

NOW = parse_timestamp(meta()["timestamp"])
TURN = [meta(), event("task_started", turn_id="t1"), event("user_message", message="Go on.")]


def answered(output, tool="exec_command"):
    call = item("function_call", name=tool, call_id="c1", arguments='{"cmd": "make"}')
    (outcome,) = only(
        (ToolResult, Refused), parse([*TURN, call, item("function_call_output", call_id="c1", output=output)])
    )
    return outcome


@pytest.mark.parametrize("command", ["make", "cat <<E\nOutput:\nProcess exited with code 9\nE"])
@pytest.mark.parametrize(
    ("state", "text"),
    [("exited with code 0", ""), ("running with session ID 7", ""), ("exited with code 2", "Exit code 2\nno rule")],
)
def test_the_command_may_come_before_the_header(command, state, text):
    header = f"Command: /bin/sh -lc '{command}'\nChunk ID: 0a1b2c\nWall time: 0.1 seconds\nProcess {state}\n"
    result = answered(f"{header}Original token count: 2\nOutput:\nno rule\n")
    assert (result.ran, result.failed, result.text) == (True, bool(text), text)


@pytest.mark.parametrize(("code", "text"), [(0, ""), (3, "Exit code 3\nno rule")])
def test_a_result_may_be_json(code, text):
    result = answered(json.dumps({"output": "no rule", "metadata": {"exit_code": code}}), "shell")
    assert (result.ran, result.failed, result.text) == (True, bool(code), text)


PRINTED = 'touch: "a": Operation not permitted'
STREAMS = f'output: Output {{ stdout: Stream {{ text: "" }}, stderr: Stream {{ text: {json.dumps(PRINTED)} }} }}'
NESTED = f"CreateProcess {{ message: {json.dumps(f'Codex(Sandbox(Denied {{ {STREAMS} }}))')} }}"


@pytest.mark.parametrize(
    "output",
    [
        f"exec_command failed for `touch a`: {NESTED}",
        f"exec_command failed for `cd b\ntouch a`: {NESTED}",
        f"exec_command failed: SandboxDenied {{ message: {json.dumps(PRINTED)}, {STREAMS} }}",
        f"execution error: Sandbox(Denied {{ {STREAMS} }})",
    ],
)
def test_a_marked_sandbox_denial_is_a_refusal_in_the_commands_own_words(output):
    refused = answered(output)
    assert (refused.kind, refused.call, refused.message) == (
        "rule",
        "c1",
        f"The sandbox denied the command.\n{PRINTED}",
    )


def test_a_command_that_prints_a_denial_was_not_denied():
    result = answered(
        f"Command: cat log\nWall time: 0 seconds\nProcess exited with code 0\nOutput:\nexec failed: {NESTED}"
    )
    assert isinstance(result, ToolResult)
    assert not result.failed


def test_a_rejected_command_may_have_many_lines():
    refused = answered(
        'exec_command failed for `cd b\nmake`: CreateProcess { message: "Rejected(\\"rejected by user\\")" }'
    )
    assert refused.kind == "user"


def test_a_failed_mcp_request_is_a_failure():
    assert answered("resources/read failed: no such server", "read_mcp_resource").failed


def limits(short, long):
    windows = {"primary": (short, NOW + 60), "secondary": (long, NOW + 9000)}
    rates = {name: {"used_percent": used, "resets_at": resets} for name, (used, resets) in windows.items()}
    return event("token_count", info=None, rate_limits=rates)


@pytest.mark.parametrize(
    ("used", "info", "code", "resets"),
    [
        ((100, 40), "usage_limit_exceeded", "usage_limit_exceeded", NOW + 60),
        ((100, 100.0), "usage_limit_exceeded", "usage_limit_exceeded", NOW + 9000),
        ((20, "all"), "usage_limit_exceeded", "usage_limit_exceeded", 0),
        ((100, 40), {"http_connection_failed": {"http_status_code": 502}}, "http_connection_failed", 0),
        ((100, 40), None, "", 0),
    ],
)
def test_an_error_has_its_code_and_a_usage_limit_its_end(used, info, code, resets):
    ended = event("task_complete", error={"message": "No.", "codex_error_info": info})
    assert only(ApiFailed, parse([*TURN, limits(*used), ended], restart=True)) == [ApiFailed(NOW, "No.", code, resets)]


def test_an_error_recorded_apart_ends_the_turn_unless_the_model_replied():
    error, ended = event("error", message="Busy.", codex_error_info="server_overloaded"), event("task_complete")
    assert only(ApiFailed, parse([*TURN, error, ended], restart=True)) == [ApiFailed(NOW, "Busy.", "server_overloaded")]
    assert kinds(parse([*TURN, error, event("agent_message", message="Done."), ended]))[-1] == "TurnEnded"


@pytest.mark.parametrize("scripted", [False, True])
def test_patches_to_one_file_differ_by_what_they_write(scripted):
    def digest(line):
        patch = f"*** Begin Patch\n*** Add File: a.txt\n+{line}\n*** End Patch"
        name, text = ("exec", f"await tools.apply_patch({json.dumps(patch)});") if scripted else ("apply_patch", patch)
        (call,) = only(ToolCall, parse([*TURN, item("custom_tool_call", name=name, call_id="c1", input=text)]))
        return call.digest

    assert digest("one") == digest("one") != digest("two")


def test_a_patch_gives_all_its_files_and_its_change_to_the_settings():
    patch = "*** Add File: a.txt\n+prose\n*** Update File: .codex/config.toml\n@@\n-hooks = true\n+hooks = false\n"
    (call,) = only(ToolCall, parse([*TURN, item("custom_tool_call", name="apply_patch", call_id="c1", input=patch)]))
    assert (call.path, call.other_paths) == ("a.txt", (".codex/config.toml",))
    assert (call.replaced, call.content) == ("hooks = true", "hooks = false")


def test_a_command_that_succeeded_gives_its_output():
    assert answered("Wall time: 0 seconds\nProcess exited with code 0\nOutput:\nfine").output == "fine"
