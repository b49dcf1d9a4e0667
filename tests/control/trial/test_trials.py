"""`test-gate` and `edit-hook`, from the command line, on real scripts."""

import json
import os
import threading
import time
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import psutil
import pytest

from gatewatch.config import Config
from gatewatch.control.requests import TryGate
from gatewatch.control.trial.cases import same_words
from gatewatch.errors import GatewatchError
from gatewatch.hosts.local import open_host
from gatewatch.hosts.queries import Look, StopTest
from gatewatch.system.liveness import runs
from tests.support.rig import wait_for
from tests.support.transcript import Transcript
from tests.support.trials import PICKY, REFUSES, json_deny

SECRET = "ghp_" + "a1B2c3D4e5" * 3 + "f6G7h8"


@pytest.fixture
def live(shop, clients):
    shop.chat.register(clients(env={"PATH": os.environ["PATH"], "FROM_CLIENT": "yes"}).pid)


def verdicts(trial):
    return [(run["call"], run["verdict"]) for run in trial["runs"]]


def configure(paths, text):
    paths.config_file.parent.mkdir(parents=True, exist_ok=True)
    paths.config_file.write_text(text)


def test_it_tells_whether_a_fix_worked_and_adds_only_an_audit_row(shop, look):
    shop.chat.run(command="ls")
    shop.locked_out(PICKY)
    assert verdicts(shop.trial()) == [("refused", "block"), ("passed", "pass")]
    shop.script("exit 0")
    trial = shop.trial()
    assert trial["passes"] and "still stops what it should" in trial["conclusion"]
    assert look().findings[0].command.startswith("gatewatch resume")
    assert len(json.loads(shop.run("refusals", "--json").stdout)["refusals"]) == 3
    assert shop.run("audit").stdout.count("test-gate") == 2


def test_nothing_runs_unless_the_operator_agrees(shop):
    shop.chat.run(command="ls")
    guard = shop.locked_out("touch ran")
    declined = shop.run("test-gate", shop.chat.id, input="n\n")
    assert all(words in declined.stdout for words in (guard, "refused: make", "once passed: ls", "side effects"))
    read_only = shop.run("--read-only", "test-gate", shop.chat.id, "--yes")
    by_agent = shop.run("test-gate", shop.chat.id, "--yes", env={"CLAUDE_CODE_SESSION_ID": shop.chat.id})
    assert "--read-only" in read_only.stderr and "inside agent session" in by_agent.stderr
    assert {each.exit_code for each in (declined, read_only, by_agent)} == {1} and not (shop.folder / "ran").exists()


@pytest.mark.parametrize(
    ("body", "entry", "verdict", "passes", "words"),
    [
        ("exit 1", {}, "crash", True, "through unchecked: it exited 1"),
        ("sleep 60", {"timeout": 0.3}, "timeout", True, "through unchecked: it timed out"),
        ("""echo '{"decision":"deny"}'""", {}, "crash", True, "rejects its JSON"),
        ("exit 1", {"onFailure": "block"}, "crash", False, "take that for a refusal"),
        (json_deny().replace('"deny"', '"ask"'), {}, "ask", False, "ask a person"),
    ],
)
def test_a_failure_is_no_clean_pass(shop, body, entry, verdict, passes, words):
    shop.locked_out(body, **entry)
    trial = shop.trial()
    assert (trial["runs"][0]["verdict"], trial["passes"]) == (verdict, passes) and words in trial["runs"][0]["effect"]
    assert ("no clean pass" in trial["conclusion"]) == passes


def test_a_crash_is_a_diagnosis_only_in_the_clients_own_environment(shop, clients):
    shop.locked_out("exit 127")
    ended = shop.trial()
    assert ended["diagnosis"] is None and "environment is gone" in ended["notes"][0]
    shop.chat.register(clients(env={"A": "b"}).pid)
    assert (shop.trial()["diagnosis"], shop.trial()["notes"]) == ("broken", [])


def test_a_diagnosis_reaches_a_running_engine_and_lapses_with_an_edit(shop, live, engines):
    shop.chat.run(command="ls")
    shop.locked_out()
    engine = engines()
    finding = lambda: engine.refresh().sessions[0].findings[0]  # noqa: E731
    assert finding().diagnosis == "guarding"
    assert shop.trial()["diagnosis"] == "broken"
    assert finding().diagnosis == "broken" and any("block from guard.sh on ls" in each for each in finding().evidence)
    shop.script(PICKY)
    assert finding().diagnosis == "guarding" and not any("Tested" in each for each in finding().evidence)


def test_a_gate_that_has_passed_since_is_no_longer_called_broken(shop, live, look):
    shop.chat.run(command="ls")
    guard = shop.locked_out()
    assert shop.trial()["diagnosis"] == "broken"
    shop.chat.run(command="pwd")
    shop.refuse(guard)
    assert look().findings[0].diagnosis == "guarding"


