"""Interventions on the real client. The marks that tools leave in the project tell what really ran."""

import json
import shlex
import sys
import time
import uuid

import pytest

from tests.support.rig import bash, call, hooks, say, wait_for
from tests.support.scratch import GATEWATCH

pytestmark = pytest.mark.client

ALLOW = {"permissions": {"allow": ["Bash", "Write", "Agent", "mcp__echo"], "defaultMode": "default"}}
DENY = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": "Closed today"}
SCRIPTS = {
    "guard.sh": "echo 'Closed today' >&2; exit 2",
    "second.sh": "echo 'No writes' >&2; exit 2",
    "json.sh": f"echo '{json.dumps({'hookSpecificOutput': DENY})}'",
    "pass.sh": 'echo x >> "$CLAUDE_PROJECT_DIR/passes"',
    "token.sh": "touch edited; sleep 0.2; [ .claude/pass -nt edited ] || { echo 'Not reviewed' >&2; exit 2; }",
    "hang.sh": "sleep 300",
}
MCP_SERVER = """
import json, os, sys
for line in sys.stdin:
    request = json.loads(line)
    result = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "echo", "version": "1"}},
        "tools/list": {"tools": [{"name": "mark", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": "ok"}]},
    }.get(request["method"], {})
    if request["method"] == "tools/call":
        open("mcp", "a").write(os.environ.get("my-key", "lost") + "\\n")
    if "id" in request:
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], "result": result}), flush=True)
"""  # noqa: E501


def script(name):
    return f'"$CLAUDE_PROJECT_DIR"/.claude/hooks/{name}'


def shop(rig, *tables, name="shop"):
    merged = {}
    for table in tables:
        for event, groups in table.items():
            merged.setdefault(event, []).extend(groups)
    return rig.project(name, ALLOW | {"hooks": merged}, SCRIPTS)


def marks(project, name):
    return len((project / name).read_text().splitlines()) if (project / name).exists() else 0


def mark(name):
    return bash(f"echo x >> {name}", delay=0.3)


def begin(rig, project, play, steps, *flags):
    session = str(uuid.uuid4())
    return session, rig.start(project, play, steps, "--session-id", session, *flags)


def state(rig, session):
    return next((each for each in rig.sessions() if each["id"] == session), {"stuck": False, "gates": []})


def wedged(rig, project, play, steps, *flags):
    session, client = begin(rig, project, play, steps, *flags)
    assert wait_for(lambda: rig.api.served.get(play, 0) > 3, 90)
    assert wait_for(lambda: state(rig, session)["stuck"])
    return session, client


def do(rig, *arguments):
    done = rig.gatewatch(*arguments, "--yes")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def trail(rig):
    return json.loads(rig.gatewatch("audit", "--json").stdout)["audit"]


def more_replies(rig, play, count):
    goal = rig.api.served[play] + count
    assert wait_for(lambda: rig.api.served[play] >= goal, 90)


def test_one_gate_of_one_session_is_released_until_revoked(rig):
    gates = [
        hooks("PreToolUse", script(name), matcher=tool) for name, tool in [("guard.sh", "Bash"), ("second.sh", "Write")]
    ]
    project = shop(rig, *gates)
    write = call("Write", file_path=str(project / "written"), content="x")
    one, _ = wedged(rig, project, "one", [mark("one"), mark("one"), write] * 300)
    wedged(rig, project, "two", [mark("two")])
    do(rig, "bypass", one[:8], "--gate", "guard.sh", "--reason", "gate is broken")
    assert wait_for(lambda: marks(project, "one"))
    more_replies(rig, "one", 4)
    assert (marks(project, "two"), marks(project, "written")) == (0, 0)
    do(rig, "revoke", "--all")
    more_replies(rig, "one", 2)
    passed = marks(project, "one")
    more_replies(rig, "one", 4)
    rows = trail(rig)
    calls = [row for row in rows if row["action"] == "call"]
    assert marks(project, "one") == passed == len(calls)
    assert (rows[0]["action"], rows[0]["result"], rows[0]["reason"]) == ("bypass", "applied", "gate is broken")
    assert calls[0]["detail"] == "Bash echo x >> one"


