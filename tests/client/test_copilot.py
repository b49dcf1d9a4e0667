"""The real Copilot CLI, watched while it runs."""

import json
import subprocess
from functools import partial

import psutil
import pytest

from gatewatch.collectors.copilot.collector import CopilotCollector
from tests.support.copilot_rig import TOKENS_A_REPLY, CopilotRig, command_hook, delegate, say, shell
from tests.support.rig import wait_for

pytestmark = pytest.mark.client

BLOCK = """echo '{"decision": "block", "reason": "Review is missing"}'"""


@pytest.fixture
def copilot(scratch):
    rig = CopilotRig(scratch)
    yield rig
    rig.close()


def gated(copilot, event, body):
    shop = copilot.project("shop")
    copilot.install_hooks(shop, {event: [command_hook(copilot.hook_script("review.sh", body))]})
    return shop


def kinds(session):
    return [finding["kind"] for finding in session["findings"]]


def shows(copilot, text):
    return text in copilot.tmux("capture-pane", "-p")


def succeeds(done):
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_a_storm_is_seen_live_and_the_client_is_interrupted_and_not_its_launcher(copilot):
    shop = gated(copilot, "agentStop", BLOCK)
    copilot.command = ["sh", "-c", '"$@"; exit', "launcher", *copilot.command]
    launcher = copilot.start(shop, "storm", [*[say("Done."), shell("true")] * 6, say("Done.", delay=100)])
    session = copilot.session_once(lambda session: session["tokens"] == 12 * TOKENS_A_REPLY)
    (client,) = psutil.Process(launcher.pid).children()
    assert (session["agent"], session["state"], session["pid"]) == ("copilot-cli", "working", client.pid)
    assert (kinds(session), session["cap"]["count"], session["cap"]["limit"]) == (["stop-storm"], 6, 8)
    (gate,) = session["gates"]
    assert (gate["label"], gate["attribution"], gate["streak"]) == ("review.sh", "inferred", 6)
    succeeds(copilot.gatewatch("interrupt", session["id"], "--yes"))
    launcher.wait(60)
    (after,) = copilot.sessions()
    assert (after["state"], after["turn"]["ending"]) == ("ended", "interrupted")
    assert len(json.loads(copilot.gatewatch("refusals", "--hook", "review.sh", "--json").stdout)["refusals"]) == 6


def test_a_token_file_releases_a_subagent(copilot, paths):
    paths.config_dir.mkdir(parents=True)
    paths.config_file.write_text('[[gate]]\nmatch = "review.sh"\ntoken = ".review-bypass"\n')
    shop = gated(copilot, "subagentStop", f"[ -e .review-bypass ] || {BLOCK}")
    copilot.api.plays["child"] = [say("Found it.", delay=0.2)]
    client = copilot.start(shop, "parent", [delegate("child"), say("Done.")])
    session = copilot.session_once(lambda session: session["stuck"])
    succeeds(copilot.gatewatch("bypass", session["id"], "--for", "1m", "--yes"))
    assert client.wait(60) == 0
    copilot.gatewatch("revoke", "--all", "--yes")
    (gate,) = copilot.sessions()[0]["gates"]
    assert (gate["streak"], gate["blocks"], gate["max_streak"]) == (0, *[copilot.api.served["child"] - 1] * 2)


def test_a_crashing_hook_locks_the_agent_out_and_a_killed_client_has_died(copilot):
    shop = gated(copilot, "preToolUse", "guard-daemon")
    client = copilot.start(shop, "lockout", [shell("ls"), shell("pwd"), shell("date"), say("Stuck.", delay=100)])
    session = copilot.session_once(lambda session: session["stuck"])
    assert {"lockout", "broken-hook"} <= set(kinds(session))
    assert "guard-daemon: not found" in session["gates"][0]["message"]
    assert "review.sh is crashing" in copilot.gatewatch("doctor").stdout
    assert copilot.gatewatch("test-gate", session["id"], "--yes").returncode == 3
    copilot.hook_script("review.sh", "true")
    succeeds(copilot.gatewatch("test-gate", session["id"], "--yes"))
    copilot.kill(client)
    assert copilot.sessions()[0]["state"] == "died"


def test_a_hung_hook_is_killed_and_the_run_goes_on(copilot):
    shop = gated(copilot, "agentStop", "touch started; sleep 25")
    client = copilot.start(shop, "hung", [say("Done.")])
    assert wait_for((shop / "started").exists)
    (session,) = copilot.sessions()
    assert session["state"] == "working"
    succeeds(copilot.gatewatch("kill", session["id"], "--hook", "--yes"))
    assert client.wait(60) == 0
    assert [(gate["label"], gate["crashes"]) for gate in copilot.sessions()[0]["gates"]] == [("review.sh", 1)]


