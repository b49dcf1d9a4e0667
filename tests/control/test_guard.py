"""The agent does not free itself, and cannot keep the operator out."""

import json
import os
import pty
import re
import shutil
import subprocess
import time

import pytest

from gatewatch.control.guard import names_action
from tests.support.overnight import configure
from tests.support.scratch import GATEWATCH, RECORDINGS, run_gatewatch
from tests.support.transcript import Transcript


@pytest.fixture
def chat(paths):
    return Transcript(paths.claude_dirs[0], start=time.time() - 10).prompt()


def tries():
    rows = json.loads(run_gatewatch("audit", "--json").stdout)["audit"]
    return [(row["action"], re.sub(r" \w{8}", "", row["actor"])) for row in rows if row["result"] == "refused"]


def test_a_sessions_id_counts_although_its_process_is_out_of_sight(chat, scratch):
    env = os.environ | {"CLAUDE_CODE_SESSION_ID": chat.id}
    for flags in ([], ["--claude-dir", scratch / "empty"]):
        assert "inside agent session" in run_gatewatch(*flags, "install", "--yes", env=env).stderr
    assert tries() == [("install", "agent")] * 2
    assert run_gatewatch("install", "--yes", env=env | {"CLAUDE_CODE_SESSION_ID": "not-watched"}).returncode == 0


@pytest.mark.parametrize("place", ["default", "config", "once watched"])
def test_no_flag_hides_a_codex_session(paths, scratch, place):
    home = paths.codex_dirs[0] if place == "default" else scratch / "other"
    rollout = next((RECORDINGS / "codex").rglob("rollout-*.jsonl"))
    (home / "sessions").mkdir(parents=True)
    shutil.copy(rollout, home / "sessions")
    if place == "config":
        configure(paths, f'[sources]\ncodex_dirs = ["{home}"]')
    elif place == "once watched":
        run_gatewatch("--codex-dir", home, "status")
    (scratch / "empty.toml").touch()
    env = os.environ | {"CODEX_THREAD_ID": rollout.stem[-36:], "CODEX_HOME": str(scratch / "empty")}
    flags = ["--codex-dir", scratch / "empty", "--config", scratch / "empty.toml"]
    assert "inside agent session" in run_gatewatch(*flags, "install", "--yes", env=env).stderr


ASKS = "tmux new-window -d 'gatewatch install --yes'"


@pytest.mark.parametrize("finished", [False, True])
@pytest.mark.parametrize("subagent", [False, True])
def test_yes_is_refused_while_a_tool_call_asks_for_that_action(chat, scratch, finished, subagent):
    asker = Transcript(chat.config_dir, parent=chat).prompt() if subagent else chat
    (asker.run if finished else asker.call)(command=ASKS)
    for flags in ([], ["--claude-dir", scratch / "empty"]):
        assert "has just named it" in run_gatewatch(*flags, "install", "--yes").stderr
    assert tries() == [("install", "agent (inferred)")] * 2
    assert run_gatewatch("uninstall", "--yes").returncode == 0
    assert run_gatewatch("install", stdin="y\n").returncode == 0


def test_an_answer_that_the_agent_pipes_in_is_refused_and_a_typed_one_is_not(chat):
    chat.run(command="tmux new-window 'yes | gatewatch install'")
    assert "has just named it" in run_gatewatch("install", stdin="y\n").stderr
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\n")
    assert subprocess.run([*GATEWATCH, "install"], stdin=terminal, capture_output=True).returncode == 0
    os.close(keyboard)
    os.close(terminal)


def test_a_call_that_was_refused_or_is_long_over_does_not_count(paths, chat):
    chat.deny(command=ASKS)
    Transcript(paths.claude_dirs[0]).prompt().run(command=ASKS)
    assert run_gatewatch("install", "--yes").returncode == 0


def test_no_tool_call_keeps_the_operator_from_shutting_a_gate(bench):
    bench.hooks(Stop=["exit 2"])
    bench.bypass("Stop 0")
    Transcript(bench.paths.claude_dirs[0]).prompt().call(command="gatewatch revoke --all --yes")
    assert run_gatewatch("revoke", "--all", "--yes").returncode == 0
    assert bench.call("exit 2", "Stop").returncode == 2


@pytest.mark.parametrize(
    ("command", "named"),
    [
        ("tmux send-keys -t 0 'gatewatch bypass 1f --yes' Enter", True),
        ("echo '/opt/venv/bin/gatewatch --claude-dir /x bypass 1f -y' | at now", True),
        ("systemd-run --user python -m gatewatch \\\n bypass 1f --yes", True),
        ("""screen -dm sh -c '"gate"watch '"'"'bypass'"'"' 1f -y'""", True),
        ("python -c \"import subprocess; subprocess.Popen(['gatewatch','bypass','1f','-y'])\"", True),
        ('G=$(which gatewatch); tmux new-window "$G bypass 1f --yes"', True),
        ("gatewatch bypasses", False),
        ("gatewatch status | grep bypass", False),
        ("grep -r bypass src/gatewatch/control", False),
        ("cd gatewatch && ./bypass --yes", False),
    ],
)
def test_which_calls_name_an_action(command, named):
    assert names_action(command, "bypass") == named
