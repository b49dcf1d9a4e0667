"""Records that older clients write, and ends of a turn that are no death."""

import pytest

from gatewatch.collectors.claude.parser import ClaudeParser
from gatewatch.events import ApiFailed
from tests.support.transcript import Transcript

FROZEN = "The issue is frozen for print."


@pytest.fixture
def old(claude):
    return Transcript(claude, version="2.1.70").prompt()


def kinds(session):
    return [finding.kind for finding in session.findings if finding.severity != "hint"]


def summary(chat, *hooks, errors=(), **fields):
    infos = [{"command": hook} for hook in hooks]
    return chat.add("system", subtype="stop_hook_summary", hookInfos=infos, hookErrors=list(errors), **fields)


def clients_reply(chat, text, **fields):
    message = {"model": "<synthetic>", "content": [{"type": "text", "text": text}]}
    return chat.add("assistant", message=message, **fields)


@pytest.mark.parametrize(
    ("version", "tool", "error", "blocks"),
    [
        ("2.1.70", "Write", FROZEN, 1),
        ("2.0.76", "MultiEdit", FROZEN, 1),
        ("2.1.358", "Write", FROZEN, 0),
        ("2.1.70", "Read", FROZEN, 0),
        ("2.1.70", "Edit", f"<tool_use_error>{FROZEN}</tool_use_error>", 0),
        ("2.1.70", "Write", "EACCES: permission denied, open '/etc/motd'", 0),
        ("2.1.70", "Write", "ENOENT: no such file or directory, mkdir '/x'", 0),
        ("2.1.70", "Edit", "Cannot edit files outside allowed directories (/home/dev).", 0),
        ("2.1.70", "Edit", "File has been unexpectedly modified. Read it again.", 0),
    ],
)
def test_a_bare_error_is_a_hooks_only_for_a_write_on_a_client_that_marks_none(
    claude, look, version, tool, error, blocks
):
    Transcript(claude, version=version).prompt().call(tool, file_path="/home/dev/shop/a").result(error, error=True)
    session = look()
    assert (sum(gate.blocks for gate in session.gates), session.turn.failures) == (blocks, 1)


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        ("Permission for this tool use was denied. The tool use was rejected (eg. ...). The user said:\nno", "user"),
        ("The agent proposed a plan that was rejected by the user. The user chose to stay in plan mode", "user"),
        ("Permission for this tool use was denied. It requires approval, and this session has none", "approval"),
        ("<tool_use_error>Blocked: sleep 45 followed by: ls. Use Monitor.</tool_use_error>", "rule"),
        ("<tool_use_error>Blocked: standalone sleep 60. Use Monitor.</tool_use_error>", "rule"),
        ("Blocked: sleep is not a program here", None),
    ],
)
def test_who_refused(old, engines, error, kind):
    old.call().result(error, error=True)
    engine = engines()
    engine.refresh(everything=True)
    assert [row[0] for row in engine.db.execute("SELECT kind FROM refusals")] == [kind] * bool(kind)


def test_an_objection_that_ends_the_turn_holds_nobody(old, look):
    for _ in range(3):
        old.say().feedback()
        summary(old, "review.sh", preventedContinuation=True).prompt()
    summary(old.say().feedback(), "review.sh", preventedContinuation=True)
    session = look()
    assert (kinds(session), session.gates[0].blocks, session.gates[0].streak) == ([], 4, 0)


def test_a_storm_that_its_hook_gives_up_stays_a_storm(old, look):
    summary(old.blocked_stops(3).say(), "review.sh", preventedContinuation=True)
    assert kinds(look()) == ["stop-storm"]


@pytest.mark.parametrize(("hooks", "name"), [(["verify.sh"], "verify.sh"), (["verify.sh", "other.sh"], None)])
def test_a_crash_that_only_the_summary_has(old, look, hooks, name):
    for _ in range(3):
        summary(old.prompt().say(), *hooks, errors=["Failed with non-blocking status code: not found"])
    session = look()
    assert (kinds(session), session.gates[0].hook, session.gates[0].crashes) == (["broken-hook"], name, 3)


def test_a_crash_that_is_recorded_twice_counts_once(chat, look):
    summary(chat.say().crash("Stop"), "guard.sh", errors=["Failed with non-blocking status code: no"])
    assert [gate.crashes for gate in look().gates] == [1]


def test_a_goal_starts_a_turn_and_its_failure_is_no_block(chat, look):
    chat.call().result("Exit code 1", error=True).say()
    chat.user("<command-name>/goal</command-name>").user("<local-command-stdout>Goal set: Ping</local-command-stdout>")
    summary(chat.say().attach("goal_status", met=False, failed=True, reason="It is gone."), "Ping")
    session = look()
    assert (session.turn.number, session.turn.failures, session.turn.ending, session.gates) == (2, 0, "done", [])


def test_an_unmarked_usage_limit_gives_its_reset_time():
    message = {"model": "<synthetic>", "content": "Claude AI usage limit reached|1790010800"}
    events = []
    ClaudeParser("one").feed({"type": "assistant", "message": message}, events)
    assert events[1:] == [ApiFailed(0.0, "Claude AI usage limit reached", "rate_limit", 1790010800.0)]


@pytest.mark.parametrize(
    ("end", "ending"),
    [
        (lambda chat: chat.result(toolEndsTurn=True), "done"),
        (
            lambda chat: chat.result("No", True, toolDenialKind="automode-unavailable", toolDenialEndsTurn=True),
            "halted",
        ),
        (lambda chat: chat.result().reply({"type": "text", "text": "Done."}, reason=None), "done"),
        (lambda chat: chat.result("[Request interrupted by user for tool use]", error=True), "interrupted"),
        (lambda chat: clients_reply(chat.result(), "[Request interrupted by user]"), "interrupted"),
        (
            lambda chat: clients_reply(chat.result(), "API Error: Request was aborted.", isApiErrorMessage=True),
            "interrupted",
        ),
        (lambda chat: clients_reply(chat.result(), "API Error: 529 Overloaded"), "api-error"),
        (
            lambda chat: chat.result(
                "The user doesn't want to proceed. STOP what you are doing and wait for the user", True
            ),
            "interrupted",
        ),
        (lambda chat: chat.result(), None),
    ],
)
def test_how_a_run_ended(old, look, end, ending):
    end(old.call())
    session = look()
    assert (session.turn.ending, session.state) == (ending, "ended" if ending else "died")
