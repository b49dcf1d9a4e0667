"""Selection, the guard, signals and the commands themselves."""

import json
import os
import shutil
import signal
import subprocess

import psutil
import pytest

from gatewatch.collectors.processes import ProcessSampler
from gatewatch.config.load import parse_config
from gatewatch.control.actions import plan_attach, plan_install, plan_interrupt, plan_kill, plan_resume
from gatewatch.control.execute import execute
from gatewatch.control.lookup import find_gate, find_session, held_alike
from gatewatch.control.requests import RESUME_PROMPT
from gatewatch.doctor import diagnose
from gatewatch.errors import GatewatchError
from gatewatch.model.process import Process
from gatewatch.model.setup import Setup
from gatewatch.model.snapshot import Incident, Snapshot
from gatewatch.store import audit
from gatewatch.supervisors.actions import plan_enable
from gatewatch.supervisors.monitor import Monitor
from gatewatch.system.tmux import TmuxPane
from tests.support.overnight import configure
from tests.support.rig import wait_for
from tests.support.scratch import RECORDINGS, kill_tree, run_gatewatch


@pytest.fixture
def recorded(paths):
    """A recorded lockout; its id is returned."""
    shutil.copytree(RECORDINGS / "claude-code/2.1.358/lockout/projects", paths.claude_dirs[0] / "projects")
    return next(paths.claude_dirs[0].rglob("*.jsonl")).stem


@pytest.fixture
def sleeper():
    # A shell's background job ignores SIGINT, and so would this.
    with subprocess.Popen(["sleep", "200"], preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as process:
        yield process
        process.kill()


def process_of(pid, shift=0.0, **fields):
    return {"process": Process(pid, psutil.Process(pid).create_time() + shift, headless=True, **fields)}


def test_an_unclear_session_or_gate_lists_the_candidates(bench):
    bench.hooks(Stop=["./a.sh", "./b.sh"])
    snapshot = bench.context().snapshot
    assert find_gate(find_session(snapshot, "ON"), "b.sh").hook == "./b.sh"
    for text in ("my café", "nobody", ""):
        with pytest.raises(GatewatchError, match=r"(?s)\n  one .*\n  two "):
            find_session(snapshot, text)
    for text in (None, ".sh", "nothing"):
        with pytest.raises(GatewatchError, match=r"(?s)a\.sh.*b\.sh"):
            find_gate(snapshot.sessions[0], text)


def test_a_gate_is_not_asked_for_when_none_would_do(bench):
    bench.hooks(Stop=["./a.sh", "./b.sh"])
    session = bench.context().snapshot.sessions[0]
    session.offers["explain"] = "it has ended"
    with pytest.raises(GatewatchError, match=r"^it has ended$"):
        find_gate(session, None, "explain")
    with pytest.raises(GatewatchError, match="name one"):
        find_gate(session, None, "bypass")


@pytest.mark.parametrize("sign", ["ancestor", "environment"])
def test_a_watched_agent_is_refused_and_audited(bench, monkeypatch, sleeper, sign):
    bench.session_fields = process_of(os.getppid() if sign == "ancestor" else sleeper.pid)
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "two" if sign == "environment" else "unwatched")
    with pytest.raises(GatewatchError, match="only the operator"):
        bench.do(plan_install)
    assert [(row.action, row.result) for row in audit.entries(bench.db)] == [("install", "refused")]
    assert not bench.user_settings.exists()


@pytest.mark.parametrize("planner", [plan_kill, plan_interrupt])
def test_only_the_very_process_is_signalled(bench, sleeper, planner):
    for fields, cause in [
        (process_of(sleeper.pid, -0.5), "no longer"),
        (process_of(sleeper.pid, shared=True), "daemon"),
    ]:
        bench.session_fields = fields
        with pytest.raises(GatewatchError, match=cause):
            bench.do(planner, "one")
    bench.session_fields = process_of(sleeper.pid)
    with pytest.raises(GatewatchError, match="not a running child"):
        bench.do(plan_kill, "one", os.getpid())
    context = bench.context(read_only=True)
    with pytest.raises(GatewatchError, match="--read-only"):
        execute(context, planner(context, "one"))
    assert sleeper.poll() is None
    bench.do(planner, "one")
    assert sleeper.wait(30) < 0


def test_doctor_names_each_fault(bench):
    (bench.project / "plain.sh").touch()
    fine = ["env ls -l", "python3 -c 'open(\"a/b\")'", 'sh "$CLAUDE_PROJECT_DIR/plain.sh"', "$UNKNOWN/x.sh"]
    faulty = ['python3 "$CLAUDE_PROJECT_DIR"/gone.py', "bash plain.sh", '"${CLAUDE_PROJECT_DIR}/plain.sh" --x']
    bench.hooks(Stop=fine + faulty, ConfigChange=["true"])
    bench.install()
    bench.shim.unlink()
    bench.settings.with_name("settings.local.json").write_text(json.dumps({"env": {"CLAUDE_CODE_SHELL_PREFIX": ""}}))
    texts = [check.text for check in diagnose(bench.context(), str(bench.project))]
    expected = ["gone.py is missing", "is relative", "not executable", "can veto", "shim is missing", "overrides the"]
    assert [sum(part in text for text in texts) for part in expected] == [1] * 6
    assert len(texts) == 6


