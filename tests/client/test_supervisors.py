"""A real client, behind a fail-closed hook that asks a real daemon."""

import json
import time

import pytest

from tests.supervisors.daemons import Daemons
from tests.support.rig import bash, hooks, say, wait_for
from tests.support.scratch import GATEWATCH

pytestmark = pytest.mark.client

HOOK = '"$CLAUDE_PROJECT_DIR"/.claude/hooks/supervisor.sh'
SWITCH = "AGENT_SUPERVISOR_DISABLE"
ALLOW = {"permissions": {"allow": ["Bash"], "defaultMode": "default"}}


@pytest.fixture
def daemons(scratch):
    found = Daemons(scratch)
    found.configure(disable_env=SWITCH)
    yield found
    found.close()


def gate(daemons):
    """It notes each denial in a file of its session's own."""
    return f"""
if [ "${SWITCH}" = 1 ] || {daemons.command(verb="ask")}; then exit 0; fi
echo denied >> "$HOME/$WHO.denied"
echo "agent-supervisor is unreachable at {daemons.socket}" >&2; exit 2"""


def guarded_project(rig, daemons):
    return rig.project("api", ALLOW | {"hooks": hooks("PreToolUse", HOOK)}, {"supervisor.sh": gate(daemons)})


class Worker:
    """A session that keeps calling a tool which leaves a mark."""

    def __init__(self, rig, project, name, *flags, **env):
        self._home, self._name = rig.home, name
        self.id = f"{name.encode().hex():0<8}-0000-4000-8000-000000000000"
        steps = [bash(f"echo ran >> {project}/{name}.ran", delay=0.5)]
        self._ran = project / f"{name}.ran"
        rig.start(project, name, steps, "--session-id", self.id, *flags, WHO=name, **env)

    def ran(self):
        return len(self._ran.read_text().split()) if self._ran.exists() else 0

    def denied(self):
        file = self._home / f"{self._name}.denied"
        return len(file.read_text().split()) if file.exists() else 0

    def runs(self):
        before = self.ran()
        return wait_for(lambda: self.ran() >= before + 2, 90)

    def is_shut_out(self):
        """It is denied, and then three more times with no tool run between."""
        first = self.denied()
        assert wait_for(lambda: self.denied() > first, 90)
        ran, denied = self.ran(), self.denied()
        return wait_for(lambda: self.denied() >= denied + 3, 90) and self.ran() == ran


def run(rig, *arguments):
    done = rig.gatewatch("supervisor", *arguments)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def incidents(rig):
    return json.loads(rig.gatewatch("status", "--json").stdout)["incidents"]


def test_a_killed_daemon_is_one_incident_and_a_restart_frees_both_sessions(rig, daemons):
    daemon, project = daemons.start(), guarded_project(rig, daemons)
    one, two = Worker(rig, project, "one"), Worker(rig, project, "two")
    assert one.runs() and two.runs()
    daemon.kill()
    assert one.is_shut_out() and two.is_shut_out()

    (incident,) = incidents(rig)
    assert (incident["kind"], sorted(incident["sessions"])) == ("supervisor-down", sorted([one.id, two.id]))
    assert incident["command"] == "gatewatch supervisor restart guard"
    assert [session["findings"][0]["kind"] for session in rig.sessions()] == ["lockout"] * 2

    daemons.configure(start="echo 'no licence file' >&2; exit 4")
    failed = rig.gatewatch("supervisor", "restart", "--yes")
    assert (failed.returncode, "no licence file" in failed.stderr) == (1, True)
    assert one.is_shut_out()

    daemons.configure()
    run(rig, "restart", "--yes")
    assert one.runs() and two.runs()
    assert wait_for(lambda: incidents(rig) == [])


@pytest.mark.parametrize("switch", [SWITCH, ""])
def test_disable_frees_one_session_until_enable_or_expiry(rig, daemons, switch):
    daemons.configure(disable_env=switch)
    project = guarded_project(rig, daemons)
    one, two = Worker(rig, project, "one"), Worker(rig, project, "two")
    assert one.is_shut_out() and two.is_shut_out()

    run(rig, "disable", "--session", one.id, "--yes")
    assert one.runs() and two.is_shut_out()
    status = daemons.status()
    assert ([off["session"] for off in status["off"]], status["blocked"]) == ([one.id], [two.id])

    run(rig, "enable", "--yes")
    assert one.is_shut_out()
    assert two.ran() == 0

    run(rig, "disable", "--all", "--for", "15s", "--wait", "0", "--yes")
    assert one.runs() and two.runs()
    assert one.is_shut_out() and two.is_shut_out()
    assert daemons.status()["off"] == []


