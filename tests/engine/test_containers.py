"""Sessions in containers. A shell that is called `claude` stands in for the client."""

import fcntl
import os
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from gatewatch.collectors import containers, locks
from gatewatch.collectors.claude import namespaces
from gatewatch.config.supervisors import SupervisorConfig
from gatewatch.supervisors.reach import reaches
from gatewatch.system.namespaces import TOPMOST, namespace, pids_of
from gatewatch.system.processes import start_ticks
from tests.support.containers import client_in, contained, need_namespaces
from tests.support.hook_files import write
from tests.support.scratch import kill_tree
from tests.support.systems import linux_only
from tests.support.transcript import Transcript

pytestmark = linux_only("namespaces are Linux's")

MACHINE = Path("/etc/machine-id").read_text().strip() if os.path.exists("/etc/machine-id") else ""
TOKEN = '[[gate]]\nmatch = "guard.sh"\ntoken = ".claude/pass"'
HTTP = {"type": "http", "url": "http://127.0.0.1:9/gate"}


def settings(folder, hook, event="PreToolUse"):
    entry = hook if isinstance(hook, dict) else {"type": "command", "command": hook}
    write(folder / "settings.json", {"hooks": {event: [{"hooks": [entry]}]}})


@pytest.fixture
def project(scratch):
    settings(scratch / "shop/.claude", "host.sh")
    return scratch / "shop"


@pytest.fixture
def other(scratch):
    settings(scratch / "other/.claude", "guard.sh")
    return scratch / "other"


@pytest.fixture
def locked_out(claude, project):
    return lambda hook="guard.sh": Transcript(claude, project).prompt().deny(hook).deny(hook).deny(hook)


@pytest.fixture
def start(scratch, claude, project):
    """Runs a chat's client in a container, and registers it as the client would."""
    need_namespaces()
    program, started = shutil.copy("/bin/bash", scratch / "claude"), []

    def start(chat, *arguments, env=None, record=None, **container):
        command = [*contained(**container), program, "-c", "read line", "claude", *arguments]
        started.append(subprocess.Popen(command, cwd=project, env=os.environ | (env or {}), stdin=subprocess.PIPE))
        client = client_in(started[-1])
        domain = f"linux:{MACHINE}:{namespace('pid', client.pid)}"
        register(chat, pids_of(client.pid)[-1], start_ticks(client.pid), domain, **record or {})
        return client

    yield start
    for process in started:
        kill_tree(process.pid)
        process.communicate()


def register(chat, pid, ticks, domain, **more):
    record = {"pid": pid, "sessionId": chat.id, "cwd": chat.project, "procStart": ticks, "pidDomain": domain}
    record |= {"startedAt": time.time() * 1000, "status": "busy"}
    write(chat.config_dir / f"sessions/{pid}.json", record | more)


def end(client):
    client.kill()
    client.wait(30)


def offered(session):
    return {action for action in session.offers if session.can(action)}


def commands(session):
    return [hook.command for hook in session.setup.hooks]


@pytest.mark.parametrize("record", [{}, {"pidDomain": None}])
def test_its_process_and_name_are_found_and_its_death_is_known(start, locked_out, look, record):
    client = start(locked_out(), name="shop-box", record=record)
    session = look()
    assert (session.process.pid, session.container, session.out_of_sight) == (client.pid, "shop-box", "")
    assert session.can("kill") and '["docker", "exec", "-i", "shop-box"]' in session.offers["attach"]
    end(client)
    assert (look().state, look().container, look().out_of_sight) == ("died", "shop-box", "")


def test_the_hosts_folder_at_its_path_is_never_read(start, locked_out, look, project, other):
    write(project / ".git/HEAD", "ref: refs/heads/of-the-host")
    write(other / ".git/HEAD", "ref: refs/heads/its-own")
    client = start(locked_out(), mounts={project: other})
    session = look(TOKEN)
    assert (commands(session), session.branch) == (["guard.sh"], "its-own")
    assert session.gates[0].definition.source == f"box:{project}/.claude/settings.json"
    assert not offered(session) & {"bypass", "test-gate", "edit-hook"}
    end(client)
    assert commands(look()) == [] and not offered(look()) & {"bypass", "test-gate", "edit-hook", "resume-background"}