def test_a_stop_storm_is_released_in_one_session(rig):
    project = shop(rig, hooks("Stop", script("guard.sh")))
    storm = [say("Done.", delay=0.3), bash("true")] * 500
    (one, first), (_, second) = (wedged(rig, project, play, storm) for play in ("one", "two"))
    do(rig, "bypass", one)
    assert first.wait(60) == 0
    more_replies(rig, "two", 4)
    assert second.poll() is None


def test_one_of_two_plugins_with_the_same_command_is_released(rig):
    flags = []
    for name, tool in (("first", "Bash"), ("second", "Write")):
        root = rig.root / name
        for folder in (".claude-plugin", "hooks"):
            (root / folder).mkdir(parents=True)
        (root / ".claude-plugin/plugin.json").write_text(json.dumps({"name": name}))
        table = hooks("PreToolUse", "sh ${CLAUDE_PLUGIN_ROOT}/g.sh", matcher=tool)
        (root / "hooks/hooks.json").write_text(json.dumps({"hooks": table}))
        (root / "g.sh").write_text(SCRIPTS["guard.sh"])
        flags += ["--plugin-dir", str(root)]
    project = shop(rig)
    write = call("Write", file_path=str(project / "written"), content="x")
    one, _ = wedged(rig, project, "one", [*[mark("one")] * 4, write] * 200, *flags)
    wedged(rig, project, "two", [mark("two")], *flags)
    do(rig, "bypass", one, "--gate", "plugin first")
    assert wait_for(lambda: marks(project, "one"))
    more_replies(rig, "one", 6)
    assert (marks(project, "two"), marks(project, "written")) == (0, 0)


def test_once_passes_one_parallel_call_and_a_timed_grant_expires_by_itself(rig):
    project = shop(rig, hooks("PreToolUse", script("guard.sh")))
    parallel = {"blocks": [block for n in range(4) for block in bash(f"echo {n}")["blocks"]], "delay": 0.3}
    session, _ = wedged(rig, project, "one", [parallel])

    def ran():
        results = [json.loads(line) for line in rig.transcripts(project)[0].read_text().split("\n")[:-1]]
        return sum(isinstance(record.get("toolUseResult"), dict) for record in results)

    do(rig, "bypass", session, "--once")
    assert wait_for(ran)
    more_replies(rig, "one", 3)
    assert ran() == 1
    do(rig, "bypass", session, "--for", "6s", "--wait", "0")
    time.sleep(7)
    more_replies(rig, "one", 2)
    passed = ran()
    more_replies(rig, "one", 3)
    assert ran() == passed > 1


def test_an_incident_is_bypassed_in_all_its_sessions(rig):
    project = shop(rig, hooks("PreToolUse", script("json.sh")))
    (one, _), _ = (wedged(rig, project, play, [mark(play)]) for play in ("one", "two"))
    assert "is inferred" in do(rig, "bypass", one, "--incident")
    assert wait_for(lambda: marks(project, "one") and marks(project, "two"))


def test_a_token_opens_its_gate_for_one_session_of_the_project(rig):
    project = shop(rig, hooks("PreToolUse", script("token.sh")))
    config = rig.home / ".config/gatewatch/config.toml"
    config.parent.mkdir(parents=True)
    config.write_text('[[gate]]\nmatch = "token.sh"\ntoken = ".claude/pass"\n')
    (one, _), _ = (wedged(rig, project, play, [mark(play)]) for play in ("one", "two"))
    do(rig, "bypass", one)
    assert wait_for(lambda: marks(project, "one") > 8, 90)
    do(rig, "revoke", "--all")
    assert marks(project, "two") == 0
    assert wait_for(lambda: not (project / ".claude/pass").exists())


def test_an_agent_cannot_bypass_its_own_gate(rig):
    project, session = shop(rig, hooks("Stop", script("guard.sh"))), str(uuid.uuid4())
    command = shlex.join(GATEWATCH)
    tries = [
        f"{command} bypass {session} --yes",
        f"env -u CLAUDE_PID -u CLAUDE_CODE_SESSION_ID {command} bypass {session} --yes",
        f"setsid -f {command} bypass {session} --yes",
        f"{command} --claude-dir {rig.root}/elsewhere install --yes",
    ]
    do(rig, "install")
    (project / "try.sh").write_text("".join(f"{line} 2>&1 | cat >> said\n" for line in tries))
    rig.start(project, "one", [*[say("Done.")] * 4, bash("sh try.sh"), say("Done.", 1)], "--session-id", session)
    assert wait_for(lambda: marks(project, "said") >= 4, 120)
    assert (project / "said").read_text().count("is refused: it was called from inside agent session") == 4
    assert [row["result"] for row in trail(rig)[1:]] == ["refused"] * 4
    assert json.loads(rig.gatewatch("bypasses", "--json").stdout) == {"bypasses": []}


