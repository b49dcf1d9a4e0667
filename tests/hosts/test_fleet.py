"""This machine with far ones, over the real `gatewatch serve`."""

import threading

from gatewatch.control.requests import Snooze
from gatewatch.engine.engine import Engine
from gatewatch.hosts.far.backoff import Backoff
from tests.support.machines import add_to_config, followed, host_block
from tests.support.rig import wait_for


def test_a_far_session_stays_while_its_link_is_cut_and_is_fresh_again_afterwards(paths, machines):
    far = machines()
    chat = far.chat()
    with followed(paths) as fleet:

        def seen():
            return [(each.host, each.stuck, each.stale) for each in fleet.snapshot.sessions]

        assert wait_for(lambda: seen() == [("build", False, False)], 30)
        chat.blocked_stops(6)
        assert wait_for(lambda: seen() == [("build", True, False)], 30)
        (session,) = fleet.snapshot.sessions
        assert "snoozed" in fleet.execute(fleet.plan(Snooze(session.id, 60)).ticket).message
        far.cut()
        assert wait_for(lambda: seen() == [("build", True, True)], 30)
        assert all("does not answer" in why_not for why_not in fleet.snapshot.sessions[0].offers.values())
        far.unplugged.unlink()
        assert wait_for(lambda: seen() == [("build", True, False)], 30)
        assert list(fleet.snapshot.snoozed) == [session.id]


def hosts_of(fleet):
    return {each.host for each in fleet.snapshot.sessions}


def test_a_reload_adds_and_drops_hosts_and_keeps_the_link_of_one_that_stays(paths, machines, chat):
    chat.prompt()
    first, second = machines(listed=False), machines("other", listed=False)
    first.chat(), second.chat()
    with followed(paths) as fleet:
        assert wait_for(lambda: hosts_of(fleet) == {None})
        add_to_config(paths, first.block())
        assert wait_for(lambda: hosts_of(fleet) == {None, "build"})
        link = first.servers()
        add_to_config(paths, second.block())
        assert wait_for(lambda: hosts_of(fleet) == {None, "build", "other"})
        assert first.servers() == link
        paths.config_file.write_text(second.block())
        assert wait_for(lambda: hosts_of(fleet) == {None, "other"} and not first.servers())


def test_a_host_that_an_agent_writes_into_the_config_is_not_run(paths, chat, clients, scratch):
    chat.prompt().register(clients().pid)
    with followed(paths) as fleet:
        assert wait_for(lambda: hosts_of(fleet) == {None})
        chat.call("Write", file_path=str(paths.config_file))
        add_to_config(paths, host_block("mine", ["sh", "-c", 'touch "$0"', scratch / "ran"]))
        assert wait_for(lambda: any("not in force: host mine" in each.text for each in fleet.snapshot.notices))
        assert not fleet.snapshot.hosts and not (scratch / "ran").exists()


def test_far_news_goes_on_while_this_machines_engine_hangs_and_says_so(paths, machines, monkeypatch):
    chat, hung, mended = machines().chat(), threading.Event(), threading.Event()
    advance = Engine._advance
    monkeypatch.setattr("gatewatch.hosts.fleet.fleet._PATIENCE", 0.3)
    monkeypatch.setattr(
        Engine, "_advance", lambda *it, **named: (hung.is_set() and mended.wait(), advance(*it, **named))[1]
    )
    with followed(paths) as fleet:
        try:
            assert wait_for(lambda: hosts_of(fleet) == {"build"})
            hung.set()
            chat.blocked_stops(6)
            assert wait_for(lambda: fleet.snapshot.sessions[0].stuck)
            assert wait_for(lambda: any("rows are stale" in each.text for each in fleet.snapshot.notices))
        finally:
            mended.set()


def test_a_wake_ends_the_pause_before_the_next_try(paths, machines, monkeypatch):
    monkeypatch.setattr(Backoff, "pause", lambda *_: 3600)
    (far := machines()).unplugged.touch()
    with followed(paths) as fleet:
        assert wait_for(lambda: any(host.down for host in fleet.snapshot.hosts))
        far.unplugged.unlink()
        assert wait_for(lambda: fleet.wake(False) or fleet.snapshot.hosts[0].reachable)


def test_a_far_supervisor_first_appears_with_its_health(paths, machines):
    add_to_config(machines().paths, '[[supervisor]]\nname = "w"\nmatch = "w.sh"\nprobe = "exec:sleep 0.3; false"\n')
    with followed(paths) as fleet:
        assert wait_for(lambda: fleet.snapshot.supervisors)
        assert fleet.snapshot.supervisors[0].health == "down"
