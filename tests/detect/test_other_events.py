"""Streaks on the events beyond tools and stops, and their ends. The recordings have the plain cases."""

import json
import shutil
import time

import pytest

from gatewatch.collectors.claude.parser import ClaudeParser
from gatewatch.events import Refused
from tests.support.scratch import RECORDINGS
from tests.support.transcript import Transcript

NO_SHELL = "Error occurred while executing hook command: ENOENT: no such file or directory, posix_spawn '/bin/sh'"


def kinds(session):
    return [finding.kind for finding in session.findings if finding.severity != "hint"]


def refusals(engines, columns):
    engine = engines()
    engine.refresh(everything=True)
    return [tuple(row) for row in engine.db.execute(f"SELECT {columns} FROM refusals")]


def replay(claude, name):
    shutil.copytree(RECORDINGS / f"claude-code/2.1.358/{name}/projects", claude / "projects")


def stop(chat, *hooks):
    return chat.say().add("system", subtype="stop_hook_summary", hookInfos=[{"command": hook} for hook in hooks])


def wake(chat, summary="Stop hook feedback", lead='Stop hook blocking error from command "Stop":'):
    notice = f"<task-notification>\n<summary>{summary}</summary>\n</task-notification>"
    return chat.user(f"{notice}\n<system-reminder>\n{lead} Not yet\n</system-reminder>", promptSource="system")


def with_hooks(claude, **events):
    table = {event: [{"hooks": [{"type": "command", **hook} for hook in hooks]}] for event, hooks in events.items()}
    (claude / "settings.json").write_text(json.dumps({"hooks": table}))


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("reason-before-deny", "use pnpm"),
        ("reason-after-stop", "run the tests"),
        ("reason-after-result", "run the tests"),
    ],
)
def test_a_system_message_is_the_reason_where_there_is_no_other(claude, engines, look, name, reason):
    replay(claude, name)
    assert (refusals(engines, "message"), look().gates[0].message) == ([(reason,)] * 2, reason)


def test_the_message_of_a_hook_that_passed_is_nobodys_reason(chat, look):
    about = {"hookEvent": "PreToolUse", "toolUseID": chat.call().last_call}
    chat.attach("hook_success", command="banner.sh", stdout='{"systemMessage": "Hello"}', **about)
    chat.attach("hook_system_message", content="Hello", **about)
    chat.result("PreToolUse:Bash hook error: Blocked by hook", error=True)
    assert look().gates[0].message == "Blocked by hook"


def test_a_call_that_ran_before_a_halt_is_not_listed_as_refused(claude, engines):
    replay(claude, "halted-after-the-call")
    assert refusals(engines, "event, tool, input") == [("PreToolUse", None, "")]


def test_only_a_completed_task_ends_a_task_gates_streak(chat, look):
    for _ in range(3):
        chat.call("TaskUpdate", taskId="1", status="completed").result("TaskCompleted hook feedback:\n[proof.sh]: No")
        chat.run("TaskUpdate", taskId="1", status="in_progress")
    assert look().gates[0].streak == 3
    chat.run("TaskUpdate", taskId="1", status="completed")
    assert look().gates[0].streak == 0


def test_a_file_that_quotes_a_task_gate_is_no_refusal(chat, look):
    chat.call("Read", file_path="/notes").result("TaskCompleted hook feedback:\n[proof.sh]: No")
    assert look().gates == []


def test_a_halted_prompt_passes_nothing(claude, look, engines):
    chat = Transcript(claude)
    for _ in range(3):
        chat.prompt().add("system", subtype="informational", content="Operation stopped by hook: Not shop work")
    session = look()
    assert (session.gates[0].streak, session.turn.number, kinds(session)) == (3, 3, ["lockout"])
    assert len(set(refusals(engines, "episode"))) == 1
    chat.prompt().say()
    assert look().gates[0].streak == 0


def test_a_plain_prompt_says_nothing_of_a_gate_on_slash_commands(chat, look):
    chat.say().add("system", content="UserPromptExpansion operation blocked by hook:\n[door.sh]: No").prompt().say()
    assert look().gates[0].streak == 1
    chat.user("<command-message>ship</command-message>").say()
    assert look().gates[0].streak == 0