def test_the_very_same_folder_takes_a_bypass_file_and_is_read_after_the_end(start, locked_out, look, project, scratch):
    settings(project / ".claude", "guard.sh")
    (scratch / "home/.local").mkdir(exist_ok=True)
    client = start(locked_out(), hidden=[scratch / "home/.local"])
    assert look().gates[0].definition.source == f"{project}/.claude/settings.json"
    assert not offered(look()) & {"bypass", "note", "end-turn", "install", "test-gate"}
    assert offered(look(TOKEN)) >= {"bypass", "edit-hook"} and not look(TOKEN).gates[0].can("bypass-call")
    end(client)
    assert commands(look()) == ["guard.sh"]


@pytest.mark.parametrize("shared", [True, False])
def test_a_hook_is_taken_out_only_of_a_file_that_is_ours(start, locked_out, look, claude, project, other, shared):
    settings(other / ".claude", HTTP)
    settings(project / ".claude", HTTP)
    start(locked_out(HTTP["url"]), mounts={} if shared else {project: other})
    assert look().gates[0].definition.form == "http" and look().can("bypass") == shared


def test_the_config_folder_at_another_path(start, locked_out, look, claude, scratch):
    settings(claude, "guard.sh")
    (inner := scratch / "inner").mkdir()
    start(locked_out(), mounts={inner: claude}, hidden=[scratch / "home"], env={"CLAUDE_CONFIG_DIR": str(inner)})
    session = look()
    assert session.gates[0].definition.source == f"{claude}/settings.json"
    assert "[[host]]" in session.offers["bypass"] and not session.can("install")


def test_a_container_that_cannot_be_read(start, locked_out, look, monkeypatch):
    client = start(locked_out())
    monkeypatch.setattr(containers, "root_of", lambda pid: "")
    session = look()
    assert (session.state, session.process.pid, session.container) == ("working", client.pid, "container")
    assert (commands(session), offered(session)) == ([], set())


def test_a_background_run_and_a_pane_of_the_container_are_left_alone(start, locked_out, look, scratch):
    record = {"kind": "bg", "jobId": "j", "tmux": "main:@0.%0"}
    start(locked_out(), record=record, env={"TMUX": f"{scratch}/tmux,2,0"})
    assert look().process.tmux == "" and not offered(look()) & {"kill", "interrupt", "attach", "resume"}


@pytest.mark.parametrize("named", [True, False])
def test_two_containers_with_one_pid_share_a_file_whose_status_is_not_believed(start, locked_out, engines, named):
    first, second = locked_out(), locked_out()
    one = start(first, "--session-id", first.id, name="one")
    two = start(second, *["--session-id", second.id] * named, name="two", record={"status": "idle"})
    assert pids_of(one.pid)[-1] == pids_of(two.pid)[-1]
    sessions = [engines().refresh().session(chat.id) for chat in (first, second)]
    assert [(each.container, each.can("kill")) for each in sessions] == [("one", False), ("two", named)]
    assert sessions[1].state == "working"
    end(one)
    assert [engines().refresh().session(chat.id).alive for chat in (first, second)] == [False, True]


@pytest.mark.parametrize("origin", ["namespace", "machine", "boot"])
def test_an_innocent_process_with_its_pid_and_start_is_not_it(locked_out, clients, look, origin):
    innocent = clients()
    machine, table = "0f" if origin == "machine" else MACHINE, "pid:[7]" if origin == "namespace" else namespace("pid")
    more = {"startedAt": 1000} if origin == "boot" else {}
    register(locked_out(), innocent.pid, start_ticks(innocent.pid), f"linux:{machine}:{table}", **more)
    assert look().process is None and not look().can("kill")


