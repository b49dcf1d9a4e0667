"""What `status` says while the real client runs."""

import json
import subprocess

import pytest

from tests.support.rig import bash, call, hooks, say, wait_for
from tests.support.scratch import GATEWATCH, kill_tree

pytestmark = pytest.mark.client

ALLOW_BASH = {"permissions": {"allow": ["Bash"], "defaultMode": "default"}}
GATE = '"$CLAUDE_PROJECT_DIR"/.claude/hooks/gate.sh'
REFUSE = "echo x >> calls; echo 'Review is missing' >&2; exit 2"
DENY = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": "No"}
JSON_DENY = f"echo '{json.dumps({'hookSpecificOutput': DENY})}'"
STREAM_JSON = ("--output-format", "stream-json", "--verbose")


def gated(rig, event, script=REFUSE, *others, **settings):
    return rig.project("shop", ALLOW_BASH | {"hooks": hooks(event, GATE, *others)} | settings, {"gate.sh": script})


def session_when(rig, condition):
    seen = []
    assert wait_for(lambda: seen.extend(rig.sessions()) or (seen and condition(seen[-1])), 60), seen[-1:]
    return seen[-1]


def kinds(session):
    return {finding["kind"] for finding in session["findings"]}


def blocked(session):
    return [(gate["hook"], gate["attribution"], gate["blocks"]) for gate in session["gates"] if gate["blocks"]]


def configure(paths, text):
    paths.config_dir.mkdir(parents=True, exist_ok=True)
    paths.config_file.write_text(text)


def test_an_uncapped_storm_and_then_a_killed_client(rig):
    shop = gated(rig, "Stop")
    client = rig.start(shop, "storm", [say("Done.", delay=0.2), bash("true")] * 500)
    session = session_when(rig, lambda s: s["gates"] and s["gates"][0]["streak"] > 9)
    assert (session["state"], session["stuck"], session["pid"]) == ("working", True, client.pid)
    assert (kinds(session), session["cap"]["limit"], session["cap"]["hit"]) == ({"stop-storm"}, 8, False)
    assert session["cap"]["count"] <= 1
    assert session["gates"][0]["source"] == str(shop / ".claude/settings.json")
    assert rig.gatewatch("status", "--check").returncode == 3
    kill_tree(client.pid)
    session = session_when(rig, lambda s: s["state"] != "working")
    assert (session["state"], session["stuck"], session["pid"]) == ("died", False, None)


def test_a_lockout_outlasts_the_agent_giving_up(rig):
    shop = gated(rig, "PreToolUse")
    rig.start_interactive(shop, "lockout", [bash("npm test"), bash("ls"), bash("./restart"), say("I am locked out.")])
    session = session_when(rig, lambda s: s["state"] == "idle" and s["gave_up"])
    assert session["stuck"] and "lockout" in kinds(session) and session["process"]["tmux"]
    assert blocked(session) == [(GATE, "named", len((shop / "calls").read_text().split()))]


def test_a_permission_prompt_and_the_users_refusal(rig, paths):
    configure(paths, "[detect]\nwaiting_after = 1")
    shop = rig.project("shop", {"permissions": {"defaultMode": "default"}})
    pane = rig.start_interactive(shop, "prompt", [bash("npm test"), say("Done.")])
    session = session_when(rig, lambda s: "waiting" in kinds(s))
    assert (session["state"], session["stuck"], session["findings"][0]["evidence"]) == ("waiting", False, ["npm test"])
    rig.tmux("send-keys", "-t", pane, "Escape")
    assert kinds(session_when(rig, lambda s: s["state"] == "idle" and s["turn"]["failures"])) == set()
    assert [refusal["kind"] for refusal in json.loads(rig.gatewatch("refusals", "--json").stdout)["refusals"]] == [
        "user"
    ]


def test_a_hung_tool_is_a_stall_that_names_it(rig, paths):
    configure(paths, "[detect]\nstalled_after = 2")
    shop = rig.project("shop", ALLOW_BASH)
    (shop / "hang.sh").write_text("sleep 600; :")
    rig.start(shop, "hang", [bash("sh hang.sh")])
    session_when(rig, lambda s: "stalled" in kinds(s) and "`sleep 600`" in s["findings"][0]["summary"])


def test_a_cap_set_in_settings(rig):
    shop = gated(rig, "Stop", env={"CLAUDE_CODE_STOP_HOOK_BLOCK_CAP": "2"})
    rig.start(shop, "cap", [say("Done.")]).wait()
    (session,) = rig.sessions()
    assert (session["state"], kinds(session), session["cap"]) == (
        "ended",
        {"cap-hit"},
        {"count": 3, "limit": 2, "hit": True},
    )


