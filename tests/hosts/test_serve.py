"""The real `gatewatch serve`, with the test as its caller."""

import json
import os
import re
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import pytest

from gatewatch.control import requests
from gatewatch.control.grants import journal
from gatewatch.control.requests import Bypass, ByPolicy, OnHost, Restart, Snooze
from gatewatch.errors import UnknownOutcome
from gatewatch.hosts import queries, server
from gatewatch.hosts.wire import messages
from gatewatch.hosts.wire.messages import Call, Follow, line
from gatewatch.model.snapshot import Notice, Snapshot
from tests.supervisors.daemons import Daemons, alive
from tests.support.links import Caller, remote
from tests.support.rig import wait_for


@pytest.fixture
def far(machines):
    return machines(listed=False)


def audited(far):
    rows = json.loads(far.gatewatch("audit", "--json").stdout)["audit"]
    return sorted((row["action"], row["result"]) for row in rows)


def test_following_sends_no_conversation_and_no_settings_and_nothing_when_all_is_quiet(far):
    chat = (shop := far.shop()).chat
    shop.hooks(guard := shop.script("exit 2"), env={"PATH": "/PRIVATE"}, permissions={"deny": ["Read(PRIVATE)"]})
    chat.say("PRIVATE prose").prompt("Go on.").call().result("PRIVATE output")
    with closing(Caller(far)) as caller:
        caller.send("follow", Follow(False))
        assert caller.next("Changes")["whole"]
        chat.reply({"type": "text", "text": "PRIVATE plan"}, chat.tool_use()).result("PRIVATE again")
        shop.refuse(guard, "Closed today")
        while b"lockout" not in caller.heard:
            caller.next("Changes")
        assert b"Closed today" in caller.heard and re.findall(rb'.{60}(?:PRIVATE|"setup").{20}', caller.heard) == []
        caller.next("Beat")
        quiet = [caller.next("Beat", "Changes"), caller.next("Beat", "Changes")]
        assert [each for each in quiet if each.get("sessions", {}).get(chat.id, {}).keys() - {"process"}] == []
        moments = caller.call("ask", queries.Moments(chat.id))["body"]
        assert "refusal" in (kinds := {each["kind"] for each in moments}) and not kinds & {"prompt", "prose"}


def test_what_is_refused_changes_nothing(far):
    chat = far.chat()
    with closing(Caller(far)) as caller:
        caller.call("ask", queries.Look())
        for request in (ByPolicy("p", requests.EndTurn(chat.id)), OnHost(None, requests.Install())):
            assert "a policy acts only on its own host" in caller.call("plan", request)["error"]
        for body in ({"type": "Later"}, {"type": "Snooze", "session": chat.id, "seconds": 9, "later": 1}):
            assert "install the same version" in caller.call("plan", body)["error"]
        assert caller.call("plan", Snooze(chat.id, -1))["usage"]
        late = caller.call("execute", caller.ticket(Snooze(chat.id, 60)), by=time.time() - 1)
        assert "arrived too late" in late["error"] and caller.call("ask", queries.AuditTrail())["body"] == []
        assert caller.process.communicate(b"\xff nonsense\n", 60)[1] == b"" and caller.process.returncode == 0


@pytest.mark.slow(but_one_in=3)
@pytest.mark.parametrize("end", ["input closed", "signal", "caller gone"])
def test_an_action_that_has_begun_is_finished_and_its_daemon_outlives_serve(far, end):
    began, go = far.home / "began", far.home / "go"
    with ExitStack() as stack:
        daemons = stack.enter_context(closing(Daemons(far.home.parent)))
        daemons.configure(start=f"touch {began}; until [ -e {go} ]; do sleep 0.05; done; exec {daemons.command()}")
        stack.callback(go.touch)
        if end == "caller gone":
            host = stack.enter_context(remote(far))
            host.look(False)
            ticket = host.plan(Restart("guard")).ticket
            order = stack.enter_context(ThreadPoolExecutor()).submit(host.execute, ticket)
            assert wait_for(began.exists)
            host.close()
            assert isinstance(order.exception(), UnknownOutcome)
            go.touch()
            assert wait_for(lambda: not far.servers())
        else:
            caller = stack.enter_context(closing(Caller(far)))
            caller.send("follow", Follow(False))
            caller.next("Changes")
            caller.send("execute", caller.ticket(Restart("guard")))
            assert wait_for(began.exists)
            if end == "signal":
                for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
                    caller.process.send_signal(number)
            else:
                caller.process.stdin.close()
            with pytest.raises(subprocess.TimeoutExpired):
                caller.process.wait(0.5)
            go.touch()
            assert not caller.next("Reply")["error"]
            caller.process.stdout.read()  # Each ends only once nothing holds it open.
            assert (caller.process.stderr.read(), caller.process.wait()) == (b"", 0)
        assert audited(far) == [("supervisor-restart", "applied")] and alive(*daemons.started())


def test_a_grants_timer_outlives_serve_and_does_not_hold_the_link_open(far):
    (shop := far.shop()).locked_out(args=[])  # The shim does not reach such a hook.
    with closing(Caller(far)) as caller:
        (gate,) = caller.call("ask", queries.Look())["body"]["sessions"][shop.chat.id]["gates"]
        (grant,) = caller.call("execute", caller.ticket(Bypass([(shop.chat.id, gate["key"])], 3600)))["body"]["grants"]
        caller.process.communicate(timeout=60)
    assert shop.token.exists()
    due = journal.load(far.paths, grant)
    due.grant.expires = time.time()
    journal.save(far.paths, due)
    assert wait_for(lambda: not shop.token.exists())


class Talkative:
    """A host that always has more to say than a pipe holds."""

    def __init__(self):
        self.snapshots = 0

    def follow(self, stop):
        while not stop.is_set():
            self.snapshots += 1
            yield Snapshot(1, notices=[Notice(f"{self.snapshots:01000000}")])

    def wake(self, everything):
        """It never sleeps."""


@pytest.mark.parametrize("end", ["abandoned", "stopped"])
def test_a_caller_that_reads_nothing_piles_nothing_up_and_cannot_keep_it_from_ending(monkeypatch, end):
    monkeypatch.setattr(server, "_LAST_WORDS", 0)
    monkeypatch.setattr(messages, "BEAT", 0.01)
    (calls, to_it), (from_it, news), host = os.pipe(), os.pipe(), Talkative()
    with open(calls, "rb") as calls, open(news, "wb", 0) as news, open(to_it, "wb", 0) as to_it, open(from_it, "rb"):
        serving = server.Server(host, calls, news, read_only=False)
        (thread := threading.Thread(target=serving.run, daemon=True)).start()
        to_it.write(line(Call(0, "follow", Follow(False))))
        assert wait_for(lambda: host.snapshots)
        serving.stop() if end == "stopped" else monkeypatch.setattr(server, "_ABANDONED", 0)
        thread.join(60)
        assert (thread.is_alive(), host.snapshots) == (False, 1)
