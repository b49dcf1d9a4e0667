"""Sessions that no live registration lists."""

import os
import shutil
import subprocess
import time

import pytest

from gatewatch.engine import unregistered
from tests.support.hook_files import write
from tests.support.scratch import kill_tree
from tests.support.transcript import Transcript

FAR = "linux:another-machine:pid:[4026531836]"


class Live(Transcript):
    """Its records bear the time at which they are written."""

    def line(self, kind, **fields):
        time.sleep(0.002)
        self.now = time.time() - 1
        return super().line(kind, **fields)


@pytest.fixture(autouse=True)
def short_doubt(monkeypatch):
    monkeypatch.setattr(unregistered, "DOUBT", 0.3)


@pytest.fixture
def shop(scratch):
    (scratch / "shop").mkdir()
    return scratch / "shop"


@pytest.fixture
def strays(scratch, shop):
    """Starts a process that is called `claude`, and registers nothing."""
    program, started = shutil.copy("/bin/bash", scratch / "claude"), []

    def start(*arguments, cwd=shop, **env):
        command = [program, "-c", "read line", "claude", *arguments]
        started.append(subprocess.Popen(command, cwd=cwd, env=os.environ | env, stdin=subprocess.PIPE))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def states(engines):
    def look(*chats):
        snapshot = engines().refresh()
        return [snapshot.session(chat.id).state for chat in chats]

    return look


def end(process):
    kill_tree(process.pid)
    process.wait()


def test_a_client_in_its_folder_keeps_it_alive_and_gets_no_signal(claude, shop, strays, look):
    client = strays()
    Live(claude, shop).prompt().deny().deny().deny()
    session = look()
    assert (session.state, session.stuck, session.process) == ("working", True, None)
    assert not any(map(session.can, ("kill", "interrupt", "kill-hook")))
    end(client)
    assert look().state == "died"


def test_a_client_that_names_it_may_work_anywhere(claude, scratch, shop, strays, states):
    named, other = Live(claude, shop), Live(claude, shop)
    strays("--session-id", named.id, cwd=scratch)
    assert states(named.prompt().call(), other.prompt().call()) == ["working", "died"]


@pytest.mark.parametrize("fault", ["another folder", "another config", "another session", "a later start"])
def test_a_client_that_cannot_be_its_own(claude, scratch, shop, strays, states, fault):
    strays(
        *["--session-id", "other"] * (fault == "another session"),
        cwd=scratch if fault == "another folder" else shop,
        CLAUDE_CONFIG_DIR=str(scratch if fault == "another config" else claude),
    )
    chat = (Transcript if fault == "a later start" else Live)(claude, shop)
    assert states(chat.prompt().call()) == ["died"]


def test_of_two_in_one_folder_the_one_that_was_killed_dies(claude, shop, strays, states):
    strays()
    first = Live(claude, shop).prompt().call()
    assert states(first) == ["working"]
    client = strays()
    second = Live(claude, shop).prompt().call()
    assert states(first, second) == ["working", "working"]
    end(client)
    assert states(first, second) == ["working", "died"]


def test_a_process_that_was_registered_is_remembered(claude, chat, clients, states):
    client = clients()
    chat.call().register(client.pid)
    assert states(chat) == ["working"]
    (claude / f"sessions/{client.pid}.json").unlink()
    assert states(chat) == ["working"]
    end(client)
    assert states(chat) == ["died"]


def test_a_process_that_has_moved_to_another_session_keeps_only_that_one(claude, chat, clients, states):
    client = clients()
    assert states(chat.say().register(client.pid)) == ["working"]
    cleared = Transcript(claude).prompt().register(client.pid)
    assert states(chat, cleared) == ["ended", "working"]


def test_a_turn_that_goes_on_with_no_process_in_sight(claude, shop, states, look):
    chat = Live(claude, shop).prompt().call()
    assert states(chat) == ["died"]
    chat.result().call()
    time.sleep(0.4)
    assert states(chat) == ["working"]
    silent = look('[detect]\nstalled_after = "0.1s"')
    assert (silent.state, [finding.kind for finding in silent.findings]) == ("working", ["stalled"])
    assert "transcript's activity is all that is known" in silent.out_of_sight


def test_a_run_that_came_and_went_between_two_looks_is_no_growth(claude, shop, states):
    chat = Live(claude, shop).prompt().call()
    assert states(chat) == ["died"]
    assert states(chat.prompt().call()) == ["died"]


@pytest.mark.parametrize(("silence", "state"), [(300, "working"), (900, "working"), (90_000, "ended")])
def test_a_client_on_another_machine_is_never_said_to_have_died(claude, look, silence, state):
    chat = Transcript(claude, start=time.time() - silence).prompt().call()
    entry = {"pid": 7, "sessionId": chat.id, "procStart": "1", "startedAt": 1, "pidDomain": FAR, "status": "busy"}
    write(claude / "sessions/7.json", entry)
    session = look()
    assert (session.state, session.process, "another machine" in session.out_of_sight) == (state, None, True)
