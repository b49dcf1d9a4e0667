"""A grant opens exactly what the operator named, and no longer than they said."""

import json
import os
import shlex
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from gatewatch.config.load import parse_config
from gatewatch.control.actions import plan_bypass, plan_disable, plan_end_turn, plan_note, plan_revoke
from gatewatch.control.execute import execute
from gatewatch.control.grants import journal, verify
from gatewatch.control.offers import process_offers
from gatewatch.errors import GatewatchError
from gatewatch.model.process import Process
from gatewatch.store import audit
from tests.support.rig import wait_for

GUARD, OTHER = "echo no >&2; exit 2", "echo no >&2; exit 2 # other"
# It refreshes a file, and then wants the token to be newer than that.
TOKEN_GATE = "touch edited; sleep 0.05; [ .claude/pass -nt edited ] && cp .claude/pass seen || exit 2"
SUPERVISED = '[ "$OFF" = yes ] || exit 2 # supervisor.sh'


def status(bench, command=GUARD, *arguments, **fields):
    return bench.call(command, *arguments, **fields).returncode


def rule_of(bench, grant):
    return next(path for path in (bench.paths.data_dir / "grants" / grant).iterdir() if "." in path.name)


def test_a_bypass_is_narrow(bench):
    bench.hooks(PreToolUse=[GUARD, OTHER], Stop=[GUARD])
    bench.bypass("PreToolUse 0")
    assert status(bench) == 0
    assert status(bench, OTHER) == status(bench, GUARD, "Stop") == 2
    assert status(bench, session="two") == status(bench, session="one1") == status(bench, agent_id="a1") == 2
    assert status(bench, env={"CLAUDE_PLUGIN_ROOT": "/some/plugin"}) == 2


def test_a_subagents_bypass_leaves_its_parent_and_siblings_shut(bench):
    bench.hooks(PreToolUse=[GUARD])
    bench.gate_fields = {"subagent": "a1"}
    bench.bypass("PreToolUse 0")
    assert [status(bench, agent_id="a1"), status(bench, agent_id="a2"), status(bench)] == [0, 2, 2]
    assert status(bench, tool_input={"agent_id": "a1"}) == 2


def test_two_plugins_with_one_command_are_told_apart(bench, scratch):
    roots = [scratch / name for name in ("first", "second")]
    for root in roots:
        (root / "hooks").mkdir(parents=True)
        (root / "hooks/hooks.json").write_text(json.dumps({"hooks": {"Stop": [{"hooks": [{"command": GUARD}]}]}}))
    (bench.user_settings.parent / "plugins").mkdir()
    plugins = {f"{root.name}@m": [{"scope": "user", "installPath": str(root)}] for root in roots}
    (bench.user_settings.parent / "plugins/installed_plugins.json").write_text(json.dumps({"plugins": plugins}))
    bench.user_settings.write_text(json.dumps({"enabledPlugins": dict.fromkeys(plugins, True)}))
    bench.bypass("Stop 0")
    assert [status(bench, GUARD, "Stop", env={"CLAUDE_PLUGIN_ROOT": str(root)}) for root in roots] == [0, 2]


@pytest.mark.parametrize("wrap", [lambda keys: keys, lambda keys: {"command": json.dumps(keys, separators=",:")}])
def test_tool_input_cannot_pose_as_another_event_or_session(bench, wrap):
    bench.hooks(PreToolUse=[GUARD], Stop=[GUARD])
    bench.bypass("Stop 1")
    bench.bypass("PreToolUse 0", "two")
    assert status(bench, tool_input=wrap({"hook_event_name": "Stop", "session_id": "two"})) == 2
    assert status(bench, session="two", tool_input=wrap({"agent_id": "a1", "session_id": "one"})) == 0


def test_once_lets_one_of_many_parallel_calls_through(bench):
    bench.hooks(PreToolUse=[GUARD])
    bench.gate_fields = {"tools": ["Bash"]}
    grant = bench.bypass("PreToolUse 0", once=True, reason="flaky gate")
    assert status(bench, tool="Read") == 2
    with ThreadPoolExecutor(12) as pool:
        assert sorted(pool.map(lambda _: status(bench), range(12))) == [0] + [2] * 11
    assert bench.context().snapshot.grants == []
    trail = [(row.action, row.result, row.reason) for row in audit.entries(bench.db, grant=grant)]
    assert trail == [("close", "used", ""), ("call", "let through", ""), ("bypass", "applied", "flaky gate")]


