"""One far host, over the real `gatewatch serve`, when things go wrong."""

import json
import os
import sys
import threading
import time
from itertools import pairwise

import psutil
import pytest

from gatewatch.control.requests import Attempt, Snooze
from gatewatch.errors import GatewatchError, UnknownOutcome, Unreachable
from gatewatch.hosts import queries
from gatewatch.hosts.far.backoff import Backoff
from tests.supervisors.daemons import alive
from tests.support.links import Mock, following, remote
from tests.support.machines import add_to_config
from tests.support.rig import wait_for
from tests.support.scratch import run_gatewatch
from tests.support.transcript import Transcript

LOSES_THE_OUTCOME = """
import subprocess, sys
for line in subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE).stdout:
    if b'"run_in_terminal"' in line:
        break
    sys.stdout.buffer.write(line)
    sys.stdout.flush()
"""


def rows(done):
    return [(row["action"], row["result"]) for row in json.loads(done.stdout)["audit"]]


def test_a_lost_answer_is_unknown_and_the_order_is_not_repeated(machines, paths):
    far = machines(listed=False)
    chat, lossy = far.chat(), [sys.executable, "-c", LOSES_THE_OUTCOME, *far.command]
    with following(far, command=lossy) as host:
        assert wait_for(lambda: host.snapshot.sessions)
        ticket = host.plan(Snooze(chat.id, 60)).ticket
        with pytest.raises(UnknownOutcome, match="gatewatch audit --host build"):
            host.execute(ticket)
        assert wait_for(lambda: host.state.reachable and host.snapshot.snoozed)
        with pytest.raises(GatewatchError, match="ask again"):
            host.execute(ticket)
    add_to_config(paths, far.block(command=lossy, timeout=60))
    done = run_gatewatch("install", "--host", "build", "--yes")
    assert done.returncode == 1 and "the result is unknown" in done.stderr
    assert sorted(rows(far.gatewatch("audit", "--json"))) == [("install", "applied"), ("snooze", "applied")]


@pytest.mark.slow
def test_a_frozen_host_is_given_up_ended_and_reached_again(machines, monkeypatch):
    monkeypatch.setattr(Backoff, "pause", lambda *_: 3600)
    far = machines(listed=False)
    chat = far.chat()
    with following(far, timeout=6) as host:
        assert wait_for(lambda: host.snapshot.sessions, 120)
        (frozen,) = far.servers()
        frozen.suspend()
        with pytest.raises(Unreachable):
            host.ask(queries.AuditTrail())
        assert wait_for(lambda: "fell silent for 6s" in host.state.error) and host.snapshot.session(chat.id)
        with pytest.raises(Unreachable, match="fell silent"):
            host.execute("ticket")  # Nothing is sent, so nothing is unknown.
        assert wait_for(lambda: host.wake(False) or host.state.reachable, 120) and not alive(frozen.pid)


def test_the_pauses_double_up_to_a_minute_and_start_afresh_after_a_steady_link():
    backoff = Backoff()
    pauses = [backoff.pause(lasted) for lasted in (0, 0, 5, 0, 0, 0, 0, 0, 600, 0)]
    assert pauses == pytest.approx([1, 2, 4, 8, 16, 32, 60, 60, 1, 2], rel=0.201)
    assert len({Backoff().pause(0) for _ in range(5)}) > 1


def test_each_try_backs_off_and_leaves_no_process_thread_or_descriptor(scratch, monkeypatch):
    leaves_a_child = f"""
        import subprocess
        child = subprocess.Popen(["sh", "-c", "trap '' TERM; sleep 600"], stdout=subprocess.DEVNULL)
        print(child.pid, file=open({str(scratch / "children")!r}, "a"), flush=True)
        sys.exit("no")
    """
    asked, me = [], psutil.Process()
    monkeypatch.setattr(Backoff, "pause", lambda self, lasted: asked.append((self, lasted)) or 0)
    before = me.num_fds(), set(threading.enumerate()), set(me.children())
    with following(Mock(scratch, leaves_a_child)) as host:
        assert wait_for(lambda: host.state.down)
        since = host.state.since
        assert wait_for(lambda: len(asked) > 3) and (host.state.down, host.state.since) == (True, since)
    assert all(one == other for one, other in pairwise(asked))
    assert me.num_fds() <= before[0] and set(threading.enumerate()) <= before[1] and set(me.children()) <= before[2]
    assert wait_for(lambda: not any(alive(int(pid)) for pid in (scratch / "children").read_text().split()))


@pytest.mark.parametrize("at_first", ["up", "down"])
def test_a_host_that_was_looked_at_can_be_followed(scratch, at_first):
    (plug := scratch / "plug").write_text(at_first)
    data = b'{"type":"Changes","whole":true}'
    with remote(Mock(scratch, f"open({str(plug)!r}).read() == 'up' and serve(DATA)", data=data)) as host:
        host.look(False)
        assert host.state.reachable == (at_first == "up")
        plug.write_text("up")
        host.start_following((news := threading.Event()).set, False)
        assert news.wait(30) and wait_for(lambda: host.state.reachable)
        host.look(False)
        assert host.ask(queries.AuditTrail()) == []


@pytest.mark.slow
def test_gates_can_be_shut_on_a_host_whose_config_does_not_load(machines):
    far = machines(timeout=60)
    (shop := far.shop()).locked_out(args=[])
    assert far.gatewatch("bypass", shop.chat.id, "--yes", "--wait", "0").returncode == 0
    add_to_config(far.paths, "nonsense")
    with following(far) as host:
        assert wait_for(lambda: "its config does not load" in host.state.error) and shop.token.exists()
        done = run_gatewatch("revoke", "--all", "--yes")
        assert not shop.token.exists(), done.stdout + done.stderr
        far.paths.config_file.unlink()
        assert wait_for(lambda: host.state.reachable and host.snapshot.sessions, 90)


def test_the_guard_runs_at_both_ends(machines, paths):
    far, own = machines(timeout=60), Transcript(paths.claude_dirs[0]).prompt()
    theirs, install = far.chat(start=time.time() - 10), ("install", "--host", "build", "--yes")
    inside = run_gatewatch(*install, env=os.environ | {"CLAUDE_CODE_SESSION_ID": own.id})
    assert inside.returncode == 1 and "inside agent session" in inside.stderr
    theirs.call(command="ssh operator gatewatch install --yes")
    assert "build: install is refused: a tool call of agent session" in run_gatewatch(*install).stderr
    with remote(far, command=[*far.command, f"CLAUDE_CODE_SESSION_ID={theirs.id}"]) as host:
        host.look(False)
        ticket = host.plan(Snooze(theirs.id, 60)).ticket
        for act in (lambda: host.authorise(Attempt("snooze")), lambda: host.execute(ticket)):
            with pytest.raises(GatewatchError, match="inside agent session"):
                act()
        assert [row.result for row in host.ask(queries.AuditTrail())] == ["refused"] * 3
    assert rows(run_gatewatch("audit", "--json", "--host", "local")) == [("install", "refused")]
    assert not (far.paths.claude_dirs[0] / "settings.json").exists()
