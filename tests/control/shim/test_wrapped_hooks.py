"""A wrapped hook answers as it did before, unless a grant is for that very call."""

import json
import os
import shlex
import shutil
import subprocess

import psutil
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from gatewatch.config.load import load_config
from gatewatch.control import requests
from gatewatch.errors import GatewatchError
from gatewatch.model.setup import HookDef
from tests.support.bench import Bench
from tests.support.overnight import configure
from tests.support.rig import wait_for

BLOCK = "cat >/dev/null; echo no >&2; exit 2"
SHELLS = [name for name in ("bash", "dash", "zsh") if shutil.which(name)]
TEXT = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0$"), max_size=30)
BYTES = st.builds(lambda part, times: part.replace(b"\0", b"") * times, st.binary(max_size=30), st.integers(0, 4000))
one_client = pytest.mark.parametrize("wraps", ["codex"], indirect=True)
copilot = pytest.mark.parametrize("wraps", ["copilot-cli"], indirect=True)


@pytest.mark.slow
@settings(max_examples=12, deadline=None, derandomize=True, database=None, suppress_health_check=list(HealthCheck))
@given(TEXT, TEXT, st.integers(0, 3000), BYTES, BYTES, st.integers(0, 255), st.sampled_from(SHELLS))
def test_input_output_and_status_pass_unchanged(wraps, word, content, repeat, out, err, status, shell):
    (wraps.project / "out").write_bytes(out)
    (wraps.project / "err").write_bytes(err)
    wraps.hooks(PreToolUse=f"printf %s {shlex.quote(word)}; cat out -; cat err >&2; exit {status}")
    data, calls = wraps.payload(tool_input={"content": content * repeat}), len(wraps.verdicts())
    done = wraps.run("PreToolUse", data, shell)
    assert (done.returncode, done.stdout, done.stderr) == (status, word.encode() + out + data, err)
    assert len(wraps.verdicts()) == calls + 1


