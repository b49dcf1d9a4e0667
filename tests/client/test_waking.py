"""Wakes the real client, and starts its headless runs again."""

import json
import os
import subprocess
import time
import uuid
from pathlib import Path

import pytest

from tests.support.rig import bash, hooks, say, usage_limit, wait_for
from tests.support.scratch import GATEWATCH, run_gatewatch

pytestmark = pytest.mark.client
OPEN = {"permissions": {"allow": ["Bash"], "defaultMode": "default"}}
GATE = '"$CLAUDE_PROJECT_DIR"/.claude/hooks/gate.sh'


def state(rig, session):
    return next((each for each in rig.sessions() if each["id"] == session), {})


def at_rest(rig, project, play, steps, *flags):
    session = str(uuid.uuid4())
    rig.start_interactive(project, play, steps, "--session-id", session, *flags)
    assert wait_for(lambda: state(rig, session).get("state") == "idle" and state(rig, session)["turn"]["ending"], 60), (
        pane(rig, play),
        state(rig, session),
    )
    return session


def pane(rig, play):
    return rig.tmux("capture-pane", "-p", "-t", play)


def do(rig, *arguments):
    done = rig.gatewatch(*arguments, "--yes")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def refused(rig, *arguments, **env):
    done = run_gatewatch(*arguments, "--yes", env=rig.env | env)
    assert done.returncode == 1, done.stdout + done.stderr
    return done.stdout + done.stderr


def results(rig):
    rows = json.loads(rig.gatewatch("audit", "--json").stdout)["audit"]
    return [row["result"] for row in sorted(rows, key=lambda row: row["id"]) if row["action"] == "resume"]


def test_a_wake_reaches_one_session_once_and_spares_what_is_half_typed(rig):
    project = rig.project("shop", OPEN | {"hooks": hooks("PreToolUse", GATE)}, {"gate.sh": "echo down >&2; exit 2"})
    early = at_rest(rig, project, "early", [*[bash("touch a")] * 3, say("I give up.")])
    assert state(rig, early)["gave_up"]
    rig.tmux("send-keys", "-t", "early", "-l", "half typed")
    assert "wake hooks" in do(rig, "resume", early, "first words")
    assert "first words" in json.dumps(rig.api.requests[-1]) and "❯\xa0half typed" in pane(rig, "early")

    late = at_rest(rig, project, "late", [say("Done.")])
    assert "wake hooks" not in do(rig, "note", late, "second words")
    assert wait_for(lambda: rig.api.served["late"] == 2)
    do(rig, "uninstall")
    time.sleep(2)  # The edit that takes the hooks out runs them.
    assert rig.api.served == {"early": 5, "late": 2}
    assert results(rig) == ["applied"] * 2
    assert len(json.loads(rig.gatewatch("refusals", "--json").stdout)["refusals"]) == 3
    for seen in state(rig, early), state(rig, late):
        assert ([gate["event"] for gate in seen["gates"]], seen["gave_up"]) == (["PreToolUse"], False)


def test_where_hooks_are_off_only_an_empty_box_is_typed_into(rig):
    session = at_rest(rig, rig.project("shop", OPEN | {"disableAllHooks": True}), "one", [say("Done.")])
    rig.tmux("send-keys", "-t", "one", "-l", "x")
    assert wait_for(lambda: "❯\xa0x" in pane(rig, "one"))
    assert "half-typed" in refused(rig, "resume", session)
    rig.tmux("send-keys", "-t", "one", "BSpace")
    assert wait_for(lambda: "❯\xa0x" not in pane(rig, "one"))
    words = "go on; " * 60 + "and stop;"
    assert "disableAllHooks" in do(rig, "resume", session, words)
    assert results(rig) == ["applied"] and wait_for(lambda: words in json.dumps(rig.api.requests[-1]))
    assert not (rig.config / "settings.json").exists()


