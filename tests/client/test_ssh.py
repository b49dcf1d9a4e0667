"""A host behind real OpenSSH, on loopback."""

import json
import os
import shlex
import subprocess
import sys
import time
import uuid
from contextlib import closing, contextmanager

import pytest

from gatewatch.config.hosts import HostConfig
from gatewatch.control.grants import journal
from gatewatch.control.requests import Attempt, Request
from gatewatch.errors import GatewatchError
from gatewatch.hosts import queries
from gatewatch.hosts.far.remote import RemoteHost
from gatewatch.model.history import Filter
from tests.client.test_dashboard import Terminal
from tests.client.test_interventions import do, mark, marks, more_replies, script, shop, trail, wedged
from tests.supervisors.daemons import alive
from tests.support.machines import Machine, add_to_config
from tests.support.made_up import Maker
from tests.support.openssh import TARGET, Ssh, write_script
from tests.support.rig import hooks, wait_for
from tests.support.scratch import GATEWATCH, REPOSITORY
from tests.support.terminal import in_a_terminal
from tests.support.trials import Shop

pytestmark = pytest.mark.client

BLOCK = f'[[host]]\nname = "build"\nssh = "{TARGET}"\ntimeout = 60\n'
RELEASED = "e5f1314"
one_client = pytest.mark.parametrize("rig", ["2.1.358"], indirect=True)


@pytest.fixture
def ssh(scratch, paths, monkeypatch):
    """Its logins have the scratch home, which the client's rig has too."""
    server = Ssh(scratch / "ssh", {name: value for name, value in os.environ.items() if "PYTEST" not in name})
    monkeypatch.setenv("PATH", f"{server.bin}:{os.environ['PATH']}")
    try:
        server.start()
        yield server
    finally:
        server.stop()


@pytest.fixture
def here(scratch, ssh):
    """The operator's machine."""
    with closing(Machine("here", scratch / "here")) as machine:
        add_to_config(machine.paths, BLOCK)
        yield machine


def status(here, *flags):
    """In a terminal, so that a prompt or a banner would have somewhere to go."""
    code, shown = in_a_terminal([*GATEWATCH, *flags, "status", "--check", "--json"], here.env)
    return code, json.loads(shown)


def failure(here):
    code, found = status(here)
    (host,) = found["hosts"]
    assert (code, host["reachable"]) == (3, False)
    return host["error"]


@one_client
@pytest.mark.parametrize("ended_by", ["shim", "timer"])
def test_a_far_lockout_is_bypassed_and_the_gate_shuts_again_with_the_link_cut(rig, ssh, here, paths, scratch, ended_by):
    token, hook = scratch / "pass", script("guard.sh")
    if ended_by == "timer":  # The shim does not reach a hook that has `args`.
        guard = write_script(scratch / "guard.sh", f"[ -e {token} ] || {{ echo 'Closed today' >&2; exit 2; }}")
        hook = {"type": "command", "command": str(guard), "args": []}
        add_to_config(paths, f'[[gate]]\nmatch = "guard.sh"\ntoken = "{token}"\n')
    project = shop(rig, hooks("PreToolUse", hook))
    session, _ = wedged(rig, project, "one", [mark("one")])
    code, found = status(here)
    seen = [(each["id"], each["host"], each["findings"][0]["kind"]) for each in found["sessions"]]
    assert (code, seen) == (3, [(session, "build", "lockout")])
    screen = Terminal(rig, shlex.join([*here.command, "TERM=xterm-256color", *GATEWATCH]), (140, 40))
    screen.sees("guard.sh")

    do(here, "bypass", session[:8], "--for", "25s", "--wait", "0")
    (grant,) = (entry.grant for entry in journal.entries(paths))
    assert wait_for(lambda: marks(project, "one")) and token.exists() == (ended_by == "timer")
    served = ssh.cut()
    assert served and wait_for(lambda: not any(alive(each.pid) for each in served))
    passed = marks(project, "one")
    assert wait_for(lambda: marks(project, "one") > passed), "the grant did not outlast the link"
    screen.sees("nothing listens|link has closed|(?i:stale)")

    # Nothing reaches that host now, and no gatewatch watches it.
    assert wait_for(lambda: time.time() > grant.expires and not token.exists(), 60)
    more_replies(rig, "one", 2)
    passed = marks(project, "one")
    more_replies(rig, "one", 6)
    assert marks(project, "one") == passed
    ssh.start()
    assert [each["stuck"] for each in status(here)[1]["sessions"]] == [True]
    assert json.loads(here.gatewatch("bypasses", "--json").stdout)["bypasses"] == []
    assert ("close", "expired") in [(row["action"], row["result"]) for row in trail(rig)]