@pytest.mark.parametrize(("sees_all", "state"), [(True, "died"), (False, "working")])
def test_only_who_sees_every_process_knows_of_a_death(locked_out, look, monkeypatch, sees_all, state):
    monkeypatch.setattr(namespaces, "sees_every_process", lambda: sees_all)
    monkeypatch.setattr(namespaces, "_machine_id", lambda view: "0f")
    register(locked_out(), 7, "1", "linux:0f:pid:[7]")
    session = look()
    assert (session.state, bool(session.out_of_sight), commands(session)) == (state, not sees_all, [])


def test_one_that_is_out_of_sight_stays_so_without_its_registration(locked_out, look, claude):
    settings(claude, "guard.sh")
    register(locked_out(), 7, "1", "linux:0f:pid:[7]")
    assert (commands(look()), offered(look(TOKEN))) == (["guard.sh"], set())
    assert "[[host]]" in look().findings[0].action
    (claude / "sessions/7.json").unlink()
    assert (look().state, bool(look().out_of_sight)) == ("working", True)


def test_one_that_is_resumed_here_is_ours_again(locked_out, look, clients):
    register(chat := locked_out(), 7, "1", "linux:0f:pid:[7]", startedAt=1000)
    assert look().out_of_sight
    chat.register((client := clients()).pid)
    assert (look().container, look().out_of_sight, commands(look())) == ("", "", ["host.sh"])
    kill_tree(client.pid)
    client.wait()
    (chat.config_dir / f"sessions/{client.pid}.json").unlink()
    assert (look().alive, look().out_of_sight) == (False, "")


@pytest.mark.parametrize("shared", [True, False])
def test_a_loop_file_counts_only_in_the_folder_that_it_has(start, claude, project, other, look, shared):
    chat = Transcript(claude, project).prompt().blocked_stops(5, "${CLAUDE_PLUGIN_ROOT}/ralph-loop/hooks/stop-hook.sh")
    loop = f"---\niteration: 5\nmax_iterations: 77\nsession_id: {chat.id}\n---\n"
    write(project / ".claude/ralph-loop.local.md", loop)
    start(chat, mounts={} if shared else {project: other})
    assert ("of 77" in look().gates[0].progress) == shared


def test_a_daemon_is_its_supervisor_only_at_an_address_that_is_shared(start, locked_out, look, scratch, project):
    start(locked_out(), hidden=[scratch / "t"])
    probes = [f"unix:{project}/d.sock", "tcp:localhost:9", f"unix:{scratch}/t/d.sock", "exec:true"]
    assert [reaches(SupervisorConfig("d", "guard.sh", probe), look()) for probe in probes] == [True, True, False, False]


def test_a_codex_lock_is_tried_only_where_the_kernel_hides_holders(scratch, monkeypatch):
    with open(scratch / "thread.lock", "w") as held:
        monkeypatch.setattr(locks, "namespace", lambda kind: "pid:[7]")
        assert not locks.is_held_unseen(held.name)
        fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
        assert locks.is_held_unseen(held.name)
        monkeypatch.setattr(locks, "namespace", lambda kind: TOPMOST)
        assert not locks.is_held_unseen(held.name)


def test_a_running_gatewatch_follows_a_restart(start, locked_out, engines, project, other):
    engine, before = engines(), locked_out()
    client = start(before, name="one", mounts={project: other})
    assert engine.refresh().session(before.id).process.pid == client.pid
    end(client)
    assert engine.refresh().session(before.id).state == "died"
    client = start(after := locked_out(), name="two")
    old, new = (engine.refresh().session(chat.id) for chat in (before, after))
    assert (old.state, old.container, commands(old)) == ("died", "one", [])
    assert (new.process.pid, new.container, commands(new)) == (client.pid, "two", ["host.sh"])
