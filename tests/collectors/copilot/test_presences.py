"""Which process has a session, and what the session is doing."""

import os
import subprocess
import sys

import pytest

from gatewatch.collectors.copilot.presences import Presences
from gatewatch.collectors.copilot.status import StatusReader
from tests.collectors.copilot.logs import START, blocked, record, write

HOLD = """
import fcntl, os, sys
files = [open(f"{folder}/inuse.{os.getpid()}.{sys.argv[1]}", "w") for folder in sys.argv[2:] if folder[0] == "/"]
for file in files * (sys.argv[1] == "hold"):
    fcntl.flock(file, fcntl.LOCK_EX)
print(flush=True)
sys.stdin.read()
"""
PROMPT, REPLY = record("user.message", content="Go"), record("assistant.message", content="Done.")
HOOK = record("hook.start", hookType="agentStop")
ASKED = record("permission.requested", agent="child", requestId="1")


@pytest.fixture
def hold(scratch):
    started = []

    def start(kind, *sessions, flags=(), name="copilot"):
        folders = [scratch / "session-state" / session for session in sessions]
        for folder in folders:
            write(folder / "events.jsonl", PROMPT)
        if not (program := scratch / name).exists():
            program.symlink_to(os.path.realpath(sys.executable))
        command, pipes = (
            [program, "-c", HOLD, kind, *folders, *flags],
            dict.fromkeys(("stdin", "stdout"), subprocess.PIPE),
        )
        started.append(subprocess.Popen(command, **pipes))
        assert started[-1].stdout.readline()
        return started[-1]

    yield start
    for process in started:
        process.communicate()


def test_a_lock_names_its_process_until_that_dies(scratch, hold):
    client, presences = hold("hold", "one", flags=["-p"]), Presences(str(scratch))
    (live,) = presences.read()
    assert (live.alive, live.process.pid, live.process.headless, live.process.shared) == (True, client.pid, True, False)
    client.kill()
    client.wait()
    assert [(each.alive, each.process, each.status) for each in presences.read()] == [(False, None, "busy")]


def test_a_server_and_a_client_with_two_sessions_are_shared(scratch, hold):
    hold("hold", "one", "two")
    hold("hold", "three", flags=["--acp"])
    assert [each.process.shared for each in Presences(str(scratch)).read()] == [True] * 3


def test_no_process_is_given_where_two_hold_a_session_or_only_a_file_name_tells(scratch, hold):
    for kind, session in (("hold", "twice"), ("hold", "twice"), ("lock", "old")):
        hold(kind, session)
    hold("lock", "reused", name="editor")
    found = {each.session: (each.alive, each.process) for each in Presences(str(scratch)).read()}
    assert found == {"twice": (True, None), "old": (True, None), "reused": (False, None)}


@pytest.mark.parametrize(
    ("records", "later", "expected"),
    [
        ([PROMPT], 60, "busy"),
        ([PROMPT, REPLY], 0, "busy"),
        ([PROMPT, REPLY], 60, "idle"),
        ([PROMPT, REPLY, HOOK], 60, "busy"),
        ([PROMPT, REPLY, HOOK, blocked()], 60, "idle"),
        ([PROMPT, REPLY, HOOK, blocked(), PROMPT], 60, "busy"),
        ([PROMPT, record("assistant.message", agent="child", content="Found it.")], 60, "busy"),
        ([PROMPT, ASKED], 60, "waiting"),
        ([PROMPT, ASKED, record("permission.completed", requestId="1")], 60, "busy"),
        ([PROMPT, ASKED, record("session.resume")], 60, "idle"),
        ([PROMPT, record("tool.execution_start", toolName="ask_user", toolCallId="1")], 60, "waiting"),
    ],
)
def test_the_end_of_the_log_tells_the_status(scratch, records, later, expected):
    reader = StatusReader(str(scratch / "events.jsonl"))
    for each in records:
        write(scratch / "events.jsonl", each)
        status = reader.read(START + later)
    assert status.word == expected