@one_client
def test_attach_opens_the_far_pane(rig, ssh, here):
    project, session = shop(rig, hooks("PreToolUse", script("guard.sh"))), str(uuid.uuid4())
    rig.start_interactive(project, "one", [mark("one")], "--session-id", session)
    assert wait_for(lambda: [each["stuck"] for each in rig.sessions()] == [True], 90)
    with here_in_tmux(here, rig.root, "attach", session, "--yes") as tmux:
        assert wait_for(lambda: "❯ Finish the task." in tmux("capture-pane", "-p"), 60), tmux("capture-pane", "-p")
        client = int(rig.tmux("list-clients", "-t", "one", "-F", "#{client_pid}"))
        assert client in [each.pid for each in ssh.logins()]
        tmux("send-keys", "C-b", "d")
        assert wait_for(lambda: "ended with 0" in tmux("capture-pane", "-p"))


@contextmanager
def here_in_tmux(here, folder, *arguments):
    """A tmux server of the operator's own, since the rig's is the far one."""

    def tmux(*words):
        command = ["tmux", "-f", os.devnull, "-S", folder / "own-tmux", *words]
        return subprocess.run(command, env=here.env | {"SHELL": "/bin/sh"}, capture_output=True, text=True).stdout

    tmux("new-session", "-d", f"{shlex.join([*GATEWATCH, *arguments])}; echo ended with $?; sleep 600")
    try:
        yield tmux
    finally:
        tmux("kill-server")


def files_under(folder, *left_out):
    files = (each for each in folder.rglob("*") if each.is_file())
    return {each: each.read_bytes() for each in files if not any(map(each.is_relative_to, left_out))}


def test_a_forced_read_only_command_shows_all_and_changes_or_runs_nothing(ssh, here, paths, claude, scratch):
    ran, far = scratch / "ran", Shop(claude, paths.home / "shop")
    far.locked_out(f"touch {ran}; exit 2")
    add_to_config(paths, f'[[supervisor]]\nname = "warden"\nmatch = "guard.sh"\nprobe = "pidfile:{scratch}/none"\n')
    add_to_config(paths, f'start = "touch {ran}"\ndisable_env = "WARDEN_OFF=1"\n')
    ssh.authorise('restrict,command="gatewatch serve --read-only"')
    before = files_under(paths.home, paths.state_dir)

    (own,), (shown,) = json.loads(far.run("status", "--json").stdout)["sessions"], status(here)[1]["sessions"]
    assert shown["gates"] == own["gates"] and shown["findings"][0]["kind"] == "lockout"
    assert all("--read-only" in why_not for why_not in shown["offers"].values())
    done = here.gatewatch("bypass", far.chat.id, "--yes")
    assert done.returncode == 1 and "--read-only" in done.stderr

    given = {
        "session": far.chat.id, "gate": own["gates"][0]["key"], "targets": [(far.chat.id, own["gates"][0]["key"])],
        "supervisor": "warden", "name": "warden", "project": str(far.folder), "values": {"probe": f"cmd:touch {ran}"},
    }  # fmt: skip
    maker = Maker(**{name: [value] for name, value in given.items()})
    with closing(RemoteHost(HostConfig("build", TARGET, timeout=60))) as host:
        host.look(everything=True)
        acts = [(host.plan, request) for request in maker.one_of_each(Request)]
        for act, body in [*acts, (host.authorise, Attempt("bypass")), (host.execute, "ticket")]:
            with pytest.raises(GatewatchError, match="--read-only"):
                act(body)
        unanswered = set()
        for query in maker.one_of_each(queries.Query):
            try:
                host.look(True) if isinstance(query, queries.Look) else host.ask(query)
            except GatewatchError as error:
                assert "not answered over a link" in str(error), query
                unanswered.add(type(query))
        assert unanswered == {queries.StatusJson, queries.NewAlerts, queries.AtHost, queries.Gather}
        assert host.state.reachable
        assert len(host.ask(queries.Refusals(Filter(), 9))) == 3 and host.ask(queries.AuditTrail()) == []

    subprocess.run(["ssh", TARGET, "touch", ran], stdin=subprocess.DEVNULL, capture_output=True, check=True)
    assert not ran.exists() and files_under(paths.home, paths.state_dir) == before
    assert {each.name.partition("-")[0] for each in files_under(paths.state_dir)} == {paths.database.name}


