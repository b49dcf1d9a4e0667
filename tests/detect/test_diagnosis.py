"""A gate is called broken or guarding only on evidence, and the advice follows from that."""

import json
from contextlib import closing

import pytest
from click.testing import CliRunner

from gatewatch.cli.main import cli
from gatewatch.store import audit
from gatewatch.store.database import connect
from tests.support.transcript import Transcript

DISCARDS = "That would discard uncommitted work."


def held(session, kind="lockout"):
    (finding,) = (finding for finding in session.findings if finding.kind == kind)
    return finding


def play(chat, passed, refused, reason):
    for command in passed:
        chat.run(command=command)
    for command in refused:
        chat.deny(reason=reason, command=command)


@pytest.mark.parametrize(
    ("passed", "refused", "reason", "diagnosis"),
    [
        (["ls", "pwd"], ["git reset --hard"] * 3, DISCARDS, "guarding"),
        (["ls"], ["rm -rf build", "git push --force", "git reset --hard"], "Dangerous command", "guarding"),
        (["ls"], ["cat .env", "head -n 5 .env", "grep KEY .env"], "No", "guarding"),
        (["ls"], ["npm install a", "npm install b", "npm ci"], "This repository uses pnpm.", "guarding"),
        (["ls"], ["echo 'connection refused' > log"] * 3, "Not allowed: echo 'connection refused' > log", "guarding"),
        ([], ["ls", "pwd", "date"], "denied", "broken"),
        (["make"], ["ls", "pwd", "date"], "denied", "broken"),
        (["ls"], ["make"] * 3, "connect: connection refused", "broken"),
        (["ls"], ["make"] * 3, "The policy daemon is not running.", "broken"),
        ([], ["make"] * 3, "curl: (7) Failed to open a socket", "broken"),
        ([], ["make"] * 3, "guard.sh: line 3: jq: command not found", "broken"),
        (["ls"], ["psql prod"] * 3, "Agents cannot connect to the production database.", "guarding"),
        (["ls"], ["make"] * 3, "guard: cannot connect to its socket", "broken"),
        (["git status", "touch a"], ["git status", "git diff", "git log"], "policy server returned HTTP 503", "broken"),
        (["ls"], ["npm test", "touch a", "python x.py"], "denied", "broken"),
        (["ls"], ["curl x", "npm publish", "ssh box"], "Internal error", "broken"),
        (["ls"], ["sudo apt install jq", "curl -O x", "npm publish"], "Blocked by security policy.", None),
        (["git status", "touch a"], ["git status", "git diff", "git log"], "No", None),
        ([], ["git reset --hard"] * 3, DISCARDS, None),
        ([], ["rm -rf build", "git push --force", "git reset --hard"], "Dangerous command", None),
        (["make"], ["make"] * 3, "No", None),
        (["ls"], ["npm ci", "yarn add a", "npx tsc"], "Use pnpm instead.", None),
        ([], ["make"] * 3, "Remove the unreachable code first.", None),
    ],
)
def test_the_diagnosis_of_a_lockout(chat, look, passed, refused, reason, diagnosis):
    play(chat, passed, refused, reason)
    assert held(look()).diagnosis == diagnosis


def test_a_guard_shows_what_it_passed_and_is_not_bypassed(chat, look, clients):
    play(chat, ["ls", "pwd"], ["git reset --hard"] * 3, DISCARDS)
    chat.register(clients().pid)
    finding = held(look())
    assert finding.evidence[1:] == ["Refused: git reset --hard", "Passed: ls · pwd"]
    assert "tell the agent what to do instead" in finding.action
    assert "bypass" not in finding.action + finding.command


def guarded(claude, scratch, clients):
    (claude / "settings.json").parent.mkdir(parents=True, exist_ok=True)
    hook = {"hooks": [{"type": "command", "command": "guard.sh"}]}
    (claude / "settings.json").write_text(json.dumps({"hooks": {"PreToolUse": [hook]}}))
    return Transcript(claude, project=scratch).prompt().register(clients().pid)


