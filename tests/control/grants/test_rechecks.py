"""A grant always ends: whatever git or a rename does to its file, and whatever is wrong with the config."""

import json
import shutil
import subprocess
import time

import pytest

from gatewatch.alerts.bell import Notifier
from gatewatch.config.load import parse_config
from gatewatch.control.actions import plan_bypass, plan_revoke
from gatewatch.control.grants import journal, open_close, rechecks
from gatewatch.control.grants.revoke import plan_accept
from gatewatch.doctor import diagnose
from gatewatch.model.audit import FILE_NOT_RESTORED, FILE_RESTORED
from gatewatch.store import audit
from tests.support.overnight import configure
from tests.support.scratch import run_gatewatch

HOOK = {"type": "command", "command": "policy.sh", "args": []}


def git(bench, *words):
    identity = ["-c", "user.name=dev", "-c", "user.email=dev@example.com"]
    subprocess.run(["git", *identity, *words], cwd=bench.project, check=True, capture_output=True)


@pytest.fixture
def tracked(bench, scratch, monkeypatch):
    (scratch / "policy.sh").write_text("#!/bin/sh\n")  # Or else `doctor` warns that the hook cannot start.
    (scratch / "policy.sh").chmod(0o700)
    monkeypatch.setenv("PATH", str(scratch), prepend=":")
    bench.hooks(PreToolUse=[HOOK])
    git(bench, "init")
    git(bench, "add", ".")
    git(bench, "commit", "-m", "Start")
    return bench


def alarms(bench):
    return [notice.text for notice in bench.context().snapshot.notices if notice.level == "alarm"]


def by_token(bench):
    bench.config = parse_config('[[gate]]\nmatch = "policy.sh"\ntoken = ".claude/pass"')
    return bench.settings.with_name("pass")


def test_the_question_says_when_git_could_keep_the_change(tracked):
    def warned():
        return any("git" in line for line in plan_bypass(tracked.context(), [("one", "PreToolUse 0")]).warnings)

    assert warned()
    git(tracked, "rm", "--cached", "-r", ".")
    assert not warned()
    by_token(tracked)
    assert warned()
    (tracked.project / ".gitignore").write_text("pass\n")
    assert not warned()


@pytest.mark.slow(but_one_in=3)
@pytest.mark.parametrize("token", [False, True])
@pytest.mark.parametrize(
    ("during", "after"), [(["stash"], ["stash", "pop"]), (["commit", "-m", "Work"], ["reset", "--hard"])]
)
def test_a_change_that_git_brings_back_raises_an_alarm_until_it_is_revoked_again(tracked, during, after, token):
    before, file = tracked.settings.read_bytes(), by_token(tracked) if token else tracked.settings
    grant = tracked.bypass("PreToolUse 0")
    git(tracked, "add", ".")
    git(tracked, *during)
    assert ("latest commit" in tracked.do(plan_revoke, [grant]).message) == (during[0] == "commit")
    assert alarms(tracked) == []
    committed = ["commit" in check.text for check in diagnose(tracked.context(), "") if check.level == "warning"]
    assert committed == [True] * (during[0] == "commit")
    git(tracked, *after)
    assert [str(file) in text and f"revoke {grant}" in text for text in alarms(tracked)] == [True]
    assert [each.id for each in tracked.context().snapshot.reopened] == [grant]
    assert f"revoke {grant}" in run_gatewatch("bypasses").stderr
    assert [row.result for row in audit.entries(tracked.db, grant=grant) if row.action == "recheck"] == ["open again"]
    tracked.do(plan_revoke, [grant])
    assert (alarms(tracked), json.loads(tracked.settings.read_bytes())) == ([], json.loads(before))
    assert file.exists() != token


def test_an_alarm_outlasts_the_checking_time_and_a_quiet_file_does_not(tracked, monkeypatch):
    tracked.do(plan_revoke, [tracked.bypass("PreToolUse 0")])
    tracked.hooks()
    now = time.time()
    monkeypatch.setattr(time, "time", lambda: now + 8 * 86400)
    assert len(alarms(tracked)) == len(alarms(tracked)) == 1
    tracked.hooks(PreToolUse=[HOOK | {"timeout": 5}])
    assert (alarms(tracked), len(rechecks.load_all(tracked.paths))) == ([], 1)
    monkeypatch.setattr(time, "time", lambda: now + 16 * 86400)
    assert (alarms(tracked), rechecks.load_all(tracked.paths)) == ([], [])


@pytest.mark.parametrize("by_hand", [False, True])
def test_a_hook_that_goes_missing_twice_alerts_twice(tracked, by_hand):
    notifier = Notifier(tracked.paths, parse_config("[alerts]\nafter = 0"))
    grant = tracked.bypass("PreToolUse 0")
    tracked.do(plan_revoke, [grant])

    def sent():
        due = [alert for _ in range(3) for alert in notifier.due(tracked.context().snapshot)]
        return [f"revoke {grant}" in alert.body for alert in due]

    for _ in range(2):
        tracked.hooks()
        assert sent() == [True]
        if by_hand:
            tracked.hooks(PreToolUse=[HOOK])
        else:
            tracked.do(plan_revoke, [grant])
        assert sent() == []


