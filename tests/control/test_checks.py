"""What `doctor` says of guards that are off. Each faulty hook here let the tool run on the real client."""

import json
import shutil
import sys

import pytest

from gatewatch.control.checks import hook_checks
from gatewatch.doctor import diagnose
from tests.support.hook_files import install, write
from tests.support.rig import hooks
from tests.support.scratch import run_gatewatch
from tests.support.transcript import Transcript

SCRIPT = '"$CLAUDE_PROJECT_DIR"/guard.sh'


def problems(bench):
    return [check for check in diagnose(bench.context(), str(bench.project)) if check.level in ("error", "warning")]


def doctor():
    return [(each["level"], each["text"]) for each in json.loads(run_gatewatch("doctor", "--json").stdout)["checks"]]


def without_a_shell(command):
    return {"type": "command", "command": command, "args": []}


@pytest.mark.parametrize(
    ("hook", "first_line", "cause"),
    [
        (SCRIPT, "#!/bin/sh", ""),
        (SCRIPT, "#!/usr/bin/env -S sh -e", ""),
        (SCRIPT, "exit 2", ""),
        (f"sh {SCRIPT}", "#!/opt/nowhere/sh", ""),
        ("command -v absent-tool && absent-tool", "", ""),
        ('x=$(absent-tool); [ -n "$x" ]', "", ""),
        (without_a_shell("${CLAUDE_PROJECT_DIR}/guard.sh"), "#!/bin/sh", ""),
        (SCRIPT, "#!/bin/sh\r", "Windows line endings"),
        (SCRIPT, "#!/opt/nowhere/python", "needs the interpreter /opt/nowhere/python"),
        (SCRIPT, "#!/usr/bin/env absent-tool", "absent-tool is not on the PATH"),
        (SCRIPT, "#!/usr/bin/env sh -e", "use `env -S`" if sys.platform == "linux" else ""),
        (f"absent-tool run {SCRIPT}", "", "absent-tool is not on the PATH"),
        (f"/opt/nowhere/python3 {SCRIPT}", "", "interpreter /opt/nowhere/python3 is missing"),
        ('"$CLAUDE_PROJECT_DIR"/.claude', "", "is a folder"),
        ("'$CLAUDE_PROJECT_DIR/guard.sh'", "", "single quotes"),
        (without_a_shell("$CLAUDE_PROJECT_DIR/guard.sh"), "", "no shell reads its command"),
    ],
)
def test_a_hook_that_cannot_start(bench, hook, first_line, cause):
    write(bench.project / "guard.sh", f"{first_line}\nexit 2\n").chmod(0o755)
    bench.hooks(PreToolUse=[hook])
    assert [cause in check.text for check in problems(bench)] == [True] * bool(cause)


@pytest.mark.parametrize(("command", "count"), [(SCRIPT, 0), ("$CLAUDE_PROJECT_DIR/guard.sh", 1)])
def test_a_space_in_the_projects_path(bench, scratch, command, count):
    bench.project = scratch / "my shop"
    write(bench.project / "guard.sh", "#!/bin/sh\n").chmod(0o755)
    write(bench.project / ".claude/settings.json", {"hooks": hooks("Stop", command)})
    found = hook_checks(bench.session("one").setup, str(bench.project), bench.paths.home)
    assert ["at its space" in check.text for check in found] == [True] * count


def test_the_path_of_the_settings_is_searched(bench, scratch):
    write(scratch / "bin/own-tool", "").chmod(0o755)
    write(bench.settings, {"hooks": hooks("Stop", "own-tool"), "env": {"PATH": f"{scratch}/bin"}})
    assert problems(bench) == []


def test_a_plugin_whose_folder_is_gone(bench, claude):
    shutil.rmtree(root := install(claude, "kit", "1.0.0", hooks("Stop", "true")))
    assert [f"{root} is missing" in check.text for check in problems(bench)] == [True]


def test_a_live_session_whose_folder_is_gone(claude, scratch, clients):
    write(claude / "settings.json", {"hooks": hooks("PreToolUse", "true")})
    chat = Transcript(claude, scratch / "gone").prompt()
    assert "which is gone" not in str(doctor())
    chat.register(clients().pid)
    assert "which is gone, so its hooks may not start (PreToolUse hook true)" in str(doctor())


def test_a_dropped_file_is_named_once_with_the_value_and_its_guards(claude, scratch, clients):
    settings = {"hooks": hooks("PreToolUse", "true guard.sh"), "permissions": {"allow": "Bash", "deny": ["Read"]}}
    file = write(scratch / "shop/.claude/settings.json", settings)
    Transcript(claude, scratch / "shop").prompt().register(clients().pid, version="2.1.358")
    ((level, text),) = (check for check in doctor() if str(file) in check[1])
    assert (level, '`permissions.allow` is "Bash" and must be a list' in text) == ("error", True)
    assert text.endswith("This turns off: PreToolUse hook guard.sh, 1 deny rule")


@pytest.mark.parametrize(
    ("settings", "version", "level", "words"),
    [
        ({"hooks": {"Stop": [{"type": "command", "command": "true"}]}}, "2.1.238", "error", "drops the whole file"),
        ({"hooks": {"Stop": [{"type": "command", "command": "true"}]}}, "2.1.358", "warning", "does not run"),
        ({"hooks": hooks("preToolUse", "true")}, "2.1.358", "warning", "is PreToolUse meant?"),
        ({"attribution": False}, "2.1.358", "info", "allows that"),
    ],
)
def test_the_sessions_version_decides_how_grave_it_is(claude, settings, version, level, words):
    write(claude / "settings.json", settings)
    Transcript(claude, version=version).prompt().say()
    assert [each for each, text in doctor() if words in text] == [level]