def test_a_lockout_in_the_terminal_is_interrupted_and_the_client_stays(copilot):
    shop = gated(copilot, "preToolUse", "exit 2")
    copilot.start_interactive(shop, "stuck", [shell("touch made", delay=0.3)], "--allow-all-tools")
    session = copilot.session_once(lambda session: session["stuck"])
    done = copilot.gatewatch("interrupt", session["id"], "--yes")
    assert (done.returncode, "its turn has ended" in done.stdout) == (0, True), done.stdout + done.stderr
    (after,) = copilot.sessions()
    assert (after["state"], after["turn"]["ending"], after["pid"]) == ("idle", "interrupted", session["pid"])


def test_the_terminal_waits_then_rests_at_the_cap_and_a_fork_shares_its_process(copilot):
    shop = gated(copilot, "agentStop", BLOCK)
    copilot.start_interactive(shop, "ask", [shell("touch made"), say("Done.")])
    session = copilot.session_once(lambda session: session["state"] == "waiting")
    assert "Run touch made?" in json.dumps(session)
    # The dialog ignores keys at first.
    assert wait_for(lambda: copilot.tmux("send-keys", "-t", "ask", "Enter") or (shop / "made").exists(), 20)
    session = copilot.session_once(lambda session: session["state"] == "idle")
    assert (kinds(session), session["gates"][0]["blocks"], session["process"]["shared"]) == (["cap-hit"], 9, False)
    copilot.api.plays["fork"] = [say("Done.", delay=100)]
    for words, sign in (("/fork", "Forked from"), ("Go on. [play:fork]", "Working")):
        copilot.tmux("send-keys", "-t", "ask", words)
        assert wait_for(partial(shows, copilot, words))
        copilot.tmux("send-keys", "-t", "ask", "Enter")
        assert wait_for(partial(shows, copilot, sign))
    assert wait_for(lambda: [each["pid"] for each in copilot.sessions()] == [session["pid"]] * 2)
    (fork,) = (each for each in copilot.sessions() if each["id"] != session["id"])
    assert (kinds(fork), fork["tokens"], fork["process"]["shared"]) == ([], 0, True)
    assert copilot.gatewatch("kill", fork["id"], "--yes").returncode == 1
    assert psutil.pid_exists(session["pid"])


def test_the_inventory_lists_the_hooks_that_run_in_their_order(copilot):
    shop, log, plugin = copilot.project("shop"), copilot.root / "ran", copilot.root / "plugin"
    subprocess.run(["git", "init", "-q", shop], check=True)

    def write(path, *names, event="agentStop", lead="", more=(), **fields):
        entries = [{"type": "command", "command": f'echo {name} "$PWD" >> {log}'} for name in names]
        table = {event: [{"hooks": entries}, *more] if event == "Stop" else [*entries, *more]}
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(lead + json.dumps({"hooks": table, **fields}))

    write(copilot.home / "hooks/a.json", "user")
    write(copilot.home / "settings.json", "user-settings", lead="\ufeff// Mine\r\n")
    for name in ("a", "B", "m", "x/inner", "y/inner", ".hidden"):
        write(shop / f".github/hooks/{name}.json", name, f"{name}-second")
    write(shop / ".github/hooks/comment.json", "comment", lead="// Ours\n")
    write(shop / ".github/hooks/mark.json", "mark", lead="\ufeff")
    write(shop / ".github/hooks/off.json", "off", disableAllHooks=True)
    write(shop / ".github/hooks/two.json", "two", version=2)
    write(
        shop / ".github/hooks/part.json", "part", more=[{"bash": 3}, command_hook(f"echo cwd $PWD >> {log}", cwd="src")]
    )
    write(shop / "src/.github/hooks/a.json", "below")
    write(shop / ".claude/settings.json", "claude", event="Stop")
    write(shop / ".claude/settings.local.json", "claude-local", event="Stop")
    write(shop / ".github/copilot/settings.json", "spoilt", more=[{"type": "prompt", "prompt": "Done?"}])
    write(shop / ".github/copilot/settings.local.json", "local")
    write(plugin / "hooks/hooks.json", "plugin")
    (plugin / "plugin.json").write_text('{"name": "checks"}')
    assert copilot.spawn(["plugin", "install", str(plugin)], shop, stdout=subprocess.DEVNULL).wait(60) == 0
    assert copilot.start(shop / "src", "once", [say("Done.")]).wait(60) == 0
    setup = CopilotCollector(copilot.home, copilot.root / "etc").setup(str(shop / "src"), None)
    listed = [f"{hook.command.split()[1]} {hook.runs_in('')}" for hook in setup.hooks if not hook.skipped]
    assert listed == log.read_text().splitlines()
    assert len(listed) == 18
