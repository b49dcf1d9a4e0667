"""Installing weakens no guard."""

import json
import os
import shutil
import subprocess
import time

import pytest

from gatewatch.agents.claude.shim.files import PREFIX, write_scripts
from gatewatch.agents.claude.shim.status import shim_status
from gatewatch.collectors.own_hooks import nudge_command, shim_check_entry
from gatewatch.control.actions import plan_bypass, plan_install, plan_uninstall
from gatewatch.control.execute import execute
from gatewatch.control.shim.scripts import shim_path
from gatewatch.doctor import diagnose
from gatewatch.model.setup import SHIM_CHECK
from tests.support.rig import hooks
from tests.support.scratch import run_gatewatch
from tests.support.systems import linux_only
from tests.support.transcript import Transcript

GUARD = "exit 2"


def check(bench, prefix=None):
    entry = shim_check_entry()
    env = bench.env(**{PREFIX: str(bench.shim) if prefix is None else prefix})
    return subprocess.run([entry["command"], *entry["args"]], env=env, capture_output=True, text=True)


def checked_events(bench):
    table = json.loads(bench.user_settings.read_text())["hooks"]
    return [event for event, groups in table.items() for group in groups if group == {"hooks": [shim_check_entry()]}]


def problems(bench):
    return [each.text for each in diagnose(bench.context(), str(bench.project)) if each.level in ("error", "warning")]