def test_a_gate_that_passed_its_test_is_not_said_to_refuse(shop, live, look):
    shop.chat.run(command="ls")
    shop.locked_out()
    assert "refuses this one thing" in look().findings[0].explanation
    shop.script("exit 0")
    assert shop.trial()["passes"]
    finding = look().findings[0]
    assert "refuses" not in finding.explanation and finding.action.startswith("The hook passed this")


def test_a_guard_is_settled_only_for_the_call_that_was_tested(shop, live, look):
    guard = shop.script(PICKY)
    shop.hooks(guard)
    shop.chat.run(command="make lint")
    shop.chat.run(command="ls")
    shop.refuse(guard, "The check failed with an exception")
    shop.script(PICKY.replace("No", "The check failed with an exception"))
    assert (look().findings[0].diagnosis, look().findings[0].command.split()[1]) == (None, "test-gate")
    assert shop.trial()["runs"][1]["input"] == "ls" and look().findings[0].diagnosis == "guarding"
    shop.refuse(guard, "The check failed with an exception", times=1)
    assert look().findings[0].diagnosis == "guarding"
    shop.refuse(guard, "The check failed with an exception", "make all", times=1)
    assert look().findings[0].diagnosis is None


def test_what_a_test_cannot_settle_is_not_advised_again(shop, live, look):
    shop.locked_out()
    assert "nothing shows whether" in shop.trial()["conclusion"]
    assert look().findings[0].command.split()[1] == "bypass"


def test_a_gate_that_reads_the_transcript_is_not_called_broken(shop):
    shop.chat.run(command="ls")
    shop.locked_out(f"grep -q transcript_path; {REFUSES}")
    trial = shop.trial()
    assert trial["diagnosis"] is None and any("moved on" in note for note in trial["notes"])


def test_an_unnamed_deny_is_laid_to_its_hook(shop, live, look):
    other = shop.script(json_deny("Not on Fridays"), "other.sh")
    shop.hooks("true", shop.script(json_deny()), other)
    shop.refuse(None)
    assert not look().gates[0].can("bypass") and not look().gates[0].can("edit-hook")
    trial = shop.trial()
    assert (trial["found"], len(trial["runs"])) == ("guard.sh", 3)
    shop.refuse(None, command="ls", times=1)
    for _ in range(2):
        gate = look().gates[0]
        assert (gate.label, gate.attribution, gate.can("bypass")) == ("guard.sh", "inferred", True)
        shop.trial()
    shop.script("exit 0")
    shop.refuse(None, times=1)
    assert look().gates[0].attribution == "unknown"


@pytest.mark.parametrize(
    ("reason", "rival"),
    [("No", json_deny()), ("", {"type": "prompt", "prompt": "Is it safe?"}), ("", "exit 1")],
    ids=["the same words", "no words, and a hook that cannot be run", "no words, and a hook that fails here"],
)
def test_no_hook_is_named_on_a_guess(shop, live, look, reason, rival):
    shop.hooks(shop.script(json_deny(reason)), rival)
    shop.refuse(None, reason or "Blocked by hook")
    assert shop.trial()["found"] is None and not look().gates[0].can("bypass")


def test_a_candidate_that_cannot_be_run_leaves_the_pass_in_doubt(shop):
    shop.hooks("true", {"type": "prompt", "prompt": "Is it safe?"})
    shop.refuse(None)
    trial = shop.trial()
    assert not trial["passes"] and "the prompt hook" in trial["conclusion"]


def test_a_managed_hook_is_named_and_stays_shut(shop, live, look, paths):
    paths.managed_dir.mkdir(parents=True)
    shop.hooks(guard := shop.script(json_deny()), file=paths.managed_dir / "managed-settings.json")
    shop.hooks("true", guard)
    shop.refuse(None)
    assert shop.trial()["found"] == "guard.sh"
    offers = look().gates[0].offers
    assert "managed-policy" in offers["bypass"] and "managed-policy" in offers["edit-hook"]


def test_a_prompt_hook_is_not_offered(shop):
    shop.hooks({"type": "prompt", "prompt": "Is it safe?"})
    shop.refuse("Is it safe?")
    done = shop.run("test-gate", shop.chat.id, "--yes")
    assert done.exit_code == 1 and "asks a model" in done.stderr


def test_a_pass_through_an_open_gate_proves_nothing(shop, paths, look):
    configure(paths, '[[gate]]\nmatch = "guard.sh"\ntoken = "open"')
    shop.locked_out(f"[ -e open ] && exit 0; {REFUSES}")
    (shop.folder / "open").touch()
    assert "proves nothing" in shop.trial()["conclusion"] and not look().gates[0].tested


