"""Setting up in place, on the real client."""

import json
import shlex

import pytest

from tests.client.test_dashboard import Terminal
from tests.support.rig import bash, call, hooks, say, wait_for
from tests.support.scratch import GATEWATCH, kill_tree

pytestmark = pytest.mark.client

OPEN = {"permissions": {"allow": ["Bash", "Write", "Edit"]}}
STORM = [say("Done.", 0.5), bash("true")] * 300


def plugin(rig, name):
    folder = rig.root / "plugins" / name
    for inner in (".claude-plugin", "hooks"):
        (folder / inner).mkdir(parents=True)
    (folder / ".claude-plugin/plugin.json").write_text(json.dumps({"name": name}))
    table = hooks("Stop", "sh ${CLAUDE_PLUGIN_ROOT}/hooks/stop.sh")
    (folder / "hooks/hooks.json").write_text(json.dumps({"hooks": table}))
    (folder / "hooks/stop.sh").write_text(f"echo 'Not yet, says {name}' >&2; exit 2")
    return f"--plugin-dir={folder}"


def test_one_of_two_plugins_with_the_same_command_is_expected_and_renamed(rig):
    for name in ("tidy", "lint"):
        rig.start(rig.project(name, OPEN), name, STORM, plugin(rig, name))
    board = Terminal(rig, shlex.join(GATEWATCH), (100, 30))
    board.sees("(?s)STORM.*STORM")
    board.press("/", "tidy", "Enter", "L")
    board.sees("(?s)plugins/tidy/hooks/stop.sh.*expected = true")
    board.press("Right", "Enter")

    def seen():
        gates = {each["project"].rpartition("/")[2]: each["gates"][0] for each in rig.sessions()}
        return {name: (gate["expected"], gate["label"] == "Tidier") for name, gate in gates.items()}

    assert wait_for(lambda: seen() == {"tidy": (True, False), "lint": (False, False)}), seen()
    board.press("m", "Tidier", "Enter")
    board.sees('label = "Tidier"')
    board.press("Right", "Enter")
    board.sees("now called Tidier")
    assert seen() == {"tidy": (True, True), "lint": (False, False)}
    for client in rig.started:
        kill_tree(client.pid)
        client.wait()
    assert seen() == {"tidy": (True, True), "lint": (False, False)}
    (lint,) = (each["id"] for each in rig.sessions() if each["project"].endswith("lint"))
    assert rig.gatewatch("expect", lint, "--yes").returncode == 0
    assert seen() == {"tidy": (True, True), "lint": (True, False)}


def test_a_command_that_an_agent_writes_into_the_config_is_not_run(rig):
    board = Terminal(rig, shlex.join(GATEWATCH), (160, 48))
    board.sees("No sessions")
    text = f'[[supervisor]]\nname = "mine"\nmatch = "x"\nprobe = "exec:touch {rig.root}/ran"\n'
    write = call("Write", file_path=str(rig.home / ".config/gatewatch/config.toml"), content=text)
    rig.start(rig.project("shop", OPEN), "one", [write, say("Done.")], "--allowedTools", "Write")
    board.sees("not in force: supervisor mine")
    assert not (rig.root / "ran").exists()


def test_a_gate_that_came_by_a_flag_can_be_tested_after_its_run_unless_its_file_has_changed(rig):
    client = rig.start(rig.project("shop", OPEN), "one", STORM, plugin(rig, "tidy"))
    assert wait_for(lambda: any(each["stuck"] for each in rig.sessions()))
    client.terminate()
    client.wait()
    done = rig.gatewatch("test-gate", "shop", "--yes")
    assert (done.returncode, "Not yet, says tidy" in done.stdout) == (3, True), done.stderr
    (rig.root / "plugins/tidy/hooks/hooks.json").write_text("{}")
    assert rig.gatewatch("test-gate", "shop", "--yes").returncode == 1