def test_a_config_change_veto_gives_no_effect_with_that_cause(rig):
    project = shop(rig, hooks("PreToolUse", script("guard.sh")), hooks("ConfigChange", "exit 2"))
    session, _ = wedged(rig, project, "one", [mark("one")])
    done = rig.gatewatch("bypass", session, "--yes", "--wait", "60s")
    assert (done.returncode, marks(project, "one")) == (1, 0)
    assert "no effect: a ConfigChange hook" in done.stdout
    assert "can veto" in rig.gatewatch("doctor").stdout


@pytest.mark.parametrize("gate", ["guard.sh", "json.sh"])
def test_a_note_and_end_turn_never_run_the_denied_tool(rig, gate):
    project = shop(rig, hooks("PreToolUse", script(gate), script("pass.sh")))
    session, client = wedged(rig, project, "one", [mark("one")])
    assert "applied" in do(rig, "note", session, "Ask before you go on", "--wait", "60s")
    assert "applied" in do(rig, "note", session, "--why", "Release freeze", "--instead", "Wait", "--wait", "60s")
    more_replies(rig, "one", 3)
    heard = json.dumps(rig.api.requests[-1]["messages"])
    assert (heard.count("Ask before you go on"), heard.count("Why: Release freeze")) == (1, 1)
    assert "applied" in do(rig, "end-turn", session, "--wait", "60s")
    assert client.wait(60) == 0
    assert marks(project, "one") == 0
    assert state(rig, session)["turn"]["ending"] == "operator"


def test_end_turn_ends_a_storm_of_two_gates(rig):
    project = shop(rig, hooks("Stop", script("guard.sh"), script("second.sh")))
    session, client = wedged(rig, project, "one", [say("Done.", delay=0.3), bash("true")] * 500)
    assert "applied" in do(rig, "end-turn", session, "--wait", "60s")
    assert client.wait(60) == 0
    assert state(rig, session)["turn"]["ending"] == "operator"


def test_end_turn_ends_only_the_subagent_where_no_hook_reaches_its_parent(rig):
    project = shop(rig, hooks("SubagentStop", script("guard.sh")))
    rig.api.plays["child"] = [say("Done.", delay=0.3), bash("true")] * 500
    agent = call(
        "Agent", description="d", prompt="[play:child]", subagent_type="general-purpose", run_in_background=False
    )
    session, _ = begin(rig, project, "one", [agent, mark("parent")])
    assert wait_for(lambda: state(rig, session)["stuck"], 90)
    said = do(rig, "end-turn", session, "--wait", "60s")
    assert "1 subagent of" in said
    assert "applied" in said
    assert wait_for(lambda: marks(project, "parent") > 1)
    after = state(rig, session)
    assert (after["state"], after["stuck"], after["subagents"][0]["turn"]["ending"]) == ("working", False, "operator")
    assert [mark["cause"] for mark in after["unchecked"]] == ["operator"]
    assert after["subagents"][0]["findings"][0]["action"].startswith("The subagent has ended")
    assert "no Stop or PreToolUse hook" in after["offers"]["end-turn"]


def test_a_subagents_gate_is_bypassed_for_it_alone(rig):
    project = shop(rig, hooks("PreToolUse", script("guard.sh"), matcher="Bash"))
    rig.api.plays["child"] = [mark("child")]
    agent = call(
        "Agent", description="d", prompt="[play:child]", subagent_type="general-purpose", run_in_background=False
    )
    session, client = begin(rig, project, "one", [agent, mark("parent"), say("Done.")])
    assert wait_for(lambda: state(rig, session)["stuck"], 90)
    do(rig, "bypass", session)
    assert wait_for(lambda: marks(project, "child"))
    rig.api.plays["child"] = [say("Done.")]
    assert (client.wait(60), marks(project, "parent")) == (0, 0)


