"""What a silent session is said to wait for. The client is a shell, and its hooks are real children of it."""

import shlex
import time

import psutil
import pytest

from tests.support.hook_files import write
from tests.support.rig import hooks, wait_for
from tests.support.transcript import Transcript
from tests.support.views import kinds

HUNG, SPINNING = "sleep 500; : warm.sh", "while :; do :; done; : warm.sh"
LATER = {"clock": lambda: time.time() + 700}


def running(*commands):
    return " & ".join(f"sh -c {shlex.quote(command)}" for command in commands) + " & wait"


@pytest.fixture
def stage(claude, clients):
    def start(table, *commands, settings=None):
        write(settings or claude / "settings.json", {"hooks": table})
        client = clients(script=running(*commands))
        expected = sum(1 + ("sleep" in command) for command in commands)
        assert wait_for(lambda: len(psutil.Process(client.pid).children(recursive=True)) == expected)
        return Transcript(claude, start=time.time() - 2), client.pid

    return start


@pytest.mark.parametrize("command", [HUNG, SPINNING, f"{HUNG} {'x' * 2500}"], ids=["asleep", "spinning", "long"])
def test_a_hung_hook_is_named_and_its_kill_advised(stage, look, command):
    chat, pid = stage(hooks("PreToolUse", command), command)
    chat.prompt().call().register(pid)
    session = look(**LATER)
    (finding,) = session.findings
    assert "its PreToolUse hook warm.sh" in finding.summary
    assert finding.command == f"gatewatch kill --hook {session.short_id}"
    assert ("spinning" in finding.explanation) == (command == SPINNING)


@pytest.mark.parametrize("status", ["busy", "idle"])
def test_before_the_first_prompt(stage, look, status):
    chat, pid = stage(hooks("SessionStart", HUNG), HUNG)
    chat.register(pid, status)
    session = look(**LATER)
    assert session.gate(session.findings[0].gates[0]).event == "SessionStart"
    assert "kill --hook" in session.findings[0].command


def test_the_transcript_tells_which_event_a_shared_command_serves(stage, look):
    chat, pid = stage(hooks("PreToolUse", HUNG) | hooks("Stop", HUNG) | hooks("SessionStart", HUNG), HUNG)
    chat.prompt().say().register(pid)
    assert "its Stop hook" in look(**LATER).findings[0].summary


def test_a_managed_hook_is_named_and_not_killed(stage, look, paths):
    chat, pid = stage(hooks("Stop", HUNG), HUNG, settings=paths.managed_dir / "managed-settings.json")
    chat.prompt().say().register(pid)
    session = look(**LATER)
    (finding,) = session.findings
    assert (finding.subject, "managed policy" in finding.action) == ("hung: warm.sh", True)
    assert "kill" not in finding.command and not session.can("kill-hook")


def test_neither_a_background_hook_nor_a_server_is_the_cause(stage, look):
    background = {"type": "command", "command": SPINNING, "async": True}
    chat, pid = stage(hooks("SessionStart", background), SPINNING, "sleep 500; : server")
    chat.prompt().register(pid)
    assert [finding.subject for finding in look(**LATER).findings] == ["no reply"]


def test_beside_a_background_hook_the_hung_one_is_killed_by_its_pid(stage, look):
    background = {"type": "command", "command": "sleep 500; : log.sh", "async": True}
    chat, pid = stage(hooks("PreToolUse", background, HUNG), background["command"], HUNG)
    chat.prompt().call().register(pid)
    (hung,) = (child.pid for child in psutil.Process(pid).children() if HUNG in child.cmdline())
    assert f"kill --pid {hung} " in look(**LATER).findings[0].command


def test_a_hook_that_the_session_has_left_behind_is_not_the_cause(stage, look):
    chat, pid = stage(hooks("SessionStart", HUNG), HUNG)
    chat.now += 30
    chat.prompt().register(pid)
    assert [finding.subject for finding in look(**LATER).findings] == ["no reply"]


def test_a_hook_that_has_just_begun_after_a_long_tool_is_not_hung(stage, look):
    chat, pid = stage(hooks("PostToolUse", HUNG), HUNG)
    chat.now -= 900
    chat.prompt().call().register(pid)
    assert kinds(look()) == []
