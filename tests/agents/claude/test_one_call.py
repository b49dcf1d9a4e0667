"""A bypass that is held to the refused call, through the real shim."""

import json

import pytest

from gatewatch.control.actions import plan_bypass
from gatewatch.errors import GatewatchError

GUARD = "echo 'No resets' >&2; exit 2"
RESET = {"command": 'git reset --hard "é" *', "description": "Reset"}
WRITE = {"file_path": "/srv/a.txt", "content": "line\n" * 5000}


def refuse(bench, *calls):
    """The transcript holds these refused calls, in this order."""
    bench.hooks(PreToolUse=[GUARD])
    lines = []
    for number, (tool, given) in enumerate(calls):
        head = {"sessionId": "one", "cwd": "/srv", "timestamp": f"2026-01-01T00:00:0{number}Z"}
        use = {"type": "tool_use", "id": f"t{number}", "name": tool, "input": given}
        words = f"PreToolUse:{tool} hook error: [{GUARD}]: No resets"
        result = {"type": "tool_result", "tool_use_id": f"t{number}", "is_error": True, "content": words}
        lines += [
            head | {"type": "assistant", "uuid": f"a{number}", "message": {"id": f"m{number}", "content": [use]}},
            head | {"type": "user", "uuid": f"u{number}", "message": {"content": [result]}},
        ]
    transcript = bench.paths.claude_dirs[0] / "projects/p/one.jsonl"
    transcript.parent.mkdir(parents=True, exist_ok=True)
    transcript.write_text("".join(json.dumps(line) + "\n" for line in lines))
    bench.gate_fields = {"blocks": len(calls) or 1, "message": "No resets"}
    bench.session_fields = {"files": {"": str(transcript)}}


def passes(bench, given, tool="Bash", cwd="/srv", session="one"):
    fields = {"session_id": session, "cwd": cwd, "hook_event_name": "PreToolUse", "tool_name": tool}
    data = json.dumps(fields | {"tool_input": given, "tool_use_id": "t9"}, separators=(",", ":"), ensure_ascii=False)
    return bench.run(GUARD, data.encode() + b"\n").returncode == 0


def test_only_the_call_that_was_shown_passes_and_only_once(bench):
    refuse(bench, ("Bash", {"command": "git clean -f"}), ("Bash", RESET))
    bench.bypass("PreToolUse 0", only_call=True)
    assert [grant.call for grant in bench.context().snapshot.grants] == [RESET["command"]]
    shown = json.dumps(RESET["command"], ensure_ascii=False)
    for other in [
        {"command": "git clean -f"},
        {"command": RESET["command"] + "; rm -rf ~"},
        {"command": 'git reset --hard "é" a'},
        {"command": "rm -rf ~", "description": f'","command":{shown}}}'},
        {"description": "no command"},
        {"inner": RESET},
        RESET | {"dangerouslyDisableSandbox": True},
    ]:
        assert not passes(bench, other), other
    assert not passes(bench, RESET, cwd="/srv/other")
    assert not passes(bench, RESET, tool="PowerShell")
    assert not passes(bench, RESET, session="two")
    reworded = {"description": 'Try "again"\\', "timeout": 5000, "command": RESET["command"]}
    assert [passes(bench, reworded), passes(bench, reworded)] == [True, False]


def test_a_write_is_known_by_its_content_from_any_folder(bench):
    refuse(bench, ("Write", WRITE))
    bench.bypass("PreToolUse 0", only_call=True)
    assert not passes(bench, WRITE | {"content": WRITE["content"] + "x"}, "Write")
    assert not passes(bench, WRITE | {"description": "x"}, "Write")
    assert passes(bench, WRITE, "Write", cwd="/elsewhere")


@pytest.mark.parametrize("keep", [0, 3, -1])
def test_a_description_of_the_call_that_is_cut_short_opens_nothing(bench, keep):
    refuse(bench, ("Bash", RESET))
    file = bench.paths.data_dir / "grants" / bench.bypass("PreToolUse 0", only_call=True) / "one-call"
    file.write_bytes(b"".join(file.read_bytes().splitlines(keepends=True)[:keep]))
    assert not passes(bench, RESET) and not passes(bench, {"description": "x"})


def test_the_plan_shows_the_whole_call_but_for_its_secrets_and_can_keep_to_an_earlier_one(bench):
    first = {"command": "curl -H 'Authorization: Bearer abcdefgh12345678abcdefgh' x\n" + "#" * 9000 + "; rm end"}
    refuse(bench, ("Bash", first))
    [(refusal, words)] = plan_bypass(bench.context(), [("one", "PreToolUse 0")]).calls.items()
    assert words.startswith("Bash, in /srv\ncommand: curl") and words.endswith("rm end") and "abcdefgh" not in words
    refuse(bench, ("Bash", first), ("Bash", RESET))
    assert plan_bypass(bench.context(), [("one", "PreToolUse 0")], refusals=[refusal]).calls == {refusal: words}
    assert "git reset" in str(plan_bypass(bench.context(), [("one", "PreToolUse 0")]).calls)


def test_a_call_that_cannot_be_singled_out_is_refused(bench):
    refuse(bench)
    with pytest.raises(GatewatchError, match="cannot be singled out"):
        bench.bypass("PreToolUse 0", only_call=True)
    bench.hooks(Stop=[GUARD], PreToolUse=[{"type": "command", "command": "false", "args": []}])
    keys = {gate.event: gate.key for gate in bench.session("one").gates}
    for event, cause in (("Stop", "not asked about one tool call"), ("PreToolUse", "only the shim can tell")):
        with pytest.raises(GatewatchError, match=cause):
            bench.bypass(keys[event], only_call=True)


def test_code_that_hides_behind_a_mask_is_warned_of(bench):
    refuse(bench, ("Bash", {"command": 'API_TOKEN="abcd1234efgh5678;$(touch x)" ls', "password": "hunter2hunter2"}))
    plan = plan_bypass(bench.context(), [("one", "PreToolUse 0")], only_call=True)
    assert "hunter2" not in str(plan.calls)
    assert "touch x" in str(plan.calls) or "may run more than is shown" in str(plan.warnings)


def test_a_wider_bypass_says_that_the_call_shown_is_not_all(bench):
    refuse(bench, ("Bash", RESET))
    plans = [plan_bypass(bench.context(), [("one", "PreToolUse 0")], **terms) for terms in ({}, {"once": True})]
    assert [plan.warnings[0].split(",")[0] for plan in plans] == [
        "Every call passes",
        "The next call of that tool passes",
    ]
    assert "the one shown" not in str(plan_bypass(bench.context(), [("one", "PreToolUse 0")], only_call=True).warnings)


def test_the_call_that_was_shown_is_kept_when_the_gate_has_since_refused_another_in_other_words(bench):
    refuse(bench, ("Bash", RESET))
    shown = plan_bypass(bench.context(), [("one", "PreToolUse 0")], only_call=True).calls
    refuse(bench, ("Bash", RESET), ("Bash", {"command": "git clean -f"}))
    transcript = bench.paths.claude_dirs[0] / "projects/p/one.jsonl"
    transcript.write_text("Keep your files".join(transcript.read_text().rsplit("No resets", 1)))
    bench.gate_fields["message"] = "Keep your files"
    assert plan_bypass(bench.context(), [("one", "PreToolUse 0")], only_call=True, refusals=[*shown]).calls == shown
