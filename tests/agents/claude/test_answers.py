"""The real answer hook and the real commands, beside a made-up client."""

import json
import os
import stat
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import msgspec
import psutil
import pytest
from click.testing import CliRunner

from gatewatch.agents.claude.prompts import delivery
from gatewatch.agents.claude.prompts.plan import plan_answer
from gatewatch.cli.main import cli
from gatewatch.collectors.claude.prompt_files import Reply, askings
from gatewatch.config import Config
from gatewatch.control.plan import Context
from gatewatch.control.requests import Answer
from gatewatch.errors import GatewatchError
from gatewatch.hosts.local import open_host
from gatewatch.hosts.queries import AuditTrail, Look
from gatewatch.system.files import write_atomically
from tests.support.prompts import decision_of, started_hook, waiting_hook
from tests.support.rig import hooks, wait_for
from tests.support.scratch import kill_tree, run_gatewatch
from tests.support.transcript import Transcript
from tests.support.wire import Wire

WHICH = {"question": "Which?", "options": [{"label": "pg"}, {"label": "deny"}]}


def gatewatch(*arguments):
    return CliRunner().invoke(cli, arguments, catch_exceptions=False)


@pytest.fixture
def chat(paths, claude, scratch, monkeypatch):
    monkeypatch.setattr(delivery, "_SHOWN_WITHIN", 0)
    (scratch / "shop/.claude").mkdir(parents=True)
    assert gatewatch("install", "--answers", "--yes").exit_code == 0
    return Transcript(claude, scratch / "shop").prompt()


@pytest.fixture
def client(clients):
    return clients()


@pytest.fixture
def ask(paths, chat, client):
    def waiting(tool="Bash", **given):
        chat.call(tool, **given).register(client.pid, "waiting", waitingFor="permission prompt")
        return waiting_hook(paths, chat, client.pid, tool, given)

    return waiting


@pytest.fixture
def host(paths):
    with closing(Wire(open_host(paths, Config()))) as host:
        yield host


def session(host):
    return host.ask(Look(False)).sessions[0]


def finish(chat, decision="", **result):
    chat.now = time.time()
    if decision:
        chat.attach("hook_permission_decision", decision=decision, toolUseID=chat.last_call)
    chat.result(**result)


def add_rival(chat, **group):
    with open(f"{chat.project}/.claude/settings.json", "w") as file:
        json.dump({"hooks": hooks("PermissionRequest", "veto.sh", **group)}, file)


def test_it_is_opt_in_kept_checked_and_removable(paths, claude):
    def installed():
        return "answer.sh" in (claude / "settings.json").read_text()

    claude.mkdir()
    (claude / "settings.json").write_text(mine := '{\n  "model": "x"\n}\n')
    assert gatewatch("install", "--yes").exit_code == 0 and not installed()
    plain = (claude / "settings.json").read_text()
    for flags in (["--answers"], ["--answers"], []):
        gatewatch("install", *flags, "--yes")
        assert (claude / "settings.json").read_text().count("answer.sh") == 1
    assert "The answer hook is installed" in gatewatch("doctor").output
    (paths.data_dir / "answer.sh").unlink()
    assert "answer.sh is missing or old" in gatewatch("doctor").output
    gatewatch("install", "--yes")
    assert gatewatch("doctor").exit_code == 0
    gatewatch("uninstall", "--answers", "--yes")
    assert (claude / "settings.json").read_text() == plain and not (paths.data_dir / "answer.sh").exists()
    gatewatch("install", "--answers", "--yes")
    gatewatch("uninstall", "--yes")
    assert (claude / "settings.json").read_text() == mine and not (paths.data_dir / "answer.sh").exists()


@pytest.mark.parametrize(
    ("tool", "given", "words", "decision"),
    [
        ("Bash", {"command": "ls"}, ["allow"], {"behavior": "allow"}),
        ("ExitPlanMode", {"plan": "x"}, ["allow"], {"behavior": "allow", "updatedInput": {"plan": "x"}}),
        (
            "AskUserQuestion", {"questions": [WHICH]}, ["deny"],
            {"behavior": "allow", "updatedInput": {"questions": [WHICH], "answers": {"Which?": "deny"}}},
        ),
    ],
)  # fmt: skip
def test_an_answer_becomes_the_hooks_decision(ask, chat, tool, given, words, decision):
    with ask(tool, **given) as hook:
        assert gatewatch("answer", chat.id, *words, "--question", hook.id, "--yes").exit_code == 0
        assert decision_of(hook) == decision


@pytest.mark.parametrize("words", [["deny", "Use", "make"], ["Use make"]])
def test_words_to_a_permission_prompt_deny_it(ask, chat, words):
    with ask() as hook:
        gatewatch("answer", chat.id, *words, "--yes")
        decision = decision_of(hook)
    assert decision["behavior"] == "deny" and decision["message"].endswith("They say: Use make")