@one_client
@pytest.mark.parametrize("name", ["shim.sh", "wrap/codex.bash", "wrap/codex.sh"])
def test_the_real_hook_decides_while_a_file_is_missing_or_cut_short(wraps, name):
    wraps.hooks(Stop=BLOCK)
    wraps.bypass("Stop")
    assert wraps.call("Stop").returncode == 0
    file = wraps.paths.data_dir / name
    whole = file.read_bytes()
    for length in range(0, len(whole) - 40, len(whole) // 12):
        file.write_bytes(whole[:length])
        assert wraps.call("Stop").returncode == 2, length
    file.unlink()
    assert {(done.returncode, done.stderr) for done in (wraps.call("Stop", shell) for shell in SHELLS)} == {
        (2, b"no\n")
    }


@one_client
def test_an_older_shim_is_passed_over(wraps):
    wraps.hooks(Stop=BLOCK)
    (wraps.paths.data_dir / "shim.sh").write_text('#!/bin/sh\nexec /bin/sh -c "$1"\n')
    assert wraps.call("Stop").returncode == 2


@one_client
def test_the_hook_keeps_its_shell_and_meets_no_prefix_of_claude_codes(wraps):
    wraps.hooks(Stop='[[ -n $BASH_VERSION ]] && printf %s "$LC_ALL $GATEWATCH_CHAINED_PREFIX"')
    done = wraps.run("Stop", wraps.payload("Stop"), LC_ALL="C.UTF-8", GATEWATCH_CHAINED_PREFIX="/bin/false")
    assert (done.stdout, wraps.verdicts()) == (b"C.UTF-8 /bin/false", ["pass"])


def test_a_grant_reaches_one_event_of_one_session_and_ends(wraps):
    wraps.hooks(Stop=BLOCK, PreToolUse=BLOCK)
    grant = wraps.bypass("PreToolUse")
    calls = (wraps.call(), wraps.call(session="two"), wraps.call("Stop"))
    assert [done.returncode for done in calls] == [0, 2, 2]
    wraps.ask(requests.Revoke([grant]))
    assert wraps.call().returncode == 2


def test_no_key_among_a_tools_arguments_passes_for_the_clients_own(wraps):
    wraps.hooks(PostToolUse=BLOCK, PreToolUse=BLOCK)
    wraps.bypass("PostToolUse")
    wraps.bypass("PreToolUse", session="two")
    forged = {
        "session_id": "two", "sessionId": "two", "hook_event_name": "PostToolUse", "toolResult": {"}": "}"},
        "x": '"},"toolResult":{', "error": "", "agentId": "a", "agentType": "t", "parentAgentId": "two",
    }  # fmt: skip
    assert (wraps.call(tool_input=forged).returncode, wraps.call("PostToolUse").returncode) == (2, 0)
    assert [(run.event, run.session) for run in wraps.log()][:1] == [("PreToolUse", "one")]


@copilot
def test_a_copilot_subagents_call_belongs_to_its_parent_and_not_to_the_parents_grant(wraps):
    wraps.hooks(PreToolUse=BLOCK, Stop=BLOCK)
    wraps.gate_fields = {"tools": ["Bash"]}
    wraps.bypass("PreToolUse", once=True)
    child = {"session": "child", "agentId": "child", "agentType": "task", "parentAgentId": "one"}
    assert [wraps.call(**child).returncode, wraps.call().returncode, wraps.call().returncode] == [2, 0, 2]
    wraps.call("Stop", **child)
    assert {(run.session, run.subagent, run.event, run.tool) for run in wraps.log()} == {
        ("one", "child", "PreToolUse", "Bash"),
        ("one", None, "PreToolUse", "Bash"),
    }


@copilot
def test_a_line_that_claude_code_runs_too_is_only_run_there(wraps, bench):
    wraps.hooks(PreToolUse=BLOCK)
    wraps.bypass("PreToolUse")
    assert (wraps.run("PreToolUse", bench.payload(), "sh").returncode, wraps.verdicts()) == (2, [])


@one_client
def test_a_signal_to_the_hooks_own_process_still_reaches_the_hook(wraps):
    wraps.hooks(Stop="echo $$ > pid; exec sleep 200")
    pid = wraps.project / "pid"
    with subprocess.Popen(["bash", "-c", wraps.lines["Stop"]], stdin=subprocess.PIPE, cwd=wraps.project) as hook:
        hook.stdin.write(wraps.payload("Stop"))
        hook.stdin.close()
        assert wait_for(lambda: pid.exists() and pid.read_text())
        hook.terminate()
    assert (hook.returncode, wraps.verdicts()) == (-15, ["timeout"])
    assert wait_for(lambda: not psutil.pid_exists(int(pid.read_text())))


@pytest.mark.slow
def test_a_bypass_file_and_an_off_switch_reach_one_session(wraps):
    wraps.hooks(PreToolUse=f"[ -e allow ] && exit; {BLOCK}", Stop=f"printenv GUARD_OFF >/dev/null && exit; {BLOCK}")
    blocks = '[[gate]]\nmatch = "allow"\ntoken = "allow"\n[[supervisor]]\nname = "guard"\nmatch = "GUARD_OFF"\n'
    configure(wraps.paths, f'{blocks}probe = "exec:true"\ndisable_env = "GUARD_OFF=1"\n')
    wraps.config = load_config(wraps.paths.config_file)
    wraps.bypass("PreToolUse")
    wraps.ask(requests.Disable("guard", ["one"]))
    for event in ("PreToolUse", "Stop"):
        assert [wraps.call(event, session=name).returncode for name in ("one", "two")] == [0, 2]
    assert not (wraps.project / "allow").exists()


def test_nothing_is_offered_through_a_hook_that_is_not_wrapped_or_was_wrapped_after_the_session_began(wraps):
    for wrap, cause in [(False, "gatewatch wrap"), (True, "resume the session")]:
        wraps.hooks(wrap, Stop=BLOCK)
        wraps.session_fields = {"started": os.path.getmtime(wraps.settings) - 60}
        offers = wraps.session("one").offers
        assert [action for action in ("bypass", "end-turn", "note", "explain") if cause not in offers[action]] == []
        with pytest.raises(GatewatchError, match=cause):
            wraps.bypass("Stop")
    wraps.gate_fields = {"through_shim": True}
    assert wraps.session("one").can("bypass")


@one_client
def test_a_bypass_writes_a_lost_shim_again_and_uninstall_takes_it_out_of_the_way(wraps):
    wraps.hooks(Stop=BLOCK)
    shutil.rmtree(wraps.paths.data_dir)
    wraps.bypass("Stop")
    assert wraps.call("Stop").returncode == 0
    wraps.ask(requests.Uninstall())
    assert (wraps.call("Stop").returncode, wraps.driver.wrapper.exists(), wraps.log()) == (2, False, [])


@one_client
def test_codexs_next_turn_is_not_ended(wraps):
    wraps.hooks(Stop=BLOCK)
    rollout = wraps.project / "rollout.jsonl"
    wraps.session_fields = {"files": {"": str(rollout)}}
    with pytest.raises(GatewatchError, match="cannot be told from its next one"):
        wraps.ask(requests.EndTurn("one"))
    rollout.write_text('{"type":"turn_context","payload":{"turn_id":"turn-1"}}\n')
    wraps.ask(requests.EndTurn("one"))
    assert [wraps.call("Stop", turn_id=turn).returncode for turn in ("turn-2", "turn-1", "turn-1")] == [2, 0, 2]


@pytest.mark.parametrize("wraps", ["gemini-cli"], indirect=True)
@pytest.mark.parametrize(("typed_under", "status"), [(None, 0), ("one", 2), ("before-clear", 2)])
def test_geminis_next_turn_is_not_ended_whichever_id_its_prompt_is_logged_under(wraps, typed_under, status):
    def log(*sessions):
        entries = [{"sessionId": each, "message": '"sessionId": "one"'} for each in sessions]
        (chat.parent.parent / "logs.json").write_text(json.dumps(entries, indent=2))

    wraps.hooks(Stop=BLOCK)
    chat = wraps.folder / "tmp/shop/chats/session.jsonl"
    chat.parent.mkdir(parents=True)
    chat.touch()
    log("before-clear")
    wraps.session_fields = {"files": {"": str(chat)}}
    wraps.ask(requests.EndTurn("one"))
    log("before-clear", *filter(None, [typed_under]))
    assert wraps.call("Stop", transcript_path=str(chat)).returncode == status


def test_no_turn_is_ended_where_a_managed_hooks_refusal_may_be_hidden_in_another(wraps):
    wraps.hooks(Stop=BLOCK)
    session = wraps.session("one")
    managed = HookDef("Stop", "policy.sh", "policy.sh", "/etc/policy.json", "managed")
    session.setup = replace(session.setup, hooks=(managed, *session.setup.hooks))
    assert ("managed-policy" in wraps.driver.offers(session)["end-turn"]) == (wraps.agent != "codex")


@copilot
def test_only_copilots_last_stop_hook_ends_a_turn(wraps):
    wraps.hooks(Stop=BLOCK)
    assert wraps.session("one").can("end-turn")
    Bench.hooks(wraps, Stop=[wraps.lines["Stop"], "true"])
    assert "only the last Stop hook" in wraps.session("one").offers["end-turn"]