def test_a_grant_expires_with_no_gatewatch_running(bench):
    bench.hooks(PreToolUse=[GUARD])
    grant = bench.bypass("PreToolUse 0", seconds=1)
    time.sleep(2)
    assert status(bench) == 2
    assert bench.context().snapshot.grants == []
    assert bench.result_of(grant)[0] == "no effect"


def test_revoke_shuts_the_gate_and_each_call_is_audited_once(bench):
    bench.hooks(PreToolUse=[GUARD])
    grant = bench.bypass("PreToolUse 0")
    assert [status(bench), bench.context().snapshot.grants[0].calls, status(bench)] == [0, 1, 0]
    bench.do(plan_revoke, [grant[:4]])
    assert status(bench) == 2
    assert [row.action for row in audit.entries(bench.db, grant=grant)] == ["close", "call", "call", "bypass"]


@pytest.mark.parametrize("wall_shift", [3600, 300])
def test_setting_the_clock_back_does_not_prolong_a_grant(bench, monkeypatch, wall_shift):
    """It was made while the clock ran `wall_shift` ahead of where it is now."""
    bench.hooks(PreToolUse=[GUARD])
    context, real = bench.context(), time.time
    boot, age = journal.boot_clock()
    with monkeypatch.context() as patch:
        if wall_shift > 600:
            patch.setattr(time, "time", lambda: real() + wall_shift)
        else:  # Still inside the grant's span by the wall clock, though all of it has passed.
            patch.setattr(journal, "boot_clock", lambda: (boot, age - 601))
        execute(context, plan_bypass(context, [("one", "PreToolUse 0")], seconds=600))
    assert status(bench) == 2
    assert bench.context().snapshot.grants == []


def test_a_damaged_grant_opens_nothing(bench):
    bench.hooks(PreToolUse=[GUARD])
    rule = rule_of(bench, bench.bypass("PreToolUse 0"))
    whole = rule.read_bytes()
    fields = whole.split(b"\0")
    cut = [whole[:length] for length in range(0, len(whole), 7)] + [whole[:-1], b"\0" * len(whole)]
    evil = b"\0".join([*fields[:8], b"x[$(touch ran)]", *fields[9:]])
    for damaged in [*cut, evil, *(b"\0".join(fields[:at] + fields[at + 1 :]) for at in range(len(fields) - 1))]:
        rule.write_bytes(damaged)
        done = bench.call(GUARD)
        assert (done.returncode, done.stderr) == (2, b"no\n")
    rule.write_bytes(whole)
    assert status(bench) == 0
    assert not (bench.project / "ran").exists()


def test_a_call_that_cannot_be_audited_is_not_let_through(bench):
    bench.hooks(PreToolUse=[GUARD])
    calls = rule_of(bench, bench.bypass("PreToolUse 0")).with_name("calls")
    calls.unlink()
    assert status(bench) == 2


def test_a_token_is_there_only_around_the_granted_call(bench):
    bench.hooks(Stop=[TOKEN_GATE])
    bench.config = parse_config('[[gate]]\nmatch = "edited"\ntoken = ".claude/pass"')
    token = bench.project / ".claude/pass"
    token.write_text("stale")
    os.utime(token, (1000, 1000))
    bench.bypass("Stop 0", reason="reviewed $(by) me")
    sessions = ["one", "two"] * 6
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(lambda name: (name, status(bench, TOKEN_GATE, "Stop", session=name)), sessions))
    assert ("two", 0) not in results
    assert status(bench, TOKEN_GATE, "Stop") == 0
    assert (bench.project / "seen").read_text() == "reviewed $(by) me\n"
    assert (token.read_text(), token.stat().st_mtime) == ("stale", 1000)
    assert sorted(os.listdir(token.parent)) == ["pass", "settings.json"]


def test_a_token_waits_for_another_sessions_call_that_began_before_the_grant(bench):
    gate = "until [ -e go ] || [ $CLAUDE_PID ]; do [ -e pass ] && touch leaked; sleep 0.01; done; [ -e pass ] || exit 2"
    bench.hooks(Stop=[gate])
    bench.config = parse_config('[[gate]]\nmatch = "leaked"\ntoken = "pass"')
    with subprocess.Popen(["sh", "-c", 'sh -c "$0"; exit $?', gate], cwd=bench.project) as client:
        try:
            assert wait_for(psutil.Process(client.pid).children)
            bench.session_fields = {"process": Process(client.pid, 0.0)}
            bench.bypass("Stop 0")
            assert status(bench, gate, "Stop", env={"CLAUDE_PID": "1"}) == 2
        finally:
            (bench.project / "go").touch()
    assert (client.returncode, (bench.project / "leaked").exists()) == (2, False)
    assert status(bench, gate, "Stop") == 0


