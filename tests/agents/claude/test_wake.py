"""The wake hook as the client runs it, and how a wake reads in a transcript. tests/client has the real client."""

import json
import os
import subprocess
import time

import pytest

from gatewatch.agents.claude.wake import letters
from gatewatch.agents.claude.wake.install import letter_folder, wake_addition, write_wake_files
from gatewatch.collectors.claude.notices import WAKE_LIMIT
from gatewatch.collectors.own_hooks import WAKE_LEAD, WAKE_NAME, WAKE_SUMMARY, wake_command
from gatewatch.config import Config
from gatewatch.control.execute import execute
from gatewatch.control.plan import Context
from gatewatch.control.requests import ByPolicy, Install, Note, Resume, Uninstall
from gatewatch.errors import GatewatchError
from gatewatch.hosts.planning import plan_of
from tests.support.scratch import run_gatewatch
from tests.support.transcript import Transcript, stamp


def hook(paths, session="one", client=77):
    given = json.dumps({"session_id": session, "hook_event_name": "FileChanged"}, separators=(",", ":"))
    command, env = ["/bin/sh", "-c", wake_command(paths.data_dir, "")], os.environ | {"CLAUDE_PID": str(client)}
    done = subprocess.run(command, input=given, capture_output=True, text=True, env=env)
    return done.returncode, done.stdout + done.stderr


def leave(paths, seconds=600, sender=None):
    write_wake_files(paths)
    head = f"{int(time.time()) + seconds} 77 {sender or os.getpid()}"
    (letter_folder(paths) / "one").write_text(f"{head}\n-n 100% $(words) \\n\nmore\n")


def test_a_letter_wakes_only_its_own_client_and_only_once(paths):
    leave(paths)
    assert [hook(paths, "two"), hook(paths, "../wake/one"), hook(paths, client=78)] == [(0, "")] * 3
    assert [hook(paths), hook(paths)] == [(2, "-n 100% $(words) \\n\nmore"), (0, "")]


def test_a_stale_letter_wakes_nobody(paths):
    leave(paths, seconds=-5)
    assert hook(paths) == (0, "")
    with subprocess.Popen(["true"]) as killed_gatewatch:
        killed_gatewatch.wait()
    leave(paths, sender=killed_gatewatch.pid)
    assert hook(paths) == (0, "")


@pytest.mark.parametrize("script", [None, "", "if", "echo half; exit 2"])
def test_a_missing_or_broken_script_never_wakes(paths, script):
    if script is not None:
        leave(paths)
        (paths.data_dir / WAKE_NAME).write_text(script)
    assert hook(paths) == (0, "")


def test_an_old_client_is_given_no_event_that_it_does_not_know(paths, claude):
    assert set(wake_addition(paths).hooks) == {"FileChanged", "ConfigChange"}
    Transcript(claude, version="2.0.76").prompt()
    assert wake_addition(paths).hooks == {}


def notice(summary=WAKE_SUMMARY, lead=""):
    return (
        f"<task-notification>\n<summary>{summary}</summary>\n</task-notification>\n"
        f"<system-reminder>\n{lead} {WAKE_LEAD}\nDeploy the other service now\n</system-reminder>"
    )


@pytest.mark.parametrize(
    "text", [notice(), notice("Stop hook feedback", 'Stop hook blocking error from command "ConfigChange:x":')]
)
def test_a_wake_is_a_new_turn_and_no_block(chat, look, text):
    chat.deny().deny().deny().say().add("system", subtype="turn_duration")
    assert (before := look()).gave_up
    for _ in range(10):
        chat.user(text, origin={"kind": "task-notification"}).say().add("system", subtype="turn_duration")
    chat.add("queue-operation", operation="enqueue", content=text.replace("</summary>", WAKE_LIMIT))
    after = look()
    assert (after.turn.number, after.gave_up, after.cap.count, after.unchecked) == (11, False, 0, [])
    assert ([gate.blocks for gate in after.gates], after.task) == ([3], before.task)