@pytest.mark.parametrize(("version", "limit"), [("2.1.358", 8), ("2.1.238", None)])
def test_wakes_are_a_storm_until_the_hook_has_been_silent_for_long_enough(claude, look, clients, version, limit):
    chat = Transcript(claude, version=version).prompt()
    for _ in range(4):
        wake(stop(chat, "scan.sh"))
    chat.now = time.time() + 600
    stop(chat, "scan.sh").register(pid := clients().pid, "idle")
    session = look()
    assert (kinds(session), session.gave_up, session.gates[0].streak) == (["stop-storm"], False, 4)
    assert (session.cap.count, session.cap.limit) == (4, limit)
    chat.now = time.time() - 60
    stop(wake(chat), "scan.sh").register(pid, "idle")
    session = look()
    assert (kinds(session), session.gates[0].streak, session.gates[0].max_streak) == ([], 0, 5)


def test_a_wake_is_laid_to_the_one_hook_that_can_wake(claude, chat, look):
    with_hooks(claude, Stop=[{"command": "log.sh", "async": True}, {"command": "scan.sh", "asyncRewake": True}])
    wake(stop(chat, "log.sh", "scan.sh"))
    assert [(gate.hook, gate.attribution) for gate in look().gates] == [("scan.sh", "inferred")]


def test_a_wake_in_the_hooks_own_words_gets_its_event_from_the_settings(claude, chat, look):
    with_hooks(claude, PostToolUse=[{"command": "scan.sh", "asyncRewake": True, "rewakeSummary": "Scan"}])
    wake(stop(chat.run()), "Scan", "Found:")
    assert [(gate.event, gate.definition.command) for gate in look().gates] == [("PostToolUse", "scan.sh")]


def test_a_teammates_message_starts_no_turn(chat, look):
    chat.say().user('Another Claude session sent a message:\n<teammate-message teammate_id="bob">\nHi').say()
    assert look().turn.number == 1


class TestAHookThatCannotStart:
    @pytest.fixture
    def chat(self, claude, scratch, clients):
        pid = clients().pid
        chat = Transcript(claude, scratch / "gone", start=time.time()).prompt().call()
        about = {"hookEvent": "PreToolUse", "command": "guard.sh", "toolUseID": chat.last_call}
        return chat.attach("hook_non_blocking_error", stderr=NO_SHELL, **about).result().run().run().register(pid)

    def test_stays_broken_in_later_turns(self, chat, look):
        assert (kinds(look()), look().gates[0].crash_streak) == (["broken-hook"], 3)
        chat.say().prompt().run()
        assert kinds(look()) == ["broken-hook"]

    @pytest.mark.parametrize(
        "mend",
        [
            lambda chat, scratch: (scratch / "gone").mkdir(),
            lambda chat, scratch: setattr(chat, "project", str(scratch)),
            lambda chat, scratch: chat.attach("hook_success", hookEvent="PostToolUse", command="other.sh"),
            lambda chat, scratch: chat.deny("guard.sh"),
        ],
    )
    def test_until_it_can(self, chat, look, scratch, mend):
        mend(chat, scratch)
        chat.run()
        assert kinds(look()) == []


@pytest.mark.parametrize(
    ("record", "event"),
    [
        (
            {"type": "system", "content": "Operation stopped by hook: No", "prompt_hook_notice": {}},
            "UserPromptExpansion",
        ),
        ({"type": "system", "content": "Operation stopped by hook: No"}, "UserPromptSubmit"),
        (
            {
                "type": "assistant",
                "message": {"model": "<synthetic>", "content": "Compaction blocked by PreCompact hook: No"},
            },
            "PreCompact",
        ),
    ],
)
def test_a_headless_runs_output_has_the_notices_too(record, event):
    parser, events = ClaudeParser("one", headless=True), []
    for each in ({"type": "system", "subtype": "init"}, record):
        parser.feed(each, events)
    assert [(each.event, each.message) for each in events if isinstance(each, Refused)] == [(event, "No")]
