"""Hooks as Gemini CLI loads them, and their answers as it reads them."""

import json
from pathlib import Path

import pytest

from gatewatch.agents.gemini import GEMINI
from gatewatch.agents.gemini.replay import verdict_of
from gatewatch.collectors.gemini.inventory import Inventory
from gatewatch.collectors.gemini.sources import Launch
from gatewatch.collectors.wrapping import wrapped
from gatewatch.control.checks import hook_checks
from gatewatch.control.hook_runner import Ran
from gatewatch.detect.attribution import is_called, may_run
from gatewatch.model.setup import HookDef
from gatewatch.paths import Paths
from tests.support.gemini_rig import SHELL, hook


@pytest.fixture
def save(scratch):
    def write(name, content):
        (path := scratch / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())

    (scratch / "shop").mkdir()
    write("home/.gemini/trustedFolders.json", {str(scratch / "shop"): "TRUST_FOLDER"})
    return write


@pytest.fixture
def read(scratch):
    def setup(project="shop", **launch):
        launch = Launch(**{"env": {"HOME": "/home/dev"}, "started": 4e9} | launch)
        return Inventory(str(scratch / "home/.gemini")).setup(str(scratch / project), "id-1", launch)

    return setup


def test_the_variable_names_the_folder_above():
    assert Paths.from_env({"HOME": "/h", "GEMINI_CLI_HOME": "/x"}).folders(GEMINI) == (Path("/x/.gemini"),)
    assert Paths.from_env({"HOME": "/h"}).folders(GEMINI) == (Path("/h/.gemini"),)


def test_comments_and_crlf_are_read(save, read):
    text = json.dumps({"hooks": hook("AfterAgent", "curl http://a/*b*/ //c", timeout=1500)}, indent=1)
    save("home/.gemini/settings.json", f'// "mine"\n/* a\nb */{text}'.replace("\n", "\r\n"))
    assert [(each.event, each.command, each.timeout) for each in read().hooks] == [
        ("Stop", "curl http://a/*b*/ //c", 1.5)
    ]


@pytest.mark.parametrize("text", ["\ufeff{}", '{"hooks": {},}', "[]", ""])
def test_a_file_that_stops_the_client_is_a_problem(save, read, text):
    save("shop/.gemini/settings.json", text)
    (problem,) = read().problems
    assert "does not start" in problem


def test_a_wrapped_hook_is_known_by_its_command_and_by_the_whole_line(save, read):
    line = wrapped("$HOME/g.sh $GEMINI_SESSION_ID", Path("/home/dev/data/wrap/gemini-cli.sh"), Path("/home/dev"))
    save("home/.gemini/settings.json", {"hooks": hook("BeforeTool", line, "shell")})
    (found,) = read().hooks
    assert (found.command, found.resolved) == ("$HOME/g.sh $GEMINI_SESSION_ID", "/home/dev/g.sh id-1")
    assert is_called(found, line.replace("$HOME", "/home/dev"))
    assert (may_run(found, SHELL), may_run(found, "read_file")) == (True, False)


@pytest.mark.parametrize(
    ("settings", "why"),
    [
        ({"hooks": hook("AfterAgent", "a", name="n"), "hooksConfig": {"disabled": ["n"]}}, "lists it"),
        ({"hooks": hook("AfterAgent", "a"), "hooksConfig": {"enabled": False}}, "is false"),
        ({"hooks": hook("PreToolUse", "a")}, "use BeforeTool"),
        ({"hooks": hook("AfterAgent", "a", type="prompt")}, "needs"),
    ],
)
def test_hooks_that_do_not_run(save, read, settings, why):
    save("shop/.gemini/settings.json", settings)
    assert why in read().hooks[0].skipped


def test_an_untrusted_folder_runs_only_extensions(save, read):
    save("home/.gemini/settings.json", {"hooks": hook("AfterAgent", "a")})
    save("home/.gemini/extensions/x/gemini-extension.json", {"name": "x"})
    save("home/.gemini/extensions/x/hooks/hooks.json", {"hooks": hook("AfterAgent", "b")})
    assert [bool(each.skipped) for each in read("other").hooks] == [True, False]
    assert [bool(each.skipped) for each in read("other", skips_trust=True, extensions=("none",)).hooks] == [False, True]


def test_doctor_finds_a_missing_script_and_minds_no_relative_path(save, read, scratch):
    save("shop/here.js", "")
    hooks = hook("AfterAgent", "$GEMINI_PROJECT_DIR/gone.sh") | hook("BeforeTool", "sh ./here.js")
    save("shop/.gemini/settings.json", {"hooks": hooks})
    assert [check.topic for check in hook_checks(read(), str(scratch / "shop"), scratch)] == ["missing-script"]


@pytest.mark.parametrize(
    ("event", "status", "output", "errors", "refusal", "fails"),
    [
        ("Stop", 2, "", "No", "exit", False),
        ("Stop", 3, "No", "", "exit", False),
        ("Stop", 127, "", "bash: line 1: x: command not found", "exit", True),
        ("Stop", 2, "", "", None, True),
        ("Stop", 2, "{}", "No", None, True),
        ("Stop", 2, "", "42", None, True),
        ("Stop", 1, "", "No", None, True),
        ("Stop", -9, "No", "", None, True),
        ("Stop", None, '{"decision":"deny"}', "", None, True),
        ("Stop", 1, "", '{"decision":"deny"}', "decision", False),
        ("Stop", 0, json.dumps('{"decision":"block"}'), "", "decision", False),
        ("Stop", 0, 'Checking\n{"decision":"deny"}', "", None, False),
        ("Stop", 0, '{"decision":"deny","continue":false}', "", None, False),
        ("Stop", 0, '{"decision":"ask"}', "", None, False),
        ("PreToolUse", 0, '{"decision":"ask"}', "", "ask", False),
        ("PreToolUse", 0, '{"continue":false}', "", "halt", False),
        ("PreToolUse", 0, '{"hookSpecificOutput":{"permissionDecision":"deny"}}', "", None, False),
    ],
)
def test_verdicts(event, status, output, errors, refusal, fails):
    verdict = verdict_of(HookDef(event, "x", "x", "", "user"), Ran(0.1, status, output, errors))
    assert (verdict.refusal, bool(verdict.failure)) == (refusal, fails)
