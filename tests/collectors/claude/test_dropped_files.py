"""Settings that the client drops for their shape. Each recorded case was run on both real clients."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gatewatch.collectors.claude.hook_shapes import hook_faults
from gatewatch.collectors.claude.settings import SettingsReader
from gatewatch.collectors.claude.value_shapes import value_faults
from gatewatch.model.process import Presence
from tests.support.hook_files import install, write
from tests.support.rig import hooks

CASES = [json.loads(line) for line in Path(__file__).with_name("settings_shapes.jsonl").read_text().splitlines()]
WRONG = {"permissions": {"allow": "Bash"}}


@pytest.fixture
def setup(paths, scratch):
    def read(settings, version="2.1.358", arguments=()):
        write(scratch / "shop/.claude/settings.json", settings)
        presence = Presence("id", "", alive=True, arguments=("claude", *arguments), version=version)
        return SettingsReader(paths.claude_dirs[0], paths.managed_dir).setup(str(scratch / "shop"), presence)

    return read


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["case"])
def test_the_guard_is_skipped_where_the_real_client_did_not_run_it(setup, case):
    skipping = [version for version in ("2.1.238", "2.1.358") if setup(case["settings"], version).hooks[0].skipped]
    assert skipping == case["dropped_by"]


@pytest.mark.parametrize(("version", "skipped"), [("2.1.300", True), ("2.2.0", False), ("", False)])
def test_a_version_that_was_not_measured_keeps_its_hooks(setup, version, skipped):
    assert bool(setup({"hooks": hooks("Stop", "a")} | WRONG, version).hooks[0].skipped) == skipped


def test_no_other_hook_is_inferred_in_its_place(setup):
    assert setup({"hooks": hooks("PreToolUse", "a")} | WRONG).unseen


def test_its_switch_is_void_and_its_plugins_are_off(setup, claude):
    install(claude, "kit", "1.0.0", hooks("Stop", "of-plugin"))
    write(claude / "settings.json", {"hooks": hooks("Stop", "own")})
    found = setup({"disableAllHooks": True, "enabledPlugins": {"kit@market": True}} | WRONG)
    assert {hook.command: bool(hook.skipped) for hook in found.hooks} == {"own": False, "of-plugin": True}


def test_a_plugins_own_file_is_dropped_likewise(setup, claude):
    install(claude, "kit", "1.0.0", hooks("PreToolUse", "a", {"type": "command", "command": "b", "timeout": "5"}))
    assert '`hooks.PreToolUse[0].hooks[1].timeout` is "5"' in setup({}).hooks[0].skipped


def test_policy_survives_a_wrong_value(setup, paths):
    write(paths.managed_dir / "managed-settings.json", {"hooks": hooks("PreToolUse", "a")} | WRONG)
    found = setup({})
    assert (found.hooks[0].skipped, found.flaws) == ("", ())


def test_a_bare_client_runs_none_of_the_users_hooks(setup):
    assert "--bare" in setup({"hooks": hooks("Stop", "a")}, arguments=["--bare"]).hooks[0].skipped


KEYS = st.sampled_from(["hooks", "PreToolUse", "Stop", "type", "command", "matcher", "permissions", "tui", "env", ""])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 2) | KEYS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
)


@pytest.mark.slow
@given(st.dictionaries(KEYS, VALUES), VALUES)
def test_any_json_gives_faults_that_name_a_place(settings, entry):
    for content in (settings, {"hooks": {"Stop": [entry, {"hooks": [entry]}]}}):
        assert all(fault.text.startswith("`") for fault in (*hook_faults(content), *value_faults(content)))