def test_a_client_that_waits_for_its_limit_is_not_woken(rig):
    rig.env["CLAUDE_CODE_OAUTH_TOKEN"] = rig.env.pop("ANTHROPIC_API_KEY")
    session = at_rest(rig, rig.project("shop", OPEN), "one", [usage_limit(time.time() + 900), say("Done.")])
    assert wait_for(lambda: "two turns" in state(rig, session)["offers"]["resume"])
    assert "two turns" in refused(rig, "resume", session)
    rig.tmux("send-keys", "-t", "one", "Escape")
    assert wait_for(lambda: state(rig, session)["offers"]["resume"] == "")


def test_a_run_starts_again_with_its_own_limits_and_not_the_operators(rig):
    do(rig, "install")
    gate = '[ -n "$GATE_OFF" ] && exit 0; [ "$GATE_LEVEL" = strict ] && grep -q gated && exit 2; exit 0'
    project, session = rig.project("shop", {}, {"gate.sh": gate}), str(uuid.uuid4())
    flags = ["--session-id", session, "--settings", json.dumps({"hooks": hooks("PreToolUse", GATE)})]
    flags += ["--permission-mode", "dontAsk", "--allowedTools", "Bash(touch *)", "--disallowedTools", "Bash(touch no)"]
    steps = [say("Done."), *map(bash, ("touch gated", "touch no", "mkdir other", "touch yes")), say("Done.", delay=3)]
    assert rig.start(project, "one", steps, *flags, GATE_LEVEL="strict").wait(60) == 0

    assert f"claude --resume {session} --settings" in do(rig, "resume", session)
    assert "ANTHROPIC_API_KEY" in refused(rig, "resume", session, "--background", ANTHROPIC_API_KEY="another")
    (project / ".claude/settings.json").write_text(json.dumps(OPEN))
    assert "permissions.allow Bash" in refused(rig, "resume", session, "--background")
    (project / ".claude/settings.json").write_text('{"permissions": {"defaultMode": "bypassPermissions"}}')
    assert rig.api.served["one"] == 1

    rig.env["GATE_OFF"] = "1"
    log = do(rig, "resume", session, "--background", "--prompt", "--carry on").split()[-1]
    assert wait_for(lambda: Path(log).read_text().endswith("Done.\n"), 60)
    assert set(os.listdir(project)) == {".claude", "yes"} and results(rig) == ["shown", "applied"]
    stored = [path.read_bytes() for path in (rig.home / ".local").rglob("*") if path.is_file()]
    assert not any(rig.env["ANTHROPIC_API_KEY"].encode() in data for data in stored)


def test_two_watchers_resume_a_run_once_when_its_limit_has_reset(rig):
    rig.env["CLAUDE_CODE_OAUTH_TOKEN"] = rig.env.pop("ANTHROPIC_API_KEY")
    do(rig, "install")
    config = rig.home / ".config/gatewatch/config.toml"
    config.parent.mkdir(parents=True)
    config.write_text('[[policy]]\nfinding = "usage-limit"\naction = "resume"\n')
    project, resets = rig.project("shop", OPEN), time.time() + 3
    steps = [bash("true"), usage_limit(resets), bash("date +%s >> ran"), say("Done.")]
    assert rig.start(project, "one", steps, "--max-turns", "9", "--max-budget-usd", "5").wait(60) == 1
    rig.started += [subprocess.Popen([*GATEWATCH, "watch"], env=rig.env, text=True) for _ in range(2)]
    assert wait_for(lambda: results(rig) == ["applied"] and rig.sessions()[0]["state"] == "ended", 60), results(rig)
    (ran,) = (project / "ran").read_text().split()
    assert int(ran) >= resets and rig.api.served["one"] == 4
    (launch,) = (rig.home / ".local/state/gatewatch/runs").glob("*.json")
    left = dict(json.loads(launch.read_text())["flags"])
    assert left["--max-turns"] == "8" and 0 < float(left["--max-budget-usd"]) < 5