def test_an_entry_that_was_rewritten_meanwhile_does_not_stand_in_for_the_old_one(tracked):
    grant, rewritten = tracked.bypass("PreToolUse 0"), HOOK | {"args": ["--lenient"]}
    assert plan_revoke(tracked.context(), [grant]).warnings == []
    tracked.hooks(PreToolUse=[rewritten])
    assert ["goes in beside it" in text for text in plan_revoke(tracked.context(), [grant]).warnings] == [True]
    tracked.do(plan_revoke, [grant])
    assert json.loads(tracked.settings.read_text())["hooks"]["PreToolUse"] == [{"hooks": [HOOK, rewritten]}]
    tracked.hooks(PreToolUse=[rewritten])
    assert ["has another command" in text for text in alarms(tracked)] == [True]
    assert ["goes in beside it" in text for text in plan_revoke(tracked.context(), [grant]).warnings] == [True]


def test_a_new_grant_or_the_operators_word_is_no_fault(tracked):
    tracked.do(plan_revoke, [tracked.bypass("PreToolUse 0")])
    second = tracked.bypass("PreToolUse 0")
    assert alarms(tracked) == []
    tracked.do(plan_revoke, [second])
    tracked.hooks()
    assert len(alarms(tracked)) == 1
    tracked.do(plan_accept, [second])
    assert (alarms(tracked), audit.entries(tracked.db)[0].action) == ([], "accept")


@pytest.mark.slow(but_one_in=3)
@pytest.mark.parametrize("token", [False, True])
@pytest.mark.parametrize("cloned_again", [False, True])
def test_the_change_is_undone_in_a_project_that_was_renamed(tracked, token, cloned_again):
    before = tracked.settings.read_bytes()
    if token:
        by_token(tracked)
    grant = tracked.bypass("PreToolUse 0")
    moved = tracked.project.rename(tracked.project.with_name("store"))
    if cloned_again:
        subprocess.run(["git", "clone", "-q", moved, tracked.project], check=True)
    tracked.do(plan_revoke, [grant])
    assert [(file.name, file.read_bytes()) for file in (moved / ".claude").iterdir()] == [("settings.json", before)]
    assert alarms(tracked) == []
    assert FILE_RESTORED in [row.detail for row in audit.entries(tracked.db, grant=grant)]
    assert tracked.project.exists() == cloned_again


def test_the_audit_does_not_say_undone_of_a_file_that_cannot_be_found(tracked, scratch):
    grant = tracked.bypass("PreToolUse 0")
    (scratch / "far/away").mkdir(parents=True)
    shutil.move(tracked.project, scratch / "far/away")
    tracked.do(plan_revoke, [grant])
    [closed] = [row for row in audit.entries(tracked.db, grant=grant) if row.action == "close"]
    assert closed.detail == FILE_NOT_RESTORED
    assert ["folder has gone" in text for text in alarms(tracked)] == [True]


@pytest.mark.slow(but_one_in=5)
@pytest.mark.parametrize("config", ["[detect]\nstorm_stop = 3", "not = toml = at all", None])
@pytest.mark.parametrize("command", [["revoke", "--all"], ["uninstall"]])
def test_gates_are_shut_whatever_is_wrong_with_the_config(bench, command, config):
    bench.hooks(PreToolUse=["exit 2", HOOK])
    before = bench.settings.read_bytes()
    grants = bench.bypass("PreToolUse 0"), bench.bypass("PreToolUse 1")
    flags = ["--config", "missing.toml"] if config is None else []
    configure(bench.paths, config or "")
    listed = json.loads(run_gatewatch(*flags, "bypasses", "--json").stdout)["bypasses"]
    assert {grant["id"] for grant in listed} == set(grants)
    done = run_gatewatch(*flags, *command, "--yes")
    assert (done.returncode, "without the config" in done.stderr) == (0, True)
    assert (bench.call("exit 2").returncode, bench.settings.read_bytes()) == (2, before)


def test_uninstall_without_a_config_finds_the_folders_that_it_named(paths, scratch):
    (scratch / "work").mkdir()
    configure(paths, f'[sources]\nclaude_dirs = ["{scratch}/work"]')
    run_gatewatch("install", "--yes")
    assert (scratch / "work/settings.json").exists()
    configure(paths, "[sources")
    assert run_gatewatch("uninstall", "--yes").returncode == 0
    assert not (scratch / "work/settings.json").exists()


@pytest.mark.parametrize("command", [["status"], ["watch"], ["doctor"], []])
def test_a_command_that_fails_on_the_config_still_replays_the_journal(bench, monkeypatch, command):
    bench.hooks(PreToolUse=[HOOK])
    before = bench.settings.read_bytes()
    monkeypatch.setattr(open_close, "_start_timer", lambda *_: None)  # As if it were killed.
    monkeypatch.setattr(journal, "boot_clock", lambda: ("an earlier boot", 1.0))
    bench.bypass("PreToolUse 0")
    configure(bench.paths, "[detect]\nstorm_stop = 3")
    assert run_gatewatch(*command).returncode == 2
    assert (bench.settings.read_bytes(), journal.ids(bench.paths)) == (before, [])


def test_a_project_may_go_once_its_hook_is_back(tracked):
    tracked.do(plan_revoke, [tracked.bypass("PreToolUse 0")])
    shutil.rmtree(tracked.project)
    assert alarms(tracked) == []


def test_another_project_is_not_edited_because_its_folder_has_the_same_inode(tracked):
    grant = tracked.bypass("PreToolUse 0")
    other = tracked.project.rename(tracked.project.with_name("other")) / ".claude/settings.json"
    other.write_text("{}")
    tracked.do(plan_revoke, [grant])
    assert (other.read_text(), len(alarms(tracked))) == ("{}", 1)