def test_the_question_before_a_bypass_warns_of_a_working_guard(claude, scratch, clients):
    chat = guarded(claude, scratch, clients)
    play(chat, ["ls"], ["git reset --hard"] * 3, DISCARDS)
    done = CliRunner().invoke(cli, ["bypass", chat.id], input="n\n")
    assert "guard.sh looks like a working guard" in done.output


@pytest.mark.parametrize(("granted_after", "diagnosis"), [(3600, "guarding"), (-3600, None)])
def test_only_calls_from_before_a_grant_show_a_guard(claude, scratch, clients, look, paths, granted_after, diagnosis):
    chat = guarded(claude, scratch, clients)
    play(chat, ["ls"], ["git reset --hard"] * 3, DISCARDS)
    with closing(connect(paths.database)) as db, db:
        audit.record(db, "bypass", result="pending", session=chat.id, target="PreToolUse guard.sh", grant="g1")
        db.execute("UPDATE audit SET time = time + ?", (granted_after,))
    assert held(look()).diagnosis == diagnosis


@pytest.mark.parametrize(
    ("passed", "folder", "reason", "diagnosis"),
    [("src/a.py", "infra/", "No", "guarding"), ("", "", "Do not edit on main.", None), ("", "", "No", "broken")],
)
def test_refused_files_of_unlike_types(chat, look, passed, folder, reason, diagnosis):
    if passed:
        chat.run("Write", file_path=f"/home/dev/shop/{passed}")
    for name in ("main.tf", "values.yaml", "Dockerfile"):
        chat.deny(reason=reason, tool="Write", file_path=f"/home/dev/shop/{folder}{name}")
    assert held(look()).diagnosis == diagnosis


def test_an_agent_that_a_guard_stopped_is_resumed_with_words_that_say_so(chat, look):
    play(chat, ["ls"], ["git reset --hard"] * 3, DISCARDS)
    chat.say()
    assert "--prompt 'That call is refused on purpose" in held(look()).command


@pytest.mark.parametrize(("command", "bypass"), [("git reset --hard", False), ("make", True)])
def test_an_undiagnosed_gate_is_not_bypassed_for_a_destructive_call(claude, scratch, clients, look, command, bypass):
    play(guarded(claude, scratch, clients), [], [command] * 3, "No")
    finding = held(look())
    assert (finding.diagnosis, finding.command.split()[1], "bypass" in finding.action) == (None, "test-gate", bypass)


def test_another_tools_calls_show_nothing_about_a_guard(chat, look):
    chat.run("Read", file_path="/home/dev/shop/a.py")
    play(chat, [], ["git reset --hard"] * 3, DISCARDS)
    assert held(look()).explanation == "Nothing in this session shows whether it is broken or guarding."


def test_calls_that_a_crashing_hook_let_through_show_no_guard(chat, look):
    chat.call(command="ls").crash().result()
    play(chat, [], ["git reset --hard"] * 3, DISCARDS)
    assert held(look()).diagnosis is None


def test_a_streak_across_turns_is_diagnosed_as_a_whole(chat, look):
    for command in ("ls", "pwd", "date"):
        chat.say().prompt().deny(reason="denied", command=command)
    assert held(look()).evidence[1:] == ["Refused alike: ls · pwd · date"]


@pytest.mark.parametrize(
    ("reason", "diagnosis"),
    [
        ("curl: (7) Failed to connect to localhost port 7070", "broken"),
        ("Review is missing", None),
        ("FAILED test_api.py::test_get - ConnectionRefusedError: connection refused", None),
        ("2 tests failed: connection refused in test_db", None),
        ("The checks did not pass.\nE ConnectionError: connection refused", None),
    ],
)
def test_a_stop_gate_that_quotes_failing_work_is_not_broken(chat, look, reason, diagnosis):
    for _ in range(3):
        chat.say().feedback(reason=reason).run()
    finding = held(look(), "stop-storm")
    assert finding.diagnosis == diagnosis
    assert "by itself" not in finding.explanation


def test_a_persons_rejections_raise_no_hint(chat, look):
    rejected = "The user doesn't want to proceed with this tool use. The tool use was rejected."
    for _ in range(3):
        chat.call().result(rejected, error=True)
    assert (look().turn.failures, look().findings) == (3, [])