def test_what_is_unclear_stale_or_only_shown_sends_nothing(ask, chat, paths):
    with ask(command="ls\nrm -r x") as hook:
        for status, *words in ([2, "yes"], [2, "Allow"], [2, " "], [2, "allow", "it"], [1, "allow", "--question", ""]):
            assert gatewatch("answer", chat.id, *words, "--yes").exit_code == status, words
        assert "| rm -r x" in gatewatch("answer", chat.id).output
        assert hook.poll() is None and [path.suffix for path in paths.data_dir.glob("prompts/*")] == [".ask"]


def test_each_question_needs_its_answer(ask, chat):
    with ask("AskUserQuestion", questions=[WHICH, WHICH | {"question": "And?"}]):
        for words in (["allow"], ["pg"], ["pg", ""]):
            done = gatewatch("answer", chat.id, *words, "--yes")
            assert done.exit_code == 2 and "And? (pg | deny)" in done.stderr


@pytest.mark.parametrize(
    ("verdict", "decision", "result", "words"),
    [
        ("allow", "allow", "applied", "took your answer"),
        ("allow", "", "no effect", "terminal answered first"),
        ("deny", "", "no effect", "went ahead"),
        ("deny", "allow", "no effect", "Another PermissionRequest hook"),
    ],
)
def test_the_result_waits_for_the_transcript(ask, chat, host, paths, verdict, decision, result, words):
    with ask() as hook:
        session(host)
        assert host.execute(host.plan(Answer(chat.id, verdict)).ticket).result == "pending"
        assert decision_of(hook)["behavior"] == verdict
    session(host)
    assert host.ask(AuditTrail())[0].result == "pending"
    finish(chat, decision)
    session(host)
    row = host.ask(AuditTrail())[0]
    assert row.result == result and words in row.detail and not list(paths.data_dir.glob("prompts/*"))


def test_of_two_operators_one_is_heard(ask, chat, host):
    with ask() as hook, ThreadPoolExecutor() as pool:
        session(host)
        tickets = [host.plan(Answer(chat.id, verdict)).ticket for verdict in ("allow", "deny")]
        results = [outcome.result for outcome in pool.map(host.execute, tickets)]
        assert sorted(results) == ["no effect", "pending"]
        assert decision_of(hook)["behavior"] == ("allow", "deny")[results.index("pending")]


def test_an_answer_that_is_not_taken_is_withdrawn(ask, chat, host, paths, monkeypatch):
    monkeypatch.setattr(delivery, "_TAKEN_WITHIN", 0)
    with ask():
        session(host)
        psutil.Process(askings(paths.data_dir, chat.id)[0].pid).suspend()
        assert "withdrawn" in host.execute(host.plan(Answer(chat.id, "allow")).ticket).message
        assert [path.suffix for path in paths.data_dir.glob("prompts/*")] == [".ask"]


@pytest.mark.parametrize("reply", [b"{", msgspec.json.encode(Reply("of another input", "allow", []))])
def test_a_reply_to_something_else_draws_silence(ask, paths, reply):
    with ask() as hook:
        write_atomically(paths.data_dir / f"prompts/{hook.id}.reply", reply)
        assert decision_of(hook) is None


@pytest.mark.slow(but_one_in=3)
@pytest.mark.parametrize("cause", ["result", "busy", "next reply", "killed", "uninstalled", "cleared"])
def test_the_hook_ends_by_itself(ask, chat, client, paths, cause):
    with ask() as hook:
        chat.now = time.time()
        {
            "result": chat.result,
            "busy": lambda: chat.register(client.pid, "busy"),
            "next reply": chat.call,
            "killed": lambda: kill_tree(client.pid),
            "uninstalled": lambda: gatewatch("uninstall", "--answers", "--yes"),
            "cleared": lambda: chat.register(client.pid, "waiting", sessionId="another"),
        }[cause]()
        assert decision_of(hook) is None
    assert not list(paths.data_dir.glob("prompts/*"))


@pytest.mark.parametrize(
    "options",
    [{"data": ""}, {"data": "[1]"}, {"env": {"CLAUDE_CODE_ENTRYPOINT": "sdk-cli"}}, {"env": {"CLAUDE_PID": ""}},
     {"agent_id": "in-the-background"}],
)  # fmt: skip
def test_where_it_cannot_serve_it_is_silent(paths, chat, client, options):
    with started_hook(paths, chat.call().register(client.pid, "waiting"), client.pid, **options) as hook:
        assert decision_of(hook) is None


def test_the_same_command_asked_again_is_another_question(paths, chat, client, host):
    first, second = chat.tool_use(), chat.tool_use()
    chat.reply(first, second).register(client.pid, "waiting")
    with waiting_hook(paths, chat, client.pid) as old:
        chat.now = time.time() - 1  # The client writes a result down after the next hook has begun.
        late = chat.line("user", message={"content": [{"type": "tool_result", "tool_use_id": first["id"]}]})
        with waiting_hook(paths, chat, client.pid) as new:
            chat.raw(late)
            assert decision_of(old) is None
            assert [question.id for question in session(host).questions] == [new.id]


