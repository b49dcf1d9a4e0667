"""Watching the real Gemini CLI, and acting on it."""

import json
import shlex

import psutil
import pytest

from gatewatch.collectors.gemini.collector import GeminiCollector
from tests.support.gemini_rig import SHELL, hook, say, shell
from tests.support.rig import wait_for

pytestmark = pytest.mark.client

BLOCK = "echo 'Review is missing' >&2; exit 2"
STORM = [say("Done.", delay=0.4)]


def succeeds(done):
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout + done.stderr


def test_a_headless_storm_is_seen_live_tested_and_interrupted(gemini):
    inputs = gemini.root / "inputs"
    gate = gemini.hook_script("review.sh", f"{{ cat; echo; }} >> {inputs}; {BLOCK}")
    launcher = gemini.start(gemini.project("shop", hook("AfterAgent", gate)), "storm", [shell("ls"), *STORM])
    session = gemini.session_once(lambda each: each["stuck"])
    assert (session["agent"], session["state"], session["pid"]) == (
        "gemini-cli",
        "working",
        gemini.client_pid(launcher),
    )
    assert (session["findings"][0]["kind"], session["cap"]["limit"]) == ("stop-storm", None)
    assert (session["gates"][0]["label"], session["gates"][0]["attribution"]) == ("review.sh", "inferred")
    assert session["inferred"]["blocks"] in succeeds(gemini.gatewatch("status"))
    assert "deletes the transcript" in succeeds(gemini.gatewatch("interrupt", session["id"], "--yes"))
    launcher.wait(60)
    (after,) = gemini.sessions()
    assert (after["state"], after["turn"]["ending"]) == ("ended", "interrupted")
    assert after["gates"][0]["blocks"] == gemini.transcripts()[0].read_text().count('[{"text":"Review is missing"}]')
    assert "Review is missing" in gemini.gatewatch("test-gate", session["id"], "--yes").stdout
    *real, replayed = (json.loads(line) | {"timestamp": ""} for line in inputs.read_text().splitlines() if line)
    assert replayed in real


def test_kill_spares_a_neighbour_and_signals_nothing_where_runs_cannot_be_told_apart(gemini):
    gemini.configure(hooks=hook("AfterAgent", BLOCK))
    shop = gemini.project("shop")
    # Without a reply no hook runs, whose environment would tell the two apart.
    twins = [gemini.start(shop, "twin", [say("Late.", delay=100)]) for _ in range(2)]
    other = gemini.start(shop, "other", STORM)
    assert wait_for(lambda: gemini.api.served.get("twin") == 2 and gemini.api.served.get("other", 0) > 1, 90)
    sessions = {session["id"]: session for session in gemini.sessions()}
    (known,) = [key for key, session in sessions.items() if session["pid"]]
    assert sessions.pop(known)["pid"] == gemini.client_pid(other)
    assert [session["state"] for session in sessions.values()] == ["working", "working"]
    elsewhere = succeeds(gemini.gatewatch("status", "--gemini-dir", gemini.root / "none"))
    assert f"{gemini.home} has 3 live Gemini CLI sessions" in elsewhere
    refused = gemini.gatewatch("kill", min(sessions), "--yes")
    assert (refused.returncode, "cannot be tied" in refused.stderr) == (1, True)
    succeeds(gemini.gatewatch("kill", known, "--yes"))
    other.wait(60)
    assert [twin.poll() for twin in twins] == [None, None]


def test_the_tui_waits_is_interrupted_and_moves_on_at_clear(gemini):
    guard = hook("BeforeTool", "grep -q push && { echo 'No pushing' >&2; exit 2; }; exit 0", SHELL, name="no-push")
    gemini.start_interactive(gemini.project("shop", guard), "ask", [shell("git push"), shell("touch x")], yolo=False)
    session = gemini.session_once(lambda each: each["state"] == "waiting")
    assert (session["question"]["input"], "state" in session["inferred"]) == ({"command": "touch x"}, True)
    assert (session["gates"][0]["hook"], session["gates"][0]["attribution"]) == ("no-push", "named")
    assert "No pushing" in gemini.gatewatch("test-gate", session["id"], "--yes").stdout
    assert "its turn has ended" in succeeds(gemini.gatewatch("interrupt", session["id"], "--yes"))
    gemini.type_prompt("ask", "/clear")
    assert wait_for(lambda: len(gemini.transcripts()) == 2 and "[play:ask]" not in gemini.screen("ask"), 30)
    gemini.api.plays["next"] = [say("Fresh.")]
    gemini.type_prompt("ask", "Go on. [play:next]")
    wanted = {("ended", None, True), ("idle", session["pid"], False)}

    def seen():
        return {(each["state"], each["pid"], each["id"] == session["id"]) for each in gemini.sessions()}

    assert wait_for(lambda: seen() == wanted, 20), seen()


def test_the_inventory_has_the_lines_that_bash_is_given_in_their_order(gemini):
    log = gemini.root / "lines"
    gemini.env |= {"SET": "a b", "EMPTY": ""}

    def logging(words):
        table = hook("AfterAgent", f"""printf '%s\\0' "$BASH_EXECUTION_STRING" >> {shlex.quote(str(log))} # {words}""")
        table["AfterAgent"][0]["sequential"] = True
        return table

    gemini.configure(hooks=logging("$HOME ${HOME} $SET ${EMPTY:-x} $EMPTY $UNSET ${UNSET} ${GEMINI_CWD:-.} $1"))
    own = logging('"$GEMINI_PROJECT_DIR" ${GEMINI_PROJECT_DIR} $GEMINI_CWDx $GEMINI_SESSION_ID $GEMINI_PLANS_DIR')
    own["AfterAgent"] += hook("AfterAgent", "sleep 60")["AfterAgent"]
    shop = gemini.project("it's a $hop", own)
    extension = gemini.home / "extensions/tidy"
    (extension / "hooks").mkdir(parents=True)
    (extension / "gemini-extension.json").write_text('{"name": "tidy", "version": "1.0.0"}')
    (extension / "hooks/hooks.json").write_text(
        json.dumps({"hooks": logging("${extensionPath}${/}x ${workspacePath} $HOME $CLAUDE_PROJECT_DIR")})
    )
    launcher = gemini.start(shop, "lines", [say("Done.")])
    session = gemini.session_once(lambda each: "sleep 60" in json.dumps(each["process"]))
    assert "pid" not in session["inferred"]  # The hook's environment proves it.
    collector = GeminiCollector(gemini.home)
    (presence,) = collector.presences()
    resolved = [each.line for each in collector.setup(presence.project, presence).hooks if "#" in each.command]
    succeeds(gemini.gatewatch("kill", session["id"], "--hook", "--yes"))
    assert launcher.wait(60) == 0
    assert log.read_text().split("\0")[:-1] == resolved
    assert len(resolved) == 3
    assert not psutil.pid_exists(session["pid"])