def test_the_mode_tells_a_plugin_from_a_settings_file(rig, daemons):
    plugin = rig.root / "plugin"
    for name, content in {
        ".claude-plugin/plugin.json": json.dumps({"name": "guard"}),
        "hooks/hooks.json": json.dumps({"hooks": hooks("PreToolUse", "sh ${CLAUDE_PLUGIN_ROOT}/supervisor.sh")}),
        "supervisor.sh": gate(daemons),
    }.items():
        (plugin / name).parent.mkdir(parents=True, exist_ok=True)
        (plugin / name).write_text(content)
    guarded, plain = guarded_project(rig, daemons), rig.project("web", ALLOW)
    one, two = Worker(rig, guarded, "one"), Worker(rig, plain, "two", "--plugin-dir", str(plugin))
    assert one.is_shut_out() and two.is_shut_out()
    modes = {row["id"]: (row["mode"], row["plugin_auto_start"]) for row in daemons.status()["sessions"]}
    assert modes == {one.id: ("settings", False), two.id: ("plugin", True)}
    assert [incident["kind"] for incident in incidents(rig)] == ["supervisor-down"]


def test_a_switch_that_is_removed_from_settings_stays_set_until_enable(rig, daemons):
    settings = rig.config / "settings.json"
    settings.write_text(json.dumps({"env": {SWITCH: "1"}}))
    one = Worker(rig, guarded_project(rig, daemons), "one")
    assert one.runs()
    assert f"is set in {settings}" in daemons.status()["warnings"][0]
    settings.write_text("{}")
    time.sleep(3)  # The client would have reloaded by now.
    assert one.runs()
    assert "is still set" in daemons.status()["warnings"][0]
    run(rig, "enable", "--yes")
    assert one.is_shut_out()
    assert daemons.status()["warnings"] == []


def test_a_switch_in_the_environment_and_a_daemon_under_the_session_are_warned_of(rig, daemons):
    project = rig.project("api", ALLOW | {"hooks": hooks("PreToolUse", HOOK)}, {"supervisor.sh": "exit 0"})
    rig.start(project, "own", [bash(daemons.command())], **{SWITCH: "1"})
    assert wait_for(daemons.pid_file.exists, 60)
    switch, parent = daemons.status()["warnings"]
    assert "in the environment of api" in switch
    assert "is a child of the session api" in parent


def test_an_agent_cannot_switch_its_own_supervisor_off(rig, daemons):
    daemons.start()
    command = f"{' '.join(GATEWATCH)} supervisor disable --all --yes 2> refusal"
    project = guarded_project(rig, daemons)
    assert rig.start(project, "self", [bash(command), say("Done.")]).wait() == 0
    assert "only the operator" in (project / "refusal").read_text()
    assert daemons.status()["off"] == []


def test_a_lockout_suggests_a_block_and_a_restart_resumes_the_session_that_gave_up(rig, daemons):
    config, project = rig.home / ".config/gatewatch/config.toml", guarded_project(rig, daemons)
    config.unlink()
    steps = [*(bash(command) for command in ("ls", "pwd", "id")), say("I am locked out."), bash("touch resumed")]
    rig.start_interactive(project, "idle", [*steps, say("Done.")])
    assert wait_for(lambda: rig.api.served["idle"] == 4 and rig.sessions()[0]["state"] == "idle", 60)

    (suggestion,) = json.loads(run(rig, "status", "--json"))["suggestions"]
    config.write_text(suggestion["block"] + f"start = {json.dumps(daemons.command())}\n")
    status = daemons.status()
    assert (status["name"], status["health"], len(status["gave_up"])) == ("agent-supervisor", "down", 1)

    assert "gatewatch resume" in run(rig, "restart", "--yes")
    assert rig.api.served["idle"] == 4
    run(rig, "restart", "--resume", "--yes")
    assert wait_for((project / "resumed").exists, 60)