def test_watching_writes_nothing_outside_the_state_folder(recorded, paths):
    before = set(paths.home.rglob("*"))
    for command in ("status", "bypasses", "audit", "doctor"):
        assert run_gatewatch(command).stdout
    made = set(paths.home.rglob("*")) - before
    assert {path for path in made if path.is_file() and paths.state_dir not in path.parents} == set()


def test_nothing_changes_without_a_yes(recorded, paths):
    for arguments, answer, status, cause in [
        (["install"], "n\n", 1, "cancelled"),
        (["install"], "", 1, "add --yes"),
        (["--read-only", "install", "--yes"], "", 1, "--read-only"),
        (["bypass", recorded, "--once", "--for", "1m"], "", 2, "not both"),
        (["bypass", recorded, "--for", "soon"], "", 2, "not a duration"),
        (["revoke"], "", 2, "--all"),
    ]:
        done = run_gatewatch(*arguments, stdin=answer)
        assert (done.returncode, cause in done.stderr) == (status, True), done.stderr
    assert not paths.data_dir.exists()
    assert run_gatewatch("install", stdin="y\n").returncode == 0
    assert (paths.data_dir / "shim.sh").exists()


def test_an_incident_bypass_takes_only_that_gate_where_it_blocks_a_live_session(bench):
    bench.hooks(PreToolUse=["./a.sh"], Stop=["./a.sh"])
    sessions = one, _, ended, freed = [bench.session(name) for name in ("one", "two", "ended", "freed")]
    ended.state, freed.gates[0].streak = "ended", 0
    gates = [(session.id, gate.key) for session in sessions for gate in session.gates]
    outage = Incident("supervisor:a", "supervisor-down", "stuck", "", 0, [], gates=gates)
    found = held_alike(Snapshot(0, sessions, incidents=[outage]), one, one.gates[0])
    assert found == [("one", "PreToolUse 0"), ("two", "PreToolUse 0")]


def test_a_background_job_is_joined_and_not_resumed(bench, sleeper):
    job = Process(
        sleeper.pid,
        psutil.Process(sleeper.pid).create_time(),
        stop_command=("claude", "stop", "j1"),
        join_command=("claude", "attach", "j1"),
    )
    bench.session_fields = {"process": job}
    assert bench.do(plan_attach, "one").message.endswith("\nclaude attach j1")
    with pytest.raises(GatewatchError, match="claude attach j1"):
        bench.do(plan_interrupt, "one")


@pytest.mark.parametrize("span", ["0", "8d"])
def test_a_span_out_of_range_is_wrong_usage(span):
    assert run_gatewatch("bypass", "nobody", "--for", span).returncode == 2


SUPERVISOR = '[[supervisor]]\nname = "warden"\nmatch = "a.sh"\nprobe = "exec:false"'


def test_doctor_names_a_supervisor_that_is_down(paths):
    configure(paths, SUPERVISOR)
    done = run_gatewatch("doctor")
    assert (done.returncode, "warden is down" in done.stdout) == (1, True)


def test_enable_says_that_a_plain_bypass_stays(bench):
    bench.hooks(PreToolUse=["./a.sh"])
    bench.config = parse_config(SUPERVISOR)
    grant, context = bench.bypass("PreToolUse 0"), bench.context()
    Monitor(bench.paths, bench.config, bench.db, False).enrich(context.snapshot, True)
    with pytest.raises(GatewatchError, match=f"stays bypassed in .* until `gatewatch revoke {grant}`"):
        plan_enable(context, "warden")


@pytest.mark.parametrize(("defined", "cause"), [(True, "managed-policy"), (False, "cannot be traced")])
def test_neither_an_organisations_hook_nor_its_child_is_killed(bench, defined, cause):
    command = "sleep 200; exit 2"
    bench.hooks(Stop=[command])
    if defined:
        bench.paths.managed_dir.mkdir()
        bench.settings.rename(bench.paths.managed_dir / "managed-settings.json")
    with subprocess.Popen(["sh", "-c", 'sh -c "$0"; :', command]) as client:
        try:
            assert wait_for(lambda: len(psutil.Process(client.pid).children(recursive=True)) == 2)
            context = bench.context()
            session = context.snapshot.sessions[0]
            session.process = ProcessSampler().sample(client.pid, psutil.Process(client.pid).create_time())
            if not defined:
                session.setup, session.gates[0].definition = Setup(), None
            assert len(session.process.children) == 2
            for child in session.process.children:
                with pytest.raises(GatewatchError, match=cause):
                    plan_kill(context, "one", child.pid)
        finally:
            kill_tree(client.pid)


def test_resume_presses_enter_once_where_the_client_does_not_tell_its_status(bench, sleeper, monkeypatch):
    pressed = []
    monkeypatch.setattr(TmuxPane, "shows_client", lambda _: True)
    monkeypatch.setattr(TmuxPane, "press", lambda _, *keys: pressed.append(keys[0]))
    monkeypatch.setattr(TmuxPane, "run", lambda *_: f"────\n› {RESUME_PROMPT if pressed else ''}\n────")
    monkeypatch.setattr("gatewatch.control.next_turn.PATIENCE", 0.1)
    process = Process(sleeper.pid, psutil.Process(sleeper.pid).create_time(), tmux="%1")
    bench.session_fields = {"agent": "codex", "state": "idle", "process": process}
    assert bench.do(plan_resume, "one").result == "pending"
    assert pressed == ["-l", "-l", "Enter"]