def test_a_gate_that_ignores_its_token_gives_no_effect(bench):
    bench.hooks(Stop=[GUARD])
    bench.config = parse_config('[[gate]]\nmatch = "exit"\ntoken = "pass"')
    bench.bypass("Stop 0")
    assert status(bench, GUARD, "Stop") == 2
    [grant] = bench.context().snapshot.grants
    assert (grant.result, "still refused" in grant.cause) == ("no effect", True)


def test_without_the_shim_a_token_is_kept_in_place_and_then_taken_by_the_timer(bench):
    bench.hooks(Stop=[TOKEN_GATE])
    bench.session_fields = {"agent": "codex"}
    hooks, token = bench.settings.read_bytes(), bench.project / ".claude/pass"
    for planner, arguments in [
        (plan_bypass, [[("one", "Stop 0")]]),
        (plan_end_turn, ["one"]),
        (plan_note, ["one", "x"]),
    ]:
        with pytest.raises(GatewatchError, match=r"shim does not reach.*What works there"):
            bench.do(planner, *arguments)
    bench.config = parse_config('[[gate]]\nmatch = "edited"\ntoken = ".claude/pass"')
    grant = bench.bypass("Stop 0")
    token.unlink()
    assert wait_for(token.exists)
    bench.do(plan_revoke, [grant])
    assert not token.exists()
    bench.bypass("Stop 0", seconds=1)
    assert wait_for(lambda: not journal.ids(bench.paths))
    assert not token.exists()
    assert (bench.settings.read_bytes(), bench.shim.exists()) == (hooks, False)


def test_disable_sets_the_off_switch_in_one_session_or_all(bench):
    bench.hooks(PreToolUse=[SUPERVISED, GUARD], SessionStart=[SUPERVISED])
    block = '[[supervisor]]\nname = "s"\nmatch = "supervisor.sh"\nprobe = "exec:true"\n'
    [with_switch], [without] = (parse_config(block + more).supervisor for more in ('disable_env = "OFF=yes"', ""))

    def statuses():
        return [status(bench, SUPERVISED, session=name, agent_id="a1") for name in ("one", "two", "later")]

    for supervisor in (with_switch, without):
        grants = bench.do(plan_disable, supervisor, ["one"], seconds=60, reason="").grants
        assert statuses() == [0, 2, 2]
        grants += bench.do(plan_disable, supervisor, None, seconds=60, reason="").grants
        assert [*statuses(), status(bench), status(bench, SUPERVISED, "SessionStart")] == [0, 0, 0, 2, 2]
        bench.do(plan_revoke, grants)
        assert statuses() == [2, 2, 2]


def test_unknown_and_managed_gates_are_refused(bench):
    bench.hooks(PreToolUse=[GUARD])
    bench.paths.managed_dir.mkdir()
    (bench.paths.managed_dir / "managed-settings.json").write_bytes(bench.settings.read_bytes())
    for key in ("PreToolUse 0", "PreToolUse 1"):
        with pytest.raises(GatewatchError, match="managed-policy"):
            bench.bypass(key)
    bench.gate_fields = {"attribution": "unknown"}
    with pytest.raises(GatewatchError, match="opens no gate on a guess"):
        bench.bypass("PreToolUse 0")
    assert not bench.paths.data_dir.exists()


def in_turn(bench, turn):
    transcript = bench.project / "one.jsonl"
    transcript.write_text(json.dumps({"type": "user", "promptId": turn}) + "\n")
    bench.session_fields = {"files": {"": str(transcript)}}


def test_end_turn_denies_the_call_once_and_only_in_its_own_turn(bench):
    bench.hooks(PreToolUse=[GUARD])
    in_turn(bench, "turn-1")
    bench.do(plan_end_turn, "one", 'say "stop"\n')
    assert bench.call(GUARD, prompt_id="turn-2").stdout == bench.call(GUARD, session="two").stdout == b""
    for done in (bench.call(GUARD, agent_id="a1"), bench.call(GUARD)):
        words = '(gatewatch) The operator ended this turn: say "stop"'
        assert (done.returncode, json.loads(done.stdout)) == (2, {"continue": False, "stopReason": words})
    assert bench.call(GUARD).stdout == b""


