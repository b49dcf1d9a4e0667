"""tests/client/test_codex_inventory.py holds the numbering and the hashes against Codex's own."""

import hashlib
import json
import time

import pytest

from gatewatch.collectors.codex.inventory import Inventory
from gatewatch.detect.attribution import only_possible
from tests.collectors.codex.rollouts import CODEX
from tests.support.rig import hooks, wait_for


@pytest.fixture
def home(paths):
    paths.codex_dirs[0].mkdir()
    return paths.codex_dirs[0]


@pytest.fixture
def inventory(home, scratch):
    return Inventory(str(home), str(scratch / "etc"))


def write_hooks(folder, table):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "hooks.json").write_text(json.dumps({"hooks": table}))


def trust(home, command, extra=""):
    identity = (
        f'{{"event_name":"stop","hooks":[{{"async":false,"command":"{command}","timeout":600,"type":"command"}}]}}'
    )
    digest = hashlib.sha256(identity.encode()).hexdigest()
    state = f'[hooks.state."{home}/hooks.json:stop:0:0"]\ntrusted_hash = "sha256:{digest}"\n'
    (home / "config.toml").write_text(state + extra)


def test_run_ids_count_over_all_events_in_codexs_order(home, inventory):
    write_hooks(home, hooks("Stop", "a", "b") | hooks("PreToolUse", "c"))
    assert {hook.command: hook.aliases for hook in inventory.setup("").hooks} == {
        "c": (f"pre-tool-use:0:{home}/hooks.json",),
        "a": (f"stop:1:{home}/hooks.json",),
        "b": (f"stop:2:{home}/hooks.json",),
    }


def test_a_folder_from_another_machine_keeps_its_run_ids(scratch):
    setup = Inventory(str(CODEX / "storm-recovered"), str(scratch)).setup("/home/no-such-user/shop")
    (hook,) = [hook for hook in setup.hooks if "stop:3:/home/no-such-user/.codex/hooks.json" in hook.aliases]
    assert hook.command.endswith("todo.sh")


def test_an_edit_after_the_session_loaded_its_hooks_unsettles_the_run_ids(home, inventory):
    write_hooks(home, hooks("Stop", "a"))
    assert inventory.setup("", loaded=time.time() + 5).hooks[0].aliases
    stale = inventory.setup("", loaded=time.time() - 5)
    assert stale.hooks[0].aliases == ()
    assert "changed after a live Codex session loaded it" in stale.problems[0]


@pytest.mark.parametrize(
    ("trusted", "extra", "arguments", "reason"),
    [
        ("a", "", (), ""),
        ("old", "", (), "it was changed or moved after it was trusted"),
        ("old", "", ("--dangerously-bypass-hook-trust",), ""),
        ("old", "", ("--", "--dangerously-bypass-hook-trust"), "it was changed or moved after it was trusted"),
        ("a", "", ("--ignore-user-config",), "it is not trusted"),
        ("a", "enabled = false", (), "it is disabled in Codex's config.toml"),
        ("a", "", ("--disable", "hooks"), "`features.hooks` is off in Codex"),
        ("a", "", ("--config=features.hooks=false",), "`features.hooks` is off in Codex"),
    ],
)
def test_why_a_hook_is_skipped(home, inventory, trusted, extra, arguments, reason):
    write_hooks(home, hooks("Stop", "a"))
    trust(home, trusted, extra)
    assert inventory.setup("", ("codex", "exec", *arguments)).hooks[0].skipped.partition(";")[0] == reason


@pytest.mark.parametrize(
    ("features", "deciding"),
    [
        ({"user": "codex_hooks = false"}, "user"),
        ({"user": "codex_hooks = false\nhooks = true"}, ""),
        ({"project": "hooks = false"}, "project"),
        ({"user": "hooks = false", "project": "hooks = true"}, ""),
        ({"user": "hooks = true", "managed": "hooks = false"}, "managed"),
        ({"user": "hooks = true", "required": "hooks = false"}, "required"),
        ({"user": "hooks = false", "required": "hooks = true"}, ""),
    ],
)
def test_the_file_that_turns_the_feature_off_is_named(home, inventory, scratch, features, deciding):
    files = {"user": home / "config.toml", "project": scratch / "shop/.codex/config.toml"}
    files |= {"managed": scratch / "etc/managed_config.toml", "required": scratch / "etc/requirements.toml"}
    write_hooks(home, hooks("Stop", "a"))
    for name, file in files.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        trusted = f'[projects."{scratch}/shop"]\ntrust_level = "trusted"\n' * (name == "user")
        file.write_text(f"{trusted}[features]\n{features.get(name, '')}")
    (hook,) = inventory.setup(str(scratch / "shop"), ("codex", "--dangerously-bypass-hook-trust")).hooks
    assert hook.skipped.partition("; see ")[2] == str(files.get(deciding, ""))


def test_a_matcher_with_commas_fits_no_tool(home, inventory):
    write_hooks(home, hooks("PreToolUse", "a", matcher="Bash, apply_patch"))
    assert "fits no tool" in inventory.setup("", ("codex", "--dangerously-bypass-hook-trust")).hooks[0].skipped


def test_an_untrusted_projects_hooks_are_skipped_and_take_no_number(inventory, scratch):
    write_hooks(scratch / "shop/.codex", hooks("Stop", "a"))
    (hook,) = inventory.setup(str(scratch / "shop")).hooks
    assert hook.aliases == ()
    assert "does not trust the project" in hook.skipped


def test_managed_hooks_come_first_and_need_no_trust(home, inventory, scratch):
    write_hooks(scratch / "etc", hooks("Stop", "policy"))
    write_hooks(home, hooks("Stop", "a"))
    policy, own = inventory.setup("").hooks
    assert (policy.scope, policy.skipped, own.aliases) == ("managed", "", (f"stop:1:{home}/hooks.json",))


def test_a_matcher_for_edits_reaches_apply_patch(home, inventory):
    write_hooks(home, hooks("PreToolUse", "a", matcher="Edit|Write"))
    found = inventory.setup("", ("codex", "--dangerously-bypass-hook-trust")).hooks
    assert only_possible(found, "PreToolUse", ["apply_patch"]).command == "a"
    assert only_possible(found, "PreToolUse", ["Bash"]) is None


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("hooks.json", b"\xef\xbb\xbf{}", "byte order mark"),
        ("hooks.json", b'{"hooks": ', "cannot parse"),
        ("hooks.json", b"[]", "not a JSON object"),
        ("hooks.json", b'{"Stop": []}', "the key 'Stop'"),
        ("hooks.json", b'{"hooks": []}', "`hooks` is not a table"),
        ("hooks.json", b'{"hooks": {"Stop": [{"hooks": [{"type": "http"}]}]}}', "the type 'http'"),
        ("hooks.json", b'{"hooks": {"Stop": 3}}', "under Stop"),
        ("config.toml", b"\xff=", "cannot parse"),
    ],
)
def test_a_file_that_codex_rejects_is_named_with_the_cause(home, inventory, name, content, cause):
    (home / name).write_bytes(content)
    (problem,) = inventory.setup("").problems
    assert str(home / name) in problem
    assert cause in problem


def test_the_answer_is_kept_until_a_file_changes(home, inventory):
    assert inventory.setup("") is inventory.setup("")
    write_hooks(home, hooks("Stop", "a"))
    assert wait_for(lambda: inventory.setup("").hooks)
