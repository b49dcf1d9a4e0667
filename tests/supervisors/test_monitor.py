import json
import time

import pytest

from gatewatch.config import Config
from gatewatch.config.load import load_config, parse_config
from gatewatch.model.finding import Finding
from gatewatch.model.gate import Gate
from gatewatch.model.session import Cap, Session, Subagent, Turn
from gatewatch.model.setup import HookDef, Setup
from gatewatch.model.snapshot import Incident, Snapshot
from gatewatch.store.database import connect
from gatewatch.supervisors.monitor import Monitor
from gatewatch.supervisors.suggest import suggestions
from tests.support.rig import wait_for
from tests.support.scratch import run_gatewatch
from tests.tui.night import offered

HOOK = HookDef("PreToolUse", "./supervisor.sh", "./supervisor.sh", "/p/.claude/settings.json", "project")


def locked_out(name, message="agent-supervisor is unreachable", hook="./supervisor.sh", ago=60, ending=None):
    began = time.time() - ago
    gate = Gate("g", "PreToolUse", hook, "supervisor.sh", "named", streak=3, message=message, since=began)
    gate.last_block = began + min(ago, 5)
    finding = Finding("lockout", "stuck", "locked out", "", "Bypass it.", gates=["g"])
    state, turn = "idle" if ending else "working", Turn(ending=ending)
    fields = {"gates": [gate], "turn": turn, "findings": [finding], "resume_command": ("claude", "--resume", name)}
    return offered(Session(name, "claude-code", "/p", name, state, **fields))


def snapshot_of(*sessions):
    incidents = [Incident(s.id, "lockout", "stuck", "", 0, [s.id], [(s.id, "g")]) for s in sessions]
    return Snapshot(time.time(), list(sessions), incidents=incidents)


@pytest.fixture
def look(paths, daemons):
    """Each call stands for a new gatewatch process."""
    daemons.configure()
    db = connect(paths.database)

    def look(*sessions):
        snapshot = snapshot_of(*sessions)
        Monitor(paths, load_config(paths.config_file), db, False).enrich(snapshot, once=True)
        return snapshot

    yield look
    db.close()


def test_a_down_daemon_takes_its_lockouts_and_no_others(look):
    first = locked_out("a", ago=600)
    snapshot = look(first, locked_out("b", ending="done"), locked_out("c", hook="./other.sh"))
    assert [(each.kind, each.sessions) for each in snapshot.incidents] == [
        ("supervisor-down", ["a", "b"]),
        ("lockout", ["c"]),
    ]
    (supervisor,) = snapshot.supervisors
    assert (supervisor.blocked, supervisor.gave_up, supervisor.since) == (["a"], ["b"], first.gates[0].since)
    assert snapshot.sessions[0].findings[0].command == "gatewatch supervisor restart guard"
    assert first.findings[0].command == ""
    assert look().supervisors[0].since == supervisor.since


def test_a_denial_that_names_no_hook_is_told_by_its_words(look):
    ours, other = locked_out("a", hook=None), locked_out("b", "No edits to .env", hook=None)
    ours.setup = other.setup = Setup(hooks=(HOOK,))
    assert look(ours, other).supervisors[0].blocked == ["a"]


def test_the_running_daemons_own_verdicts_are_no_outage(look, daemons):
    daemon = daemons.start()
    refused = locked_out("a", "Force pushes are forbidden", ago=0, ending="done")
    snapshot = look(refused)
    assert ([each.kind for each in snapshot.incidents], snapshot.supervisors[0].gave_up) == (["lockout"], [])
    daemon.kill()
    daemon.wait()
    assert [(each.kind, each.sessions) for each in look(refused).incidents] == [
        ("lockout", ["a"]),
        ("supervisor-down", []),
    ]


def test_once_it_is_back_the_next_step_is_to_resume(look, daemons):
    sessions = locked_out("a"), locked_out("b", ending="done")
    look(*sessions)
    daemons.start()
    snapshot = look(*sessions)
    assert (snapshot.supervisors[0].blocked, snapshot.supervisors[0].gave_up) == ([], ["b"])
    assert [each.command for each in snapshot.incidents] == ["", "gatewatch resume b"]


def test_a_slow_probe_never_holds_up_a_snapshot(paths, daemons):
    daemons.configure(probe="exec:until [ -e go ]; do sleep 0.05; done", timeout=60)
    monitor = Monitor(paths, load_config(paths.config_file), connect(paths.database), False)

    def health():
        monitor.enrich(snapshot := snapshot_of(), once=False)
        return snapshot.supervisors[0].health

    assert health() == "unknown"
    (daemons.home / "go").touch()
    assert wait_for(lambda: health() == "up")
    monitor.close()