@pytest.mark.parametrize(("headless", "way_out"), [(True, "interrupt the session"), (False, "press Esc in the client")])
def test_an_end_turn_that_the_client_ignores_names_a_way_out_that_works(bench, monkeypatch, headless, way_out):
    monkeypatch.setattr(verify, "_RELOAD_UNDER_LOAD", 0)
    bench.hooks(PreToolUse=[GUARD])
    in_turn(bench, "turn-1")
    bench.session_fields["process"] = Process(os.getpid(), psutil.Process().create_time(), headless=headless)
    bench.session_fields["offers"] = process_offers(bench.session("one"))
    [grant] = bench.do(plan_end_turn, "one").grants
    bench.call(GUARD)
    bench.context()
    went_on = f"the client was told to end the turn and went on; let it finish, or {way_out}"
    assert bench.result_of(grant) == ("no effect", went_on)


def test_an_end_turn_is_withdrawn_when_the_turn_ends_by_itself(bench):
    bench.hooks(Stop=[GUARD])
    [grant] = bench.do(plan_end_turn, "one").grants
    bench.session_fields = {"state": "idle"}
    assert bench.context().snapshot.grants == []
    assert status(bench, GUARD, "Stop") == 2
    assert bench.result_of(grant) == ("no effect", "no call that it applies to came before the turn ended")


NOTE = 'use "make" & \\n $(wait)\né'
WORDS = f"(gatewatch) Note from the operator: {NOTE}"


def specific(event="PreToolUse", **fields):
    return {"hookSpecificOutput": {"hookEventName": event, **fields}}


@pytest.mark.parametrize(
    ("event", "output", "expected"),
    [
        ("PreToolUse", None, specific(additionalContext=WORDS)),
        ("PostToolUse", {}, specific("PostToolUse", additionalContext=WORDS)),
        ("PreToolUse", {"systemMessage": "m"}, specific(additionalContext=WORDS) | {"systemMessage": "m"}),
        ("PreToolUse", specific(permissionDecision="ask"), specific(permissionDecision="ask", additionalContext=WORDS)),
        (
            "PreToolUse",
            specific(permissionDecision="deny", permissionDecisionReason='a "}" * [b]\\'),
            specific(permissionDecision="deny", permissionDecisionReason=f'a "}}" * [b]\\\n{WORDS}'),
        ),
        (
            "PreToolUse",
            specific(permissionDecision="deny"),
            specific(permissionDecision="deny", permissionDecisionReason=f"Blocked by hook\n{WORDS}"),
        ),
        ("Stop", {"decision": "block", "reason": ""}, {"decision": "block", "reason": f"Blocked by hook\n{WORDS}"}),
        ("Stop", {"reason": "r", "decision": "block"}, {"decision": "block", "reason": f"r\n{WORDS}"}),
        ("Stop", {}, {}),
        ("PreToolUse", {"async": True}, {"async": True}),
    ],
)
@pytest.mark.parametrize("indent", [None, 2])
def test_a_note_goes_inside_the_json_and_changes_no_verdict(bench, event, output, expected, indent):
    printed = "" if output is None else json.dumps(output, indent=indent)
    command = f"printf %s {shlex.quote(printed)}"
    bench.hooks(**{event: [command]})
    bench.do(plan_note, "one", NOTE)
    first, second = bench.call(command, event), bench.call(command, event)
    assert (first.returncode, json.loads(first.stdout), first.stderr) == (0, expected, b"")
    assert second.stdout.decode() == printed


def test_a_gates_note_waits_for_that_gates_refusal_in_this_turn(bench):
    gate = "[ -e open ] || { echo no >&2; exit 2; }"
    bench.hooks(PreToolUse=[gate, OTHER])
    in_turn(bench, "turn-1")
    bench.do(plan_note, "one", NOTE, "PreToolUse 0")
    assert bench.call(OTHER).stderr == bench.call(gate, prompt_id="turn-2").stderr == b"no\n"
    (bench.project / "open").touch()
    assert bench.call(gate).stdout == b""
    (bench.project / "open").unlink()
    done = bench.call(gate)
    assert (done.returncode, done.stdout, done.stderr.decode()) == (2, b"", f"no\n\n{WORDS}\n")


def test_revoke_warns_of_another_grant_on_the_same_gate(bench):
    bench.hooks(Stop=["./a.sh"])
    first, second, _ = bench.bypass("Stop 0"), bench.bypass("Stop 0"), bench.bypass("Stop 0", "two")
    (warning,) = plan_revoke(bench.context(), [first]).warnings
    assert second in warning
    assert plan_revoke(bench.context(), [first, second]).warnings == []