def test_so_does_one_with_an_off_switch(shop):
    shop.hooks(guard := shop.script("exit 0", "agent-supervisor.sh"), env={"AGENT_SUPERVISOR_DISABLE": "1"})
    shop.refuse(guard)
    assert "AGENT_SUPERVISOR_DISABLE is set" in shop.trial()["notes"][0]


def test_the_shim_is_left_out_but_not_the_users_own_prefix(shop, live, paths):
    prefix = shop.script('echo "$FROM_CLIENT $CLAUDE_CODE_SHELL_PREFIX" > prefixed; exec sh -c "$1"', "prefix.sh")
    (paths.claude_dirs[0] / "settings.json").write_text(json.dumps({"env": {"CLAUDE_CODE_SHELL_PREFIX": prefix}}))
    shop.locked_out()
    assert shop.run("bypass", shop.chat.id, "--once", "--yes", "--wait", "0").exit_code == 0
    (shop.folder / "prefixed").unlink(missing_ok=True)
    assert not shop.trial()["passes"] and (shop.folder / "prefixed").read_text() == f"yes {prefix}\n"
    (grant,) = json.loads(shop.run("bypasses", "--json").stdout)["bypasses"]
    assert grant["calls"] == 0 and not list(paths.data_dir.glob("log/*"))
    shop.run("revoke", "--all", "--yes")


def test_what_a_hook_logs_while_it_is_tested_is_no_refusal(shop, paths, look):
    config = f'[[hook_log]]\npath = "{shop.folder}/log"\nformat = "jsonl"'
    configure(paths, config)
    line = {"time": "NOW", "session": shop.chat.id, "event": "PreToolUse", "hook": "guard.sh", "verdict": "block"}
    shop.locked_out(f"echo '{json.dumps(line)}' | sed s/NOW/$(date +%s)/ >> log; {REFUSES}")
    shop.trial()
    assert look(config).gates[0].blocks == 3
    with (shop.folder / "log").open("a") as log:
        print(json.dumps(line | {"time": time.time()}), file=log)
    assert look(config).gates[0].blocks == 4


def test_output_is_cleaned_and_masked_and_a_purge_takes_the_evidence(shop, paths, look):
    shop.hooks(guard := shop.script(rf"printf '\033[31m{SECRET}\033]0;x\007'; {REFUSES}"))
    shop.refuse(guard, command=f"deploy {SECRET}")
    done = shop.run("test-gate", shop.chat.id, "--yes")
    assert "[masked]" in done.stdout and SECRET not in done.stdout and "\x1b" not in done.stdout
    assert look().gates[0].tested
    assert not any(SECRET.encode() in file.read_bytes() for file in paths.state_dir.rglob("*") if file.is_file())
    assert shop.run("purge", "--session", shop.chat.id, "--yes").exit_code == 0
    assert not look().gates[0].tested


def test_a_hook_that_hangs_can_be_stopped(shop, paths):
    shop.locked_out("sleep 600 & echo $! > pid.new; mv pid.new pid; wait")
    with closing(open_host(paths, Config())) as host:
        (session,) = host.ask(Look()).sessions
        ticket, children = host.plan(TryGate(session.id, session.gates[0].key)).ticket, []

        def stop():
            wait_for((shop.folder / "pid").exists)
            children.append(psutil.Process(int((shop.folder / "pid").read_text())))
            host.ask(StopTest(session.id))

        threading.Thread(target=stop).start()
        with pytest.raises(GatewatchError, match="stopped"):
            host.execute(ticket)
    assert wait_for(lambda: not runs(children[0])) and "failed" in shop.run("audit").stdout


def test_a_large_call_reaches_a_hook_that_writes_before_it_reads(shop):
    shop.hooks(guard := shop.script("head -c 900000 /dev/zero | tr '\\0' x; wc -c >&2; exit 2"))
    shop.chat.deny(guard, tool="Write", file_path="a", content="x" * 900_000)
    (run,) = shop.trial()["runs"]
    assert int(run["reason"]) > 900_000 and run["stdout"].endswith("…")


def test_a_stop_is_given_as_it_was_then(shop):
    shop.hooks(guard := shop.script("cat >> given; echo Review is missing >&2; exit 2"), event="Stop")
    shop.chat.say("First.").feedback(guard).call(command="ls").result(cwd="/")
    shop.trial()
    shop.chat.say("Second.").feedback(guard)
    shop.trial()
    given = [json.loads(line) for line in (shop.folder / "given").read_text().splitlines()]
    assert [(each["stop_hook_active"], each["last_assistant_message"]) for each in given] == [
        (False, "First."),
        (True, "Second."),
    ]