DAMAGE = {
    "deleted": lambda shim: shim.unlink(),
    "emptied": lambda shim: shim.write_text(""),
    "not executable": lambda shim: shim.chmod(0o644),
    "no bash": lambda shim: shim.write_text(shim.read_text().replace("/bin/bash", "/bin/nowhere", 1)),
    "cut short": lambda shim: shim.write_text(shim.read_text()[:600]),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_where_the_shim_cannot_run_calls_are_refused_until_it_is_mended(bench, damage):
    bench.install()
    assert (check(bench).returncode, check(bench).stdout, problems(bench)) == (0, "", [])
    DAMAGE[damage](bench.shim)
    done = check(bench)
    assert (done.returncode, "gatewatch install" in done.stderr, str(bench.shim) in done.stderr) == (2, True, True)
    assert any("gatewatch install" in text for text in problems(bench))
    assert check(bench, "").returncode == check(bench, "/another/prefix").returncode == 0
    bench.install()
    assert (check(bench).returncode, problems(bench)) == (0, [])


@pytest.mark.parametrize("damage", ["emptied", "not executable"])
def test_a_shim_that_is_there_is_not_simply_called_missing(bench, damage):
    bench.install()
    DAMAGE[damage](bench.shim)
    cause = shim_status(bench.paths, bench.session("one")).cause
    assert cause == f"{bench.shim} is missing or cannot run, so no shell hook runs"


def test_a_shim_that_is_cut_after_any_line_fails_its_check(bench):
    bench.install()
    lines = bench.shim.read_text().splitlines(keepends=True)
    passing = []
    for kept in range(1, len(lines) + 1):
        bench.shim.write_text("".join(lines[:kept]))
        if check(bench).returncode != 2:
            passing.append(kept)
    assert passing == [len(lines)]


def test_a_client_that_ignores_args_runs_nothing_of_the_input(bench):
    payload = bench.payload(tool_input={"command": "$(touch ran)"})
    subprocess.run(["sh", "-c", shim_check_entry()["command"]], input=payload, cwd=bench.project, capture_output=True)
    assert not (bench.project / "ran").exists()


def test_the_shim_needs_nothing_outside_the_config_folder(bench):
    bench.hooks(PreToolUse=[GUARD])
    bench.bypass("PreToolUse 0")
    shutil.rmtree(bench.paths.data_dir)
    assert (check(bench).returncode, bench.call(GUARD).returncode) == (0, 2)


def test_stops_and_prompts_are_checked_only_where_they_are_gated(bench):
    bench.do(plan_install, {})
    assert checked_events(bench) == ["PreToolUse"]
    bench.hooks(Stop=[GUARD], SessionStart=[GUARD])
    bench.do(plan_install, {})
    assert checked_events(bench) == ["PreToolUse", "Stop"]
    bench.do(plan_uninstall)
    assert not bench.user_settings.exists()


@pytest.mark.parametrize("event", ["Stop", "UserPromptSubmit"])
def test_a_gate_that_the_check_does_not_cover_is_flagged_and_the_next_action_covers_it(bench, event):
    bench.install()
    bench.hooks(**{event: [GUARD]})
    assert [f"does not cover {event}" in text for text in problems(bench)] == [True]
    bench.bypass(f"{event} 0")
    assert (checked_events(bench), problems(bench)) == (["PreToolUse", event], [])


def test_install_covers_the_gates_of_the_current_folder_before_any_session(bench, monkeypatch):
    monkeypatch.chdir(bench.project)
    bench.hooks(Stop=[GUARD])
    assert run_gatewatch("install", "--yes").returncode == 0
    assert checked_events(bench) == ["PreToolUse", "Stop"]


@pytest.mark.parametrize("actor", ["operator", "policy night"])
def test_an_installation_without_the_check_is_flagged_and_only_the_operators_action_mends_it(bench, actor):
    bench.hooks(PreToolUse=[GUARD])
    write_scripts(bench.paths)
    before = json.dumps({"env": {PREFIX: str(shim_path(bench.paths))}})
    bench.user_settings.write_text(before)
    assert ["lacks the shim's check" in text for text in problems(bench)] == [True]
    assert bench.user_settings.read_text() == before
    context = bench.context(actor=actor)
    execute(context, plan_bypass(context, [("one", "PreToolUse 0")]))
    assert (bench.user_settings.read_text() == before, bool(problems(bench))) == (actor != "operator",) * 2
    running = subprocess.run([shim_path(bench.paths), GUARD], input=bench.payload(), env=bench.env())
    assert running.returncode == 0  # A session that still names the first place.


def test_a_users_hook_is_never_taken_for_gatewatchs_own(bench):
    data = bench.paths.data_dir
    theirs = [
        f"{data}-hooks/guard.sh", f"{data}/my-guard.sh", f"grep -q {data} && exit 2",
        nudge_command(data, "Stop") + "; ./guard.sh", shim_check_entry() | {"args": ["./guard.sh"]},
    ]  # fmt: skip
    bench.user_settings.write_text(json.dumps({"hooks": hooks("Stop", nudge_command(data, "Stop"), *theirs)}))
    assert len(bench.session("one").gates) == len(theirs)
    bench.do(plan_install, {})
    bench.call(theirs[0], "Stop")
    assert bench.log()[0].hook == theirs[0]
    bench.do(plan_uninstall)
    assert json.loads(bench.user_settings.read_text()) == {"hooks": hooks("Stop", *theirs)}


def registered(bench, **fields):
    (bench.user_settings.parent / "sessions").mkdir()
    record = {"pid": 7, "sessionId": "s", "cwd": "/app"} | fields
    (bench.user_settings.parent / "sessions/7.json").write_text(json.dumps(record))


def dev_container(bench):
    (bench.project / ".devcontainer").mkdir()
    (bench.project / ".devcontainer/devcontainer.json").write_text('{"mounts": ["source=${localEnv:HOME}/.claude"]}')


@pytest.mark.parametrize("sign", [lambda bench: registered(bench, pidDomain="linux:0f:pid:[1]"), dev_container])
def test_install_warns_where_a_container_uses_the_folder(bench, sign):
    assert plan_install(bench.context()).warnings == []
    sign(bench)
    [warning] = plan_install(bench.context()).warnings
    assert "container" in warning and str(bench.shim) in warning


@linux_only("namespaces are Linux's")
def test_a_client_in_this_process_table_is_no_container(bench):
    registered(bench, pidDomain=f"linux:{read_machine_id()}:{os.readlink('/proc/self/ns/pid')}")
    assert plan_install(bench.context()).warnings == []


def read_machine_id():
    return subprocess.run(["cat", "/etc/machine-id"], capture_output=True, text=True).stdout.strip()


def test_install_warns_where_its_check_would_not_run(bench):
    bench.paths.managed_dir.mkdir()
    (bench.paths.managed_dir / "managed-settings.json").write_text('{"allowManagedHooksOnly": true}')
    assert ["switched off" in warning for warning in plan_install(bench.context()).warnings] == [True]


@pytest.mark.parametrize("trace", ["refused", "unchecked"])
def test_a_session_that_lacked_the_shim_raises_an_alarm_until_the_next_install(paths, trace):
    assert run_gatewatch("install", "--yes").returncode == 0
    for note in (paths.data_dir / "installed").iterdir():
        os.utime(note, (time.time() - 900,) * 2)
    chat = Transcript(paths.claude_dirs[0]).prompt()
    if trace == "refused":
        chat.deny(SHIM_CHECK)
    else:
        error = f"/bin/sh: 1: {paths.claude_dirs[0]}/gatewatch/shim.sh: not found"
        fields = {"hookEvent": "PreToolUse", "command": "guard.sh", "exitCode": 127, "stderr": error}
        chat.call().attach("hook_non_blocking_error", toolUseID=chat.last_call, **fields).result()
    [notice] = json.loads(run_gatewatch("status", "--json").stdout)["notices"]
    assert (notice["level"], trace in notice["text"], run_gatewatch("doctor").returncode) == ("alarm", True, 1)
    if trace == "refused":
        assert "gatewatch's own check" in run_gatewatch("bypass", chat.id, "--yes").stderr
    run_gatewatch("install", "--yes")
    assert run_gatewatch("doctor").returncode == 0
