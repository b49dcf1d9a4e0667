"""`gatewatch wrap`, and what `doctor` and the policies make of wrapped hooks."""

import json
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from gatewatch.config.load import load_config
from gatewatch.control.policy_limits import preflight
from gatewatch.detect.hook_names import hook_name
from gatewatch.detect.labels import hook_label
from gatewatch.engine.stored_views import masked_hook
from tests.support.bench import Bench
from tests.support.overnight import configure
from tests.support.scratch import REPOSITORY, run_gatewatch

one_client = pytest.mark.parametrize("wraps", ["codex"], indirect=True)
COMMAND = """printf '%s\\n' "it's \\"é\\"" # tab\t"""


def written(wraps):
    return {path: path.read_bytes() for path in wraps.folder.rglob("*") if path.is_file()}


def test_the_printed_line_runs_the_hook_and_is_seen_through(wraps):
    wraps.hooks(False, Stop=COMMAND)
    shutil.rmtree(wraps.paths.data_dir)
    before, done = written(wraps), run_gatewatch("wrap")
    (quoted,) = (line for line in done.stdout.splitlines() if line.startswith('    "'))
    assert (done.returncode, done.stderr, written(wraps)) == (0, "", before)
    wraps.lines["Stop"] = line = json.loads(quoted)
    assert tomllib.loads(f"command = {quoted}") == {"command": line}
    assert (wraps.call("Stop").stdout.decode(), wraps.verdicts()) == ("""it's "é"\n""", ["pass"])
    wraps.hooks(False, Stop=line)
    (printed,) = json.loads(run_gatewatch("wrap", wraps.agent, "--json").stdout)["agents"][0]["hooks"]
    assert (printed["wrapped"], printed["command"]) == (True, line)
    assert [hook.command for hook in wraps.session("one").setup.hooks] == [COMMAND]


@one_client
def test_a_secret_is_not_printed_and_its_hook_can_still_be_opened(wraps):
    secret = "sk-ant-api03-" + "a1B2" * 12
    wraps.hooks(False, Stop=f"API_KEY={secret} false")
    said = run_gatewatch("wrap").stdout + run_gatewatch("wrap", "--json").stdout
    assert (secret in said, "Put this in front of it" in said) == (False, True)
    wraps.hooks(Stop=f"API_KEY={secret} false")
    wraps.bypass("Stop")
    assert wraps.call("Stop").returncode == 0
    assert not any(secret.encode() in path.read_bytes() for path in wraps.paths.data_dir.rglob("*") if path.is_file())


@pytest.mark.parametrize(
    ("wraps", "own"),
    [("copilot-cli", {"cwd": "lint"}), ("copilot-cli", {"env": {"A": "1"}}), ("gemini-cli", {"env": {"A": "1"}})],
    indirect=["wraps"],
)
def test_hooks_that_share_a_command_are_opened_only_once_their_lines_differ(wraps, own):
    def write(*lines):
        entries = [{"type": "command", "command": line, **more} for line, more in zip(lines, ({}, own), strict=True)]
        Bench.hooks(wraps, **{"BeforeTool" if wraps.agent == "gemini-cli" else "PreToolUse": entries})

    wraps.hooks(PreToolUse="exit 2")
    write(*[wraps.lines["PreToolUse"]] * 2)
    assert "tell them apart" in wraps.session("one").offers["bypass"]
    assert "warning" in [check.level for check in wraps.driver.checks(wraps.context(), "") if check.topic == "wrap"]
    printed = json.loads(run_gatewatch("wrap", wraps.agent, "--json").stdout)["agents"][0]["hooks"]
    write(*(lines := [hook["command"] for hook in printed if not hook["wrapped"]]))
    wraps.bypass("PreToolUse")
    wraps.lines = dict(zip(("first", "second"), lines, strict=True))
    assert [wraps.run(name, wraps.payload()).returncode for name in wraps.lines] == [0, 2]


@pytest.mark.parametrize("wraps", ["gemini-cli"], indirect=True)
def test_a_value_that_the_client_fills_in_is_neither_listed_nor_logged(wraps, monkeypatch):
    monkeypatch.setenv("REVIEWER", "hunter2")
    wraps.hooks(Stop="false $REVIEWER")
    wraps.lines["Stop"] = wraps.lines["Stop"].replace("$REVIEWER", "hunter2")
    wraps.call("Stop")
    assert {run.hook for run in wraps.log()} == {"false $REVIEWER"}
    (hook,) = wraps.session("one").setup.hooks
    assert (hook.line, hook.resolved, "hunter2" in repr(masked_hook(hook))) == ("false hunter2", hook.command, False)
    assert not any(b"hunter2" in path.read_bytes() for path in wraps.paths.data_dir.rglob("*") if path.is_file())


@one_client
def test_read_only_prints_and_writes_nothing(wraps):
    Bench.hooks(wraps, Stop=["true", {"type": "prompt", "prompt": "Is it done?"}])
    done = run_gatewatch("--read-only", "wrap", "codex")
    assert ("wrap/codex.sh" in done.stdout, "does not reach prompt hooks" in done.stdout) == (True, True)
    assert (done.returncode, "were not written" in done.stderr, wraps.driver.wrapper.exists()) == (0, True, False)


def test_with_nothing_to_wrap_it_says_so_and_writes_nothing(paths):
    assert "gatewatch install" in run_gatewatch("wrap", "claude-code").stdout
    assert "No hook of Codex or Copilot CLI or Gemini CLI" in run_gatewatch("wrap").stdout
    assert (run_gatewatch("wrap", "vim").returncode, paths.data_dir.exists()) == (2, False)


def test_doctor_says_whether_wrapped_hooks_reach_the_shim(wraps):
    def levels():
        return [check.level for check in wraps.driver.checks(wraps.context(), "") if check.topic == "wrap"]

    wraps.hooks(Stop="true")
    assert levels() == ["ok"]
    wraps.driver.wrapper.write_text("")
    assert levels() == ["warning"]
    wraps.driver.wrapper.unlink()
    assert levels() == ["info"]
    wraps.hooks(False, Stop=wraps.lines["Stop"].replace("/wrap/", "/elsewhere/wrap/"))
    assert (levels(), wraps.session("one").can("bypass")) == (["info"], False)


@one_client
def test_policies_start_with_wrapped_hooks_alone(wraps):
    configure(wraps.paths, '[[policy]]\nfinding = "stop-storm"\naction = "end-turn"\n')
    wraps.config = load_config(wraps.paths.config_file)
    wraps.hooks(Stop="true")
    assert [warning for warning in preflight(wraps.context()) if ".claude" not in warning] == []
    wraps.hooks(False, Stop="true")
    assert any("gatewatch wrap codex" in warning for warning in preflight(wraps.context()))


@one_client
def test_a_client_that_runs_the_whole_line_gives_the_hook_its_own_name(wraps):
    wraps.hooks(Stop="bash ./hooks/review.sh")
    assert (hook_label(wraps.lines["Stop"]), hook_name(wraps.lines["Stop"])) == ("review.sh", "review.sh")


def test_the_scripts_pass_shellcheck():
    scripts = [*REPOSITORY.glob("gatewatch/control/shim/wrap*.sh"), *REPOSITORY.glob("gatewatch/agents/*/dialect.sh")]
    done = subprocess.run([Path(sys.executable).with_name("shellcheck"), *scripts], capture_output=True, text=True)
    assert (len(scripts), done.returncode) == (5, 0), done.stdout