def test_its_file_is_private_holds_no_secret_and_does_not_outlast_it(ask, chat, paths, host):
    with ask("mcp__db__open", password="hunter2hunter2", url="https://me:s3cr3tpass@db/x", note="plain") as hook:
        (file,) = paths.data_dir.glob("prompts/*")
        assert [stat.S_IMODE(path.stat().st_mode) for path in (file, file.parent)] == [0o600, 0o700]
        assert b"hunter2" not in file.read_bytes() and b"s3cr3t" not in file.read_bytes()
        assert session(host).questions[0].input["note"] == "plain"
        kill_tree(hook.pid)
    assert wait_for(lambda: not session(host).can("answer") and not file.exists())


def test_no_allow_beside_another_hook_even_if_it_comes_late(ask, chat, host):
    with ask() as hook:
        add_rival(chat, matcher="Edit")
        assert session(host).questions[0].why_not_allow == ""
        ticket = host.plan(Answer(chat.id, "allow")).ticket
        add_rival(chat)
        with pytest.raises(GatewatchError, match=r"could overrule another PermissionRequest hook \(veto\.sh"):
            host.execute(ticket)
        assert gatewatch("answer", chat.id, "deny", "--yes").exit_code == 0
        assert decision_of(hook)["behavior"] == "deny"


def test_no_answer_to_a_question_beside_a_hook_that_has_since_left_the_settings(ask, chat):
    add_rival(chat)
    with ask("AskUserQuestion", questions=[WHICH]):
        os.unlink(f"{chat.project}/.claude/settings.json")
        assert "veto.sh" in gatewatch("answer", chat.id, "pg", "--yes").stderr


def test_no_allow_where_a_hook_may_be_unseen(ask, chat):
    with ask():
        with open(f"{chat.project}/.claude/settings.local.json", "w") as file:
            file.write("{")
        done = gatewatch("answer", chat.id, "allow", "--yes")
        assert done.exit_code == 1 and "cannot see" in done.stderr


@pytest.mark.parametrize(("secret", "status"), [("hunter2hunter2", 0), ("hunter2$(rm -r src)", 1)])
def test_no_allow_where_a_mask_may_hide_a_command(ask, chat, secret, status):
    with ask(command=f'DB_PASSWORD="{secret}" make; ls'):
        done = gatewatch("answer", chat.id, "allow", "--yes")
    assert done.exit_code == status and "hunter2" not in done.output
    assert ("shell syntax" if status else "looks like a secret") in done.output


def test_a_masked_option_is_sent_whole_unless_it_looks_like_another(ask, chat):
    labels = [f"https://me:{name}@{host}" for name, host in (("s3cr3t1", "a"), ("s3cr3t2", "b"), ("s3cr3t3", "b"))]
    with ask("AskUserQuestion", questions=[WHICH | {"options": [{"label": label} for label in labels]}]) as hook:
        assert "alike" in gatewatch("answer", chat.id, "https://me:[masked]@b", "--yes").stderr
        gatewatch("answer", chat.id, "https://me:[masked]@a", "--yes")
        assert decision_of(hook)["updatedInput"]["answers"] == {"Which?": labels[0]}


def test_a_gate_with_no_log_may_have_raised_it(ask, chat, host):
    with open(f"{chat.project}/.claude/settings.json", "w") as file:
        json.dump({"hooks": hooks("PreToolUse", "careful.sh")}, file)
    with ask() as hook:
        found = session(host)
    assert found.questions[0].notes == ["A gate may have raised this prompt: no log has the verdict of careful.sh."]
    assert found.findings[0].command == f"gatewatch answer {found.short_id} --question {hook.id}"


def test_neither_an_agent_nor_a_policy_answers(ask, chat, host, paths, db):
    with ask() as hook:
        env = os.environ | {"CLAUDE_CODE_SESSION_ID": chat.id}
        assert "inside agent session" in run_gatewatch("answer", chat.id, "allow", "--yes", env=env).stderr
        assert [(row.action, row.result) for row in host.ask(AuditTrail(limit=1))] == [("answer", "refused")]
        snapshot = host.ask(Look(False))
        with pytest.raises(GatewatchError, match="no policy"):
            plan_answer(
                Context(paths, Config(), db, snapshot, actor="policy x"), session(host), Answer(chat.id, "deny")
            )
        assert hook.poll() is None


def test_without_the_hook_the_offer_and_the_advice_lead_to_it(chat, client, host):
    chat.call().register(client.pid, "waiting")
    assert "older than the hook" in session(host).offers["answer"] and not session(host).questions[0].needs_install
    gatewatch("uninstall", "--answers", "--yes")
    assert wait_for(lambda: session(host).questions[0].needs_install)
    assert "install --answers" in session(host).offers["answer"]
    assert "install --answers" in session(host).findings[0].action