def test_a_subagents_call_is_given_as_its_own(shop, claude):
    shop.hooks(guard := shop.script(f"cat > given; {REFUSES}"))
    child = Transcript(claude, shop.folder, parent=shop.chat).prompt().deny(guard)
    shop.trial()
    given = json.loads((shop.folder / "given").read_text())
    assert (given["agent_id"], given["transcript_path"]) == (child.agent, str(shop.chat.path))


def test_a_hook_that_only_crashed_is_run_on_that_call(shop):
    shop.hooks(guard := shop.script("grep -o 'make all' >&2; exit 1"))
    shop.chat.call(command="make all").crash(hook=guard).result()
    assert [(run["verdict"], run["stderr"]) for run in shop.trial()["runs"]] == [("crash", "make all")]


def test_a_hook_is_run_only_on_calls_that_its_if_may_fit(shop):
    shop.chat.run(command="ls")
    guard = shop.locked_out(**{"if": "Bash(make:*)"})
    trial = shop.trial()
    assert (verdicts(trial), trial["diagnosis"]) == ([("refused", "block")], None)
    shop.hooks({"type": "command", "command": guard, "if": "Bash(git push *)"})
    assert verdicts(shop.trial()) == [("refused", "unmatched")]
    shop.refuse(guard, command="git $VERB")
    assert verdicts(shop.trial()) == [("refused", "block")]


def test_a_narrowed_matcher_is_a_fix(shop):
    guard = shop.locked_out()
    shop.hooks(guard, matcher="Edit")
    trial = shop.trial()
    assert trial["passes"] and verdicts(trial) == [("refused", "unmatched")]


@pytest.mark.parametrize(("status", "verdict"), [(200, "block"), (500, "crash"), (302, "crash")])
def test_an_http_hook_is_posted_the_call(shop, status, verdict):
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            given = json.loads(self.rfile.read(int(self.headers["content-length"])))
            asked.append((given["tool_input"], self.headers["x-key"]))
            self.send_response(status)
            self.send_header("location", "/again")
            self.end_headers()
            self.wfile.write(b'{"decision":"block","reason":"No"}')

        def log_message(self, *_):
            """Stay quiet."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        hook = {"type": "http", "url": f"http://127.0.0.1:{server.server_port}/", "allowedEnvVars": ["A"]}
        shop.hooks(hook | {"headers": {"x-key": "${A}-$B"}}, env={"A": "a", "B": "b"})
        shop.refuse(None)
        assert verdicts(shop.trial()) == [("refused", verdict)] and asked == [({"command": "make"}, "a-")]
        server.shutdown()


@pytest.mark.parametrize("is_live", [False, True])
def test_an_inline_hook_is_edited_in_its_settings_and_tested_as_it_then_is(shop, clients, monkeypatch, is_live):
    shop.hooks(REFUSES)
    shop.refuse(REFUSES)
    if is_live:
        shop.chat.register(clients().pid)
    monkeypatch.setenv("EDITOR", "false")
    monkeypatch.setenv("VISUAL", "perl -pi -e 's/exit 2/exit 0/'")
    assert shop.trial("--edit")["runs"][0]["command"] == "echo No >&2; exit 0"
    assert shop.trial()["passes"]


def test_the_editor_gets_the_script_or_the_rule_that_refused(shop, monkeypatch):
    monkeypatch.setenv("EDITOR", f"echo >> {shop.folder}/opened")
    (shop.folder / "hookify/hooks").mkdir(parents=True)
    script = shop.script("", "hookify/hooks/pretooluse.py")
    for name, rule in (("a", "other"), ("b", "'no-make'")):
        (shop.folder / f".claude/hookify.{name}.local.md").write_text(f"\ufeff---\r\nname: {rule}\r\n---\r\n")
    shop.hooks(hook := 'cd /tmp && /usr/bin/env python3 "$CLAUDE_PROJECT_DIR"/hookify/hooks/pretooluse.py')
    for reason in ("No", "**[no-make]**\nUse just."):
        shop.refuse(hook, reason)
        assert shop.run("edit-hook", shop.chat.id).exit_code == 0
    assert (shop.folder / "opened").read_text().split() == [script, f"{shop.folder}/.claude/hookify.b.local.md"]
    assert shop.run("--read-only", "edit-hook", shop.chat.id).exit_code == 1


def test_a_reason_is_the_same_without_its_full_stop():
    assert same_words("Releases are frozen.", "Releases are frozen")
    assert not same_words("Releases are frozen.", "Releases are")


def test_an_inferred_hook_that_an_edit_has_broken_is_called_broken(shop, live, look):
    shop.hooks(shop.script(json_deny()))
    shop.refuse(None)
    assert look().gates[0].attribution == "inferred"
    shop.script("if then")
    assert shop.trial()["diagnosis"] == "broken"