def test_an_unknown_host_key_is_not_accepted(ssh, here):
    ssh.known_hosts.write_text("")
    assert f"host key is not known; run `ssh {TARGET}`" in failure(here)
    assert ssh.known_hosts.read_text() == ""


def test_a_changed_host_key(ssh, here):
    ssh.new_key("host")
    ssh.start()
    assert "host key has changed; find out why" in failure(here)


def test_a_login_that_wants_a_password(ssh, here):
    ssh.start(PubkeyAuthentication="no", PasswordAuthentication="yes")
    assert "wants a password" in (said := failure(here)) and "ssh-copy-id" in said


def test_a_refused_port(ssh, here):
    ssh.stop()
    assert "nothing listens on its ssh port; start sshd there" in failure(here)


def test_a_missing_program(ssh, here):
    ssh.install("").unlink()
    assert "`gatewatch` was not found there; set `program`" in (said := failure(here)) and "./gatewatch" in said


def test_the_released_gatewatch_cannot_serve(ssh, here, scratch):
    archive = subprocess.run(["git", "archive", RELEASED], cwd=REPOSITORY, capture_output=True, check=True).stdout
    (scratch / "old").mkdir()
    subprocess.run(["tar", "-x"], input=archive, cwd=scratch / "old", check=True)
    ssh.install(f'cd {scratch}/old && exec {shlex.quote(sys.executable)} -m gatewatch "$@"')
    assert "too old to serve; install gatewatch there from your copy" in failure(here)


def test_a_banner_and_a_talkative_shell_are_skipped(ssh, here, chat, scratch):
    (scratch / "banner").write_text("\x1b[2JAuthorised use only. Never share your password:\n")
    ssh.start(Banner=scratch / "banner")
    code, found = status(here)
    assert (code, len(found["sessions"]), found["notices"]) == (0, 1, [])
    ssh.start_up.write_text(r"printf '\033]0;title\007Welcome to gatewatch-serve \n\033[31mno newline'")
    code, found = status(here)
    assert (code, len(found["sessions"])) == (0, 1)
    assert "start-up files there print nothing" in found["notices"][0]["text"]
    _, shown = in_a_terminal([*GATEWATCH, "status"], here.env)
    assert "Welcome" in shown and "\x1b]" not in shown and "\x1b[31mno" not in shown and "Authorised" not in shown


def test_a_destination_on_the_command_line_needs_no_config(ssh, here, chat):
    here.paths.config_file.unlink()
    code, found = status(here, "--host", TARGET)
    assert (code, [(each["id"], each["host"]) for each in found["sessions"]]) == (0, [(chat.id, TARGET)])
    assert wait_for(lambda: not ssh.logins())