def test_a_refused_prompt(rig):
    rig.start(gated(rig, "UserPromptSubmit"), "refused", [say("Done.")]).wait()
    (session,) = rig.sessions()
    assert (kinds(session), blocked(session)) == ({"lockout"}, [(GATE, "named", 1)])


def test_the_debug_log_names_a_json_deny(rig):
    rig.start(gated(rig, "PreToolUse", JSON_DENY, "true"), "deny", [*[bash("ls")] * 3, say("No.")], "--debug").wait()
    (session,) = rig.sessions()
    assert (blocked(session), session["gates"][0]["streak"]) == ([(GATE, "logged", 3)], 3)
    assert [r["hook"] for r in json.loads(rig.gatewatch("refusals", "--json").stdout)["refusals"]] == [GATE] * 3


def test_a_plugins_gate_shows_where_it_is_defined(rig):
    table = rig.root / "plugin/hooks/hooks.json"
    table.parent.mkdir(parents=True)
    table.write_text(json.dumps({"hooks": hooks("Stop", "sh ${CLAUDE_PLUGIN_ROOT}/g.sh")}))
    (rig.root / "plugin/g.sh").write_text(REFUSE)
    steps = [say("Done.", delay=0.2), bash("true")] * 500
    rig.start(rig.project("shop", ALLOW_BASH), "plugin", steps, "--plugin-dir", str(rig.root / "plugin"))
    (gate,) = session_when(rig, lambda s: s["stuck"])["gates"]
    assert (gate["scope"], gate["source"], gate["label"]) == ("plugin", str(table), "g.sh")


def test_a_headless_log_tells_what_its_transcript_tells(rig):
    settings = ALLOW_BASH | {"hooks": hooks("Stop", GATE) | hooks("PreToolUse", "./missing", matcher="Bash")}
    settings["hooks"]["PreToolUse"] += hooks("PreToolUse", JSON_DENY, matcher="Read")["PreToolUse"]
    shop = rig.project("shop", settings, {"gate.sh": REFUSE})
    steps = [call("Read", file_path=str(shop / "a")), *[bash("true")] * 3, say("Done.")]
    rig.start(shop, "log", steps, *STREAM_JSON, "--include-hook-events").wait()
    log, nowhere = rig.root / "log.out", rig.root / "nowhere"

    def told(*flags, stdin=None):
        def ask(*command):
            arguments = [*GATEWATCH, *map(str, flags), *command, "--json"]
            return json.loads(subprocess.run(arguments, env=rig.env, input=stdin, capture_output=True).stdout)

        (session,) = ask("status")["sessions"]
        counts = sorted((gate["blocks"], gate["crashes"]) for gate in session["gates"])
        return session["id"], kinds(session), counts, session["turn"]["failures"], len(ask("refusals")["refusals"])

    from_log = told("--claude-dir", nowhere, "--stream-log", log)
    assert from_log[1:] == ({"cap-hit", "broken-hook"}, [(0, 3), (1, 0), (9, 0)], 1, 10)
    assert told("--claude-dir", nowhere, "--stream-log", "-", stdin=log.read_bytes()) == from_log
    assert told("--claude-dir", nowhere, "--stream-log", rig.root) == from_log
    assert told("--stream-log", log) == from_log


def test_an_installed_plugins_gate_shows_where_it_is_defined(rig):
    market = rig.root / "market"
    files = {
        ".claude-plugin/marketplace.json": {
            "name": "m",
            "owner": {"name": "m"},
            "plugins": [{"name": "p", "source": "./p"}],
        },
        "p/.claude-plugin/plugin.json": {"name": "p"},
        "p/hooks/hooks.json": {"hooks": hooks("Stop", "sh ${CLAUDE_PLUGIN_ROOT}/g.sh")},
    }
    for name, content in files.items():
        (market / name).parent.mkdir(parents=True, exist_ok=True)
        (market / name).write_text(json.dumps(content))
    (market / "p/g.sh").write_text(REFUSE)
    shop = rig.project("shop", ALLOW_BASH)
    for arguments in (["marketplace", "add", str(market)], ["install", "p@m"]):
        subprocess.run([*rig.client, "plugin", *arguments], env=rig.env, cwd=shop, capture_output=True, check=True)
    rig.start(shop, "plugin", [say("Done.")]).wait()
    ((gate,),) = [session["gates"] for session in rig.sessions()]
    assert (gate["blocks"], gate["source"]) == (9, str(market / "p/hooks/hooks.json"))