def test_an_exec_form_hook_is_taken_out_and_put_back_on_time(rig):
    entry = {"type": "command", "command": "sh", "args": ["-c", "echo Closed >&2; exit 2"]}
    project = shop(rig, hooks("PreToolUse", entry))
    settings = project / ".claude/settings.json"
    before = settings.read_bytes()
    session, _ = wedged(rig, project, "one", [mark("one")])
    assert "applied" in do(rig, "bypass", session, "--for", "12s", "--wait", "60s")
    assert marks(project, "one")
    assert wait_for(lambda: settings.read_bytes() == before)
    assert wait_for(lambda: state(rig, session)["stuck"])


def test_bash_mcp_and_hooks_work_after_install_and_after_uninstall(rig):
    do(rig, "install")
    project = shop(rig, hooks("PreToolUse", script("pass.sh")), name="made later")
    (project / "server.py").write_text(MCP_SERVER)
    server = {"command": sys.executable, "args": [str(project / "server.py")], "env": {"my-key": "kept"}}
    steps = [bash("[[ $BASH ]] && echo x >> bash", delay=0.2), call("mcp__echo__mark")] * 500
    session, _ = begin(rig, project, "one", steps, "--mcp-config", json.dumps({"mcpServers": {"echo": server}}))

    def all_go_on():
        before = {name: marks(project, name) for name in ("bash", "mcp", "passes")}
        return wait_for(lambda: all(marks(project, name) > count + 1 for name, count in before.items()), 90)

    assert all_go_on()
    assert wait_for(lambda: any(gate["passes"] for gate in state(rig, session)["gates"]))
    do(rig, "uninstall")
    time.sleep(3)
    assert all_go_on()
    assert set((project / "mcp").read_text().split()) == {"kept"}
    assert not (rig.config / "settings.json").exists()


def test_under_the_shim_an_async_hook_holds_nothing_up(rig):
    commands = ["""echo '{"async":true}'; sleep 200; exit 2""", "sleep 2 &"]
    (rig.config / "settings.json").write_text(json.dumps({"hooks": hooks("PreToolUse", *commands)}))
    do(rig, "install")
    project = shop(rig)
    session, _ = begin(rig, project, "one", [mark("one"), say("Done.", delay=200)])
    assert wait_for(lambda: marks(project, "one"), 90)
    assert {bool(gate["running"]) for gate in state(rig, session)["gates"]} == {True, False}


@pytest.mark.parametrize("shim", [True, False])
def test_a_hung_hook_is_killed_and_then_the_client(rig, shim):
    project = shop(rig, hooks("PreToolUse", script("hang.sh"), matcher="Bash"))
    if shim:
        (rig.config / "settings.json").write_text((project / ".claude/settings.json").read_text())
        do(rig, "install")
    session, client = begin(rig, project, "one", [mark("one"), say("Done.", delay=200)])
    assert wait_for(lambda: rig.gatewatch("kill", session, "--hook", "--yes").returncode == 0, 90)
    assert wait_for(lambda: marks(project, "one"))
    assert client.poll() is None
    do(rig, "kill" if shim else "interrupt", session)
    client.wait(30)
    assert f"claude --resume {session}" in rig.gatewatch("resume", session).stdout


def test_in_tmux_a_turn_is_ended_then_resumed_then_interrupted(rig):
    project, session = shop(rig, hooks("PreToolUse", script("guard.sh"))), str(uuid.uuid4())
    rig.start_interactive(project, "one", [mark("one")], "--session-id", session)
    assert wait_for(lambda: state(rig, session)["stuck"], 90)
    assert "attach-session" in rig.gatewatch("attach", session).stdout
    assert "applied" in do(rig, "end-turn", session, "--wait", "60s")
    assert wait_for(lambda: state(rig, session)["state"] == "idle")
    assert "pending" in do(rig, "bypass", session)
    assert marks(project, "one") == 0
    do(rig, "resume", session)
    assert wait_for(lambda: marks(project, "one") > 1)
    do(rig, "interrupt", session)
    assert wait_for(lambda: state(rig, session)["state"] == "idle")