def test_a_gate_that_quotes_a_wake_is_still_a_gate(chat, look):
    chat.say().user(notice("Stop hook feedback", 'Stop hook blocking error from command "Stop": You ignored'))
    assert [(gate.event, gate.blocks) for gate in look().gates] == [("Stop", 1)]


@pytest.fixture
def plan(paths, engines, chat, clients):
    """Plans a request for an idle session, whose stand-in runs no hook."""
    chat.now = time.time()
    chat.say().add("system", subtype="turn_duration").register(clients().pid, "idle")

    def make(request, run=False, meanwhile=lambda: None):
        engine = engines()
        actor = request.actor if isinstance(request, ByPolicy) else "operator"
        context = Context(paths, Config(), engine.db, engine.refresh(), actor=actor)
        made = plan_of(context, request)
        meanwhile()
        return execute(context, made) if run else made

    return make


def test_words_that_no_hook_takes_are_withdrawn(paths, chat, plan, monkeypatch):
    monkeypatch.setattr(letters, "PATIENCE", 0.2)
    assert plan(Resume(chat.id), run=True).result == "no effect"
    assert not list(letter_folder(paths).iterdir())


def test_a_session_that_was_given_work_since_the_plan_is_left_alone(chat, plan):
    with pytest.raises(GatewatchError, match="other work"):
        plan(Resume(chat.id), run=True, meanwhile=chat.prompt)


def test_only_the_operators_note_wakes(claude, chat, plan):
    (claude / "settings.json").write_text('{"hooks": {"Stop": [{"hooks": [{"type": "command", "command": "a.sh"}]}]}}')
    plan(Install(), run=True)
    note = Note(chat.id, "Words")
    assert (plan(note).action, plan(ByPolicy("a policy", note)).action) == ("resume", "note")
    plan(Uninstall(), run=True)
    Transcript(claude, version="2.0.76").prompt()
    assert plan(note).action == "note"  # No hook may be added, so it waits for the next turn.


def test_an_old_client_that_comes_after_the_install_raises_an_alarm(paths, claude, clients, plan):
    plan(Install(), run=True)
    Transcript(claude, version="2.0.76").prompt().register(clients().pid)
    assert "2.0.76 may run none of the hooks" in str(run_gatewatch("status"))
    plan(Install(), run=True)
    assert "FileChanged" not in (claude / "settings.json").read_text()
    assert "may run none" not in str(run_gatewatch("status"))


def test_with_hooks_off_and_no_pane_it_is_refused_with_the_reason(claude, chat, plan):
    (claude / "settings.json").write_text('{"disableAllHooks": true}')
    with pytest.raises(GatewatchError, match=r"disableAllHooks.*no tmux pane"):
        plan(Resume(chat.id))


def test_a_limit_is_seen_though_the_first_prompt_is_written_after_it(claude, clients, look):
    chat = Transcript(claude, start=time.time() + 5)
    chat.add("assistant", message={"content": "You've hit your limit"}, isApiErrorMessage=True)
    chat.add("system", subtype="informational", content="Usage limit reached · continuing automatically at 4pm")
    chat.user("Finish the task.", promptSource="typed", timestamp=stamp(chat.now - 3)).register(clients().pid, "idle")
    assert "two turns" in look().offers["resume"]


def test_the_wait_for_a_limit_ends_with_its_process(claude, clients, look):
    chat = Transcript(claude, start=time.time() - 600).prompt()
    message = {"content": "You've hit your limit"}
    chat.add("assistant", message=message, isApiErrorMessage=True, quotaLimits={"resetsAt": time.time() + 600})
    chat.add("system", subtype="informational", content="Usage limit reached · set to continue automatically at 4pm")
    chat.register(clients().pid, "idle")
    assert look().can("resume")
    chat.add("assistant", message=message, isApiErrorMessage=True, timestamp=stamp(time.time() + 2))
    chat.add("system", subtype="informational", content="Usage limit reached again · set to continue automatically")
    assert "two turns" in look().offers["resume"] and not look().findings[0].command