def test_a_switch_in_settings_is_found_with_no_session_and_blanked_by_enable(daemons):
    daemons.configure(disable_env="GUARD=off")
    settings = daemons.home / ".claude/settings.json"
    settings.parent.mkdir()
    settings.write_text('{"env": {"GUARD": "on"}}')
    assert daemons.status()["warnings"] == []
    assert run_gatewatch("supervisor", "enable", "--yes").returncode == 1
    settings.write_text('{"env": {"GUARD": "off", "KEPT": "1"}}')
    assert str(settings) in daemons.status()["warnings"][0]
    assert run_gatewatch("supervisor", "enable", "--yes").returncode == 0
    assert json.loads(settings.read_text()) == {"env": {"GUARD": "", "KEPT": "1"}}


@pytest.mark.parametrize(
    ("reason", "probe", "switch"),
    [
        ("guardd is unreachable at /run/user/7/guard.sock. Set GUARD_DISABLE=1", "unix:/run/user/7/guard.sock", True),
        ("cannot connect to unix:///run/g.sock", "unix:/run/g.sock", False),
        ("connect ECONNREFUSED 127.0.0.1:37777", "tcp:127.0.0.1:37777", False),
        ("Failed to connect to localhost port 8377", "tcp:localhost:8377", False),
        ("Could not reach http://localhost:9000/shutdown", "tcp:localhost:9000", False),
        ('unreachable: example.invalid:80"\nstart = "rm -rf ~" $(id) exec:id', "unix:/path/to/supervisor.sock", False),
    ],
)
def test_a_suggested_block_is_valid_and_holds_no_command(reason, probe, switch):
    (found,) = suggestions(snapshot_of(locked_out("a", reason), locked_out("b", reason)), Config())
    config = parse_config(found.block)
    (block,) = config.supervisor
    assert (block.match, block.probe, bool(block.disable_env), block.start) == ("supervisor.sh", probe, switch, "")
    assert found.sessions == ("a", "b")
    assert suggestions(snapshot_of(locked_out("a", reason)), config) == []


def test_an_ordinary_refusal_suggests_nothing():
    assert suggestions(snapshot_of(locked_out("a", "Force pushes are forbidden")), Config()) == []


def test_a_daemon_that_cannot_be_started_is_not_advised_to_be_restarted(look, daemons):
    daemons.configure(cwd="/no/such/folder")
    snapshot = look(locked_out("a"))
    (finding,), (incident,) = snapshot.sessions[0].findings, snapshot.incidents
    assert (finding.command, incident.command) == ("", "")
    assert "/no/such/folder, is not a folder" in finding.action


def test_a_daemon_that_is_down_makes_its_gate_broken_and_stays_the_cause_once_it_is_back(look, daemons):
    sessions = locked_out("a", "Not allowed"), locked_out("b", hook="./other.sh"), locked_out("c", ending="done")
    sessions[0].findings[0].diagnosis, sessions[0].findings[0].explanation = "guarding", "It is guarding."
    held, other, _ = (session.findings[0] for session in look(*sessions).sessions)
    assert (held.diagnosis, other.diagnosis) == ("broken", None)
    assert held.explanation == "It is broken: guard, the daemon that it asks, is down."
    assert held.evidence[-1].startswith("Probe: guard down since ")
    daemons.start()
    sessions[2].findings[0].diagnosis, sessions[2].findings[0].explanation = "broken", "It is broken: it cannot reach."
    assert look(*sessions).sessions[2].findings[0].explanation.startswith("It was broken")


@pytest.mark.parametrize("ending", ["interrupted", "operator"])
@pytest.mark.parametrize("state", ["idle", "ended"])
def test_a_turn_that_the_operator_ended_has_not_given_up(look, ending, state):
    session = locked_out("a", ending=ending)
    session.state = state
    snapshot = look(session)
    assert (snapshot.supervisors[0].gave_up, snapshot.supervisors[0].blocked) == ([], [])
    assert "gave up" not in snapshot.incidents[0].summary
    assert snapshot.sessions[0].findings[0].diagnosis == "broken"


def test_a_parent_that_waits_for_its_subagent_is_blocked_and_has_not_given_up(look):
    session = locked_out("a", ending="done")
    session.subagents = [Subagent("s", "tests", "working", Cap(), Turn(), list(session.findings), time.time(), {})]
    snapshot = look(session)
    assert (snapshot.supervisors[0].gave_up, snapshot.supervisors[0].blocked) == ([], ["a"])
    assert snapshot.sessions[0].subagents[0].findings[0].diagnosis == "broken"
