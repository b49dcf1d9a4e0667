"""Settings edits lose nothing."""

import json
import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gatewatch.agents.claude import settings_edit
from gatewatch.agents.claude.settings_edit import backup_folder, edit_settings
from gatewatch.collectors.own_hooks import shim_check_entry
from gatewatch.control.actions import plan_install, plan_revoke, plan_uninstall
from gatewatch.control.grants import journal
from gatewatch.errors import GatewatchError
from gatewatch.store import audit, bypass_windows
from gatewatch.system import json_edit
from tests.support.rig import wait_for

PREFIX = "CLAUDE_CODE_SHELL_PREFIX"
EXEC_HOOK = {"type": "command", "command": "guard", "args": ["é"]}
AS_SAVED = [
    b"{}",
    b'{"model":"opus","env":{"A":"1"}}',
    b'\xef\xbb\xbf{\r\n\t"model" :  "op\xc3\xbcs",\r\n\t"n": 1.50\r\n}\r\n',
    b'\n{\n    "z": "\\u00e9\\/",\n    "env": {},\n\n    "a": [1,\n 2]\n}\n\n',
    b'{ "env": { "CLAUDE_CODE_SHELL_PREFIX": "/my own/prefix", "B": "}" }, "hooks": {"Stop": []} }',
    b'{"env": {"CLAUDE_CODE_SHELL_PREFIX": ""}}',
]
VALUES = st.recursive(
    st.none() | st.integers() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=3),
    max_leaves=8,
)


@pytest.mark.slow
@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(st.dictionaries(st.text(max_size=3), VALUES, max_size=4), VALUES, st.sampled_from([None, 2, "\t"]))
def test_putting_and_deleting_a_key_gives_back_the_text(document, value, indent):
    text = json.dumps(document, indent=indent)
    edited = json_edit.put(text, (), "new key", value)
    assert list(json.loads(edited).items()) == [*document.items(), ("new key", value)]
    assert json_edit.delete(edited, (), "new key") == text
    for key in document:
        assert json.loads(json_edit.delete(text, (), key)) == {k: v for k, v in document.items() if k != key}


@pytest.mark.parametrize("saved", AS_SAVED)
def test_install_and_uninstall_keep_bytes_mode_and_symlink(bench, saved):
    real = bench.project / "dot files.json"
    real.write_bytes(saved)
    real.chmod(0o640)
    bench.user_settings.symlink_to(real)
    own = {"Stop": [{"hooks": [{"type": "command", "command": f"sh {bench.paths.data_dir}/nudge.sh"}]}]}
    bench.do(plan_install, own)
    installed = real.read_bytes()
    assert json.loads(installed)["env"][PREFIX] == str(bench.shim)
    assert json.loads(installed)["hooks"] == own | {"PreToolUse": [{"hooks": [shim_check_entry()]}]}
    assert (b"\r\n" in saved) == (b"\r\n" in installed and b"\n" not in installed.replace(b"\r\n", b""))
    assert [backup.read_bytes() for backup in backup_folder(bench.paths).iterdir()] == [saved]
    bench.do(plan_install, own)
    assert real.read_bytes() == installed
    bench.do(plan_uninstall)
    assert (real.read_bytes(), real.stat().st_mode & 0o777, bench.user_settings.is_symlink()) == (saved, 0o640, True)
    assert bench.run("echo still works").stdout == b"still works\n"


@pytest.mark.parametrize(
    ("saved", "cause"),
    [
        (b'{"a": 1,}', "not valid JSON"),
        (b"[]", "not an object"),
        (b'{"env": []}', "`env`"),
        ("{}".encode("utf-16"), "UTF-8"),
    ],
)
def test_a_broken_file_is_left_alone(bench, saved, cause):
    bench.user_settings.write_bytes(saved)
    with pytest.raises(GatewatchError, match=cause):
        bench.install()
    assert (bench.user_settings.read_bytes(), bench.paths.data_dir.exists()) == (saved, False)


@pytest.mark.parametrize("moment", ["while editing", "at the rename"])
def test_another_writers_change_is_kept(bench, monkeypatch, moment):
    file, pending, rename = bench.user_settings, ['{"theirs": 1}'], os.replace
    file.write_text("{}")

    def other_writer(now):
        if now == moment and pending:
            file.write_text(pending.pop())

    monkeypatch.setattr(settings_edit, "_back_up", lambda *_: other_writer("while editing"))
    monkeypatch.setattr(os, "replace", lambda *names: other_writer("at the rename") or rename(*names))
    edit_settings(bench.paths, file, lambda settings: settings.put((), "ours", 2))
    assert json.loads(file.read_text()) == {"theirs": 1, "ours": 2}


def test_a_prefix_from_the_environment_is_chained_but_not_written_back(bench, monkeypatch):
    bench.user_settings.write_text("{}")
    monkeypatch.setenv(PREFIX, "/bin/echo")
    bench.install()
    assert bench.run("line", **json.loads(bench.user_settings.read_text())["env"]).stdout == b"line\n"
    bench.do(plan_uninstall)
    assert bench.user_settings.read_text() == "{}"


def entries(bench):
    return json.loads(bench.settings.read_text())["hooks"]["PreToolUse"][0]["hooks"]


def test_the_timer_puts_a_removed_hook_back_byte_for_byte(bench):
    bench.hooks(PreToolUse=["a", EXEC_HOOK, "b"])
    before = bench.settings.read_bytes()
    bench.bypass("PreToolUse 1", seconds=1)
    assert wait_for(lambda: not journal.ids(bench.paths))
    assert bench.settings.read_bytes() == before


def test_a_removed_hook_returns_beside_later_edits_and_after_the_file_was_broken(bench):
    bench.hooks(PreToolUse=["a", EXEC_HOOK])
    grant = bench.bypass("PreToolUse 1")
    assert [entry["command"] for entry in entries(bench)] == ["a"]
    bench.settings.write_text("{ half")
    with pytest.raises(GatewatchError, match="not fully undone"):
        bench.do(plan_revoke, [grant])
    snapshot = bench.context().snapshot
    assert ([each.id for each in snapshot.grants], snapshot.notices[0].level) == ([grant], "alarm")
    bench.hooks(PreToolUse=["a", "new"])
    assert bench.context().snapshot.grants == []
    assert [entry["command"] for entry in entries(bench)] == ["a", "guard", "new"]


def test_a_removal_is_shown_and_audited_for_every_session_that_it_reaches(bench):
    bench.hooks(PreToolUse=[EXEC_HOOK])
    grant_id = bench.bypass("PreToolUse 0")
    (grant,) = bench.context().snapshot.grants
    assert (grant.reaches("one"), grant.reaches("two"), grant.reaches("three")) == (True, True, False)
    bench.do(plan_revoke, [grant_id])
    assert [row.action for row in audit.entries(bench.db, session="two")] == ["close", "bypass"]
    assert [opening.sessions for opening in bypass_windows.ended_since(bench.db, grant.created)] == [["one", "two"]]


def test_blocks_from_before_a_removal_open_no_other_hook_by_inference(bench):
    bench.hooks(PreToolUse=[EXEC_HOOK, "innocent"])
    bench.bypass("PreToolUse 0")
    bench.gate_fields = {"attribution": "inferred"}
    with pytest.raises(GatewatchError, match="no reason to open"):
        bench.bypass("PreToolUse 0")
