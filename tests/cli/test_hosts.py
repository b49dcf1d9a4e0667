"""The command line with other hosts, each behind the real `gatewatch serve`."""

import json
import os
import shlex
import subprocess

import pytest

from tests.support.machines import PROGRAM, add_to_config, host_block
from tests.support.scratch import GATEWATCH, run_gatewatch

GONE = host_block("gone", ["false"])


def ask(*arguments):
    done = run_gatewatch(*arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def locked_out(machine):
    """A live session that a hook of its project holds."""
    settings = machine.home / "shop/.claude/settings.json"
    settings.parent.mkdir(parents=True)
    settings.write_text(
        json.dumps({"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "guard.sh"}]}]}})
    )
    chat = machine.chat(project=settings.parents[1])
    for tool, given in (("Bash", {"command": "ls"}), ("Read", {"file_path": "/a"}), ("Bash", {"command": "pwd"})) * 2:
        chat.deny(tool=tool, **given)
    return chat


def has_grant(paths):
    return any(paths.journal_dir.glob("*.json"))


def witness(paths, scratch, name="other"):
    """A host that leaves a file when anything tries to reach it."""
    add_to_config(paths, host_block(name, ["sh", "-c", 'touch "$0"', scratch / "reached"]))
    return scratch / "reached"


def test_with_no_host_nothing_names_one(chat):
    chat.prompt()
    status = ask("status")
    assert status["hosts"] == ask("hosts")["hosts"] == [] and status["sessions"][0]["host"] is None
    assert "HOST" not in run_gatewatch("status").stdout
    assert "[[host]]" in run_gatewatch("hosts").stdout


def test_status_covers_every_host_and_a_name_narrows_it(chat, machines):
    chat.prompt()
    far = machines().chat()
    assert {each["id"]: each["host"] for each in ask("status")["sessions"]} == {chat.id: None, far.id: "build"}
    assert [each["id"] for each in ask("--host", "build", "status")["sessions"]] == [far.id]
    assert [each["id"] for each in ask("status", "--host", "local")["sessions"]] == [chat.id]
    assert "HOST" in run_gatewatch("status").stdout
    assert "HOST" not in run_gatewatch("status", "--host", "build").stdout
    assert run_gatewatch("status", "--check").returncode == 0


@pytest.mark.slow
def test_a_host_that_is_down_fails_each_check_and_hides_no_other(paths, machines):
    far = machines().chat()
    add_to_config(paths, GONE)
    for command in (["status"], ["hosts"], ["supervisor", "status"]):
        done = run_gatewatch(*command, "--check")
        assert done.returncode == 3 and "exited with status 1" in done.stdout + done.stderr
    status = ask("status")
    assert [each["id"] for each in status["sessions"]] == [far.id]
    assert [(it["name"], it["reachable"], bool(it["error"]), bool(it["version"])) for it in status["hosts"]] == [
        ("build", True, False, True),
        ("gone", False, True, False),
    ]
    done = run_gatewatch("bypasses", "--host", "gone")
    assert done.returncode == 1 and "No grant" not in done.stdout


def test_an_unknown_name_is_an_ssh_destination_for_this_run(chat, machines, scratch, monkeypatch):
    chat.prompt()
    machine = machines(listed=False)
    far = locked_out(machine)
    ssh = scratch / "bin/ssh"
    ssh.parent.mkdir()
    path = f"PATH={os.path.dirname(PROGRAM)}:{os.environ['PATH']}"
    ssh.write_text(f'#!/bin/sh\nfor last; do :; done\nexec {shlex.join([*machine.command, path])} sh -c "$last"\n')
    ssh.chmod(0o755)
    monkeypatch.setenv("PATH", f"{ssh.parent}:{os.environ['PATH']}")
    sessions = {each["id"]: each for each in ask("status", "--host", "dev@box")["sessions"]}
    assert {key: each["host"] for key, each in sessions.items()} == {chat.id: None, far.id: "dev@box"}
    assert sessions[far.id]["findings"][0]["command"].endswith(" --host dev@box")
    assert run_gatewatch("status", "--host=-oProxyCommand=x").returncode == 2


@pytest.mark.slow
def test_a_grant_is_made_audited_and_revoked_on_its_own_host(paths, machines):
    machine = machines()
    far = locked_out(machine)
    done = run_gatewatch("bypass", far.id[:8], "--yes", "--wait", "0")
    assert done.returncode == 0 and ", on build" in done.stdout, done.stderr
    assert has_grant(machine.paths) and not has_grant(paths)
    assert "guard.sh" in machine.gatewatch("audit").stdout and not ask("audit", "--host", "local")["audit"]
    (grant,) = ask("bypasses")["bypasses"]
    assert grant["host"] == "build" and "HOST" in run_gatewatch("bypasses").stdout
    assert run_gatewatch("revoke", grant["id"], "--yes").returncode == 0
    assert not has_grant(machine.paths)


@pytest.mark.slow
def test_revoking_all_shuts_what_it_can_and_names_what_it_cannot(paths, machines):
    working, watched = machines(), machines("watched", listed=False)
    for machine in (working, watched):
        chat = locked_out(machine)
        assert machine.gatewatch("bypass", chat.id, "--yes", "--wait", "0").returncode == 0
    forced = ["sh", "-c", '"$@" --read-only', "sh", *watched.command]
    add_to_config(paths, host_block("watched", forced))
    try:
        done = run_gatewatch("revoke", "--all", "--yes")
        assert done.returncode == 1 and "watched: it is served with --read-only" in done.stderr
        assert has_grant(watched.paths) and not has_grant(working.paths)
    finally:
        watched.gatewatch("revoke", "--all", "--yes")
    add_to_config(paths, GONE)
    done = run_gatewatch("revoke", "--all", "--yes")
    assert done.returncode == 1 and "on the hosts that answer" in done.stdout and "any grant on gone" in done.stderr


def test_an_agent_at_this_end_is_refused_and_audited_here(chat, machines):
    chat.prompt()
    far = locked_out(machine := machines())
    agent = os.environ | {"CLAUDE_CODE_SESSION_ID": chat.id}
    done = run_gatewatch("bypass", far.id, "--yes", "--host", "build", env=agent)
    assert done.returncode == 1 and "only the operator" in done.stderr and not has_grant(machine.paths)
    assert [row["result"] for row in ask("audit", "--host", "local")["audit"]] == ["refused"]


def test_a_session_of_this_machine_given_by_its_id_waits_for_no_host(paths, chat, scratch):
    chat.prompt()
    reached = witness(paths, scratch)
    assert run_gatewatch("dismiss", chat.id[:8]).returncode == 0 and not reached.exists()
    assert "other is left out" in run_gatewatch("dismiss", "shop", "--undo").stderr and reached.exists()


@pytest.mark.parametrize("command", [["install", "--yes"], ["uninstall", "--yes"], ["doctor"], ["recipes"]])
def test_a_command_about_one_machine_reaches_no_other(paths, scratch, command):
    reached = witness(paths, scratch)
    assert not run_gatewatch(*command).stderr and not reached.exists()


def test_install_goes_to_the_named_host_alone(paths, machines):
    far, other = machines(), machines("other")
    assert run_gatewatch("install", "--yes", "--host", "build").returncode == 0
    installed = [(each.claude_dirs[0] / "settings.json").exists() for each in (paths, far.paths, other.paths)]
    assert installed == [False, True, False]
    assert run_gatewatch("install", "--yes", "--host", "build", "--host", "other").returncode == 2


@pytest.mark.slow
def test_a_supervisor_is_this_machines_unless_it_has_none_or_a_host_is_named(paths, machines, scratch):
    def configure(where, name):
        block = f'name = "warden"\nmatch = "w.sh"\nprobe = "exec:test -e {scratch / name}"\nforks = true'
        add_to_config(where, f'[[supervisor]]\n{block}\nstart = "touch {scratch / name}"\n')

    def restart(*flags):
        done = run_gatewatch("supervisor", "restart", "warden", "--yes", *flags)
        started = [name for name in ("here", "build", "other") if (scratch / name).exists()]
        for name in started:
            (scratch / name).unlink()
        return started or done.stderr

    configure(machines().paths, "build")
    assert restart() == ["build"]
    configure(machines("other").paths, "other")
    assert "runs on build, other; name one with --host" in restart()
    configure(paths, "here")
    assert (restart(), restart("--host", "other")) == (["here"], ["other"])
    assert [each["host"] for each in ask("supervisor", "status")["supervisors"]] == [None, "build", "other"]
    assert "restart warden --host build" in run_gatewatch("supervisor", "status").stdout


def test_a_session_that_two_hosts_see_is_listed_once(paths, machines):
    machine = machines()
    add_to_config(paths, host_block("again", machine.command))
    far = machine.chat()
    assert [(each["id"], each["host"]) for each in ask("status")["sessions"]] == [(far.id, "build")]


def test_a_broken_config_never_turns_a_hosts_name_into_this_machine(paths, machines):
    machines()
    add_to_config(paths, "oops")
    assert run_gatewatch("uninstall", "--yes", "--host", "build").returncode == 2


def test_a_mistyped_host_never_widens_an_action(paths, machines, scratch, monkeypatch):
    far = locked_out(machine := machines())
    add_to_config(paths, '[[supervisor]]\nname = "w"\nmatch = "w.sh"\nprobe = "exec:true"\ndisable_env = "OFF"\n')
    (ssh := scratch / "ssh").write_text("#!/bin/sh\necho 'ssh: Could not resolve hostname biuld' >&2; exit 255\n")
    ssh.chmod(0o755)
    monkeypatch.setenv("PATH", f"{scratch}:{os.environ['PATH']}")
    for command in (["bypass", far.id, "--incident"], ["supervisor", "disable", "w", "--all"], ["revoke", "--all"]):
        done = run_gatewatch(*command, "--yes", "--host", "biuld")
        assert done.returncode == 1 and "resolve hostname biuld" in done.stderr
    assert not has_grant(paths) and not has_grant(machine.paths)


def test_a_name_opens_no_gate_unasked_while_a_host_is_down(paths, machines):
    far = locked_out(machine := machines())
    add_to_config(paths, GONE)
    done = run_gatewatch("bypass", "shop", "--yes")
    assert done.returncode == 1 and "may also be on gone" in done.stderr and not has_grant(machine.paths)
    for words in ([far.id[:8], "--incident"], ["shop", "--host", "build"]):
        assert run_gatewatch("bypass", *words, "--yes", "--wait", "0").returncode == 0 and has_grant(machine.paths)
        machine.gatewatch("revoke", "--all", "--yes")


@pytest.mark.slow
def test_an_incidents_bypass_names_the_hosts_that_it_cannot_reach_before_it_asks(paths, machines):
    far, watched = locked_out(machines()), machines("watched", listed=False)
    locked_out(watched)
    add_to_config(paths, host_block("watched", ["sh", "-c", '"$@" --read-only', "sh", *watched.command]) + GONE)
    command = [*GATEWATCH, "bypass", far.id, "--incident"]
    shown = subprocess.run(command, input="n\n", stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True).stdout
    before, question, _ = shown.partition("Go ahead?")
    assert question and "gone is left out" in before and "stays shut for 1 session there" in before


@pytest.mark.parametrize(
    ("text", "cure"),
    [
        ('[host]\nname = "a"\nssh = "b"', "[[host]], with two brackets"),
        ('[[host]]\nname = "a"\ncommand = "false --now"', '["docker", "exec", "-i", "shop"]'),
        ('[[host]]\nname = "a"', "give either ssh"),
        (GONE + GONE, "two [[host]] blocks"),
    ],
)
def test_a_wrong_block_is_told_with_its_cure(paths, text, cure):
    add_to_config(paths, text)
    done = run_gatewatch("hosts")
    assert done.returncode == 2 and cure in done.stderr
