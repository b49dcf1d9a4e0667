"""Watching and acting through a stand-in for the Codex daemon, from the far end of a host's wire."""

import json
import time
from contextlib import closing

import pytest

from gatewatch.agents.codex.daemon import notes
from gatewatch.agents.registry import drivers
from gatewatch.collectors.codex.daemon import link, prompts, watch
from gatewatch.config import Config
from gatewatch.control.requests import Answer, Interrupt, Kill, Note, Resume
from gatewatch.errors import GatewatchError
from gatewatch.hosts.local import LocalHost, open_host
from gatewatch.hosts.queries import Look
from gatewatch.runtime import open_engine
from gatewatch.store import audit, database
from tests.support.codex_daemon import FakeDaemon
from tests.support.rig import hooks, wait_for
from tests.support.systems import names_python_codex
from tests.support.wire import Wire

pytestmark = names_python_codex
READING = {"initialize", "initialized", "thread/read", "thread/loaded/list", "thread/resume", "thread/unsubscribe"}
TOKEN = "ghp_" + "a1B2" * 9


@pytest.fixture
def host(paths, codex_daemon):
    with closing(Wire(open_host(paths, Config()))) as wire:
        yield wire


def seen(host, thread, condition=lambda session: session.process.served):
    found = []
    assert wait_for(lambda: found.append(host.ask(Look(False)).session(thread)) or condition(found[-1]), 10), found[-1]
    return found[-1]


def asked(host, thread, count=1):
    return seen(host, thread, lambda session: len(session.questions) == count and session.questions[0].tool).questions


def act(host, request):
    return host.execute(host.plan(request).ticket)


def trail(paths):
    with closing(database.connect(paths.database)) as db:
        return [(row.action, row.result) for row in audit.entries(db)]


def test_watching_only_reads_and_subscribes_only_during_a_turn(codex_daemon, host):
    busy, idle = codex_daemon.thread(), codex_daemon.thread(working=False)
    requests = [codex_daemon.ask(busy, command="ls"), codex_daemon.ask(busy, "item/tool/call")]
    assert [each.words for each in asked(host, busy)] == ["Run ls?"]
    assert (seen(host, busy).state, seen(host, idle).state, seen(host, idle).takes_words) == ("waiting", "idle", True)
    for request in requests:
        codex_daemon.decide(request, "accept")
    seen(host, busy, lambda session: session.state == "working")
    codex_daemon.end_turn(busy)
    assert wait_for(lambda: not codex_daemon.subscribers[busy])
    assert {each.get("method") for each in codex_daemon.received} <= READING
    assert codex_daemon.calls("thread/resume") == [{"threadId": busy, "excludeTurns": True}]


def test_the_daemon_of_a_folder_that_is_not_watched_is_left_alone(paths, scratch):
    with closing(FakeDaemon(scratch / "other")) as other:
        other.thread()
        (codex,) = (each for each in drivers(paths, Config()) if each.agent.name == "codex")
        assert [(each.alive, each.process.served) for each in codex.collector(other.home).presences()] == [
            (True, False)
        ]
        assert other.received == []


@pytest.mark.parametrize(
    ("method", "answer", "cause"),
    [
        ("initialize", None, "does not answer"),
        ("initialize", {"result": {"codexHome": "/elsewhere"}}, "serves another folder"),
        ("initialize", "not JSON", "unknown shape"),
        ("thread/read", {"result": {"thread": {"status": {"type": "dreaming"}}}}, "unknown shape"),
        ("thread/read", {"result": {"thread": {"status": {"type": "notLoaded"}}}}, "has not loaded it"),
        ("thread/resume", {"error": {"message": "no such\x1b[2J method"}}, "refused thread/resume: no such"),
        ("", None, "has no socket"),
    ],
)
def test_a_surprise_is_told_and_the_rollout_is_believed(codex_daemon, host, monkeypatch, method, answer, cause):
    monkeypatch.setattr(watch, "FIRST_LOOK", 0.05)
    thread, codex_daemon.answers[method] = codex_daemon.thread(), answer
    codex_daemon.ask(thread, command="ls")
    if not method:
        codex_daemon.socket.unlink()
    session = seen(host, thread, lambda session: cause in session.process.unserved)
    assert (session.state, session.questions, codex_daemon.replies) == ("working", [], [])
    assert all(cause in session.offers[action] for action in ("interrupt", "note", "answer"))
    (notice,) = host.ask(Look(False)).notices
    assert cause in notice.text and "\x1b" not in notice.text


def test_a_prompt_is_withdrawn_while_the_daemon_is_frozen_and_comes_back(codex_daemon, host, monkeypatch):
    thread, idle = codex_daemon.thread(), codex_daemon.thread(working=False)
    codex_daemon.ask(thread, command="ls")
    before = asked(host, thread)
    monkeypatch.setattr(link, "PATIENCE", 0.2)
    codex_daemon.answers = dict.fromkeys(READING)
    assert seen(host, thread, lambda session: session.process.unserved).questions == []
    outcome = act(host, Resume(idle))
    assert (outcome.result, "does not answer" in outcome.message, "codex resume" in outcome.message) == ("shown", 1, 1)
    codex_daemon.answers = {}
    assert asked(host, thread) == before


def test_each_action_reaches_one_thread_and_is_audited(codex_daemon, host, paths):
    one, other = codex_daemon.thread(), codex_daemon.thread()
    turn = seen(host, one).turn.number
    act(host, Note(one, "Use make"))
    assert seen(host, one).turn.number == turn
    act(host, Interrupt(one))
    assert "idle" in seen(host, one).offers["interrupt"]
    act(host, Note(one, "Go on"))
    with pytest.raises(GatewatchError, match="no signal"):
        host.plan(Kill(one))
    assert trail(paths) == [("resume", "applied"), ("interrupt", "applied"), ("note", "applied")]
    assert codex_daemon.calls("turn/start") == [{"threadId": one, "input": [{"type": "text", "text": "Go on"}]}]
    assert other not in json.dumps([each for each in codex_daemon.received if each["method"] not in READING])


@pytest.mark.parametrize("request_for", [Interrupt, lambda thread: Note(thread, "Stop"), Resume])
def test_a_plan_does_not_reach_a_turn_that_began_after_it(codex_daemon, host, request_for):
    thread = codex_daemon.thread(working=request_for is not Resume)
    seen(host, thread)
    plan = host.plan(request_for(thread))
    codex_daemon.begin_turn(thread, "Other work")
    with pytest.raises(GatewatchError, match="meanwhile"):
        host.execute(plan.ticket)
    assert not any(each["method"].startswith("turn/") for each in codex_daemon.received)


def test_a_request_that_the_daemon_refuses_has_failed_and_one_that_it_ignores_is_pending(
    codex_daemon, host, paths, monkeypatch
):
    seen(host, thread := codex_daemon.thread())
    codex_daemon.answers["turn/interrupt"] = {"error": {"message": "not now"}}
    with pytest.raises(GatewatchError, match="not now"):
        act(host, Interrupt(thread))
    codex_daemon.answers["turn/interrupt"] = None
    monkeypatch.setattr(link, "PATIENCE", 0.4)
    assert "may yet take effect" in act(host, Interrupt(thread)).message
    assert trail(paths) == [("interrupt", "pending"), ("interrupt", "failed")]


@pytest.mark.parametrize("result", ["applied", "no effect"])
def test_a_note_that_is_held_back_is_settled_later(codex_daemon, host, paths, monkeypatch, result):
    monkeypatch.setattr(notes, "HEARD_WITHIN", 0)
    codex_daemon.hears_notes = False
    seen(host, thread := codex_daemon.thread())
    act(host, Note(thread, "Use make"))
    seen(host, thread)
    assert trail(paths) == [("note", "pending")]
    if result == "applied":
        text = codex_daemon.calls("turn/steer")[0]["input"][0]["text"]
        codex_daemon.write(thread, "event_msg", type="user_message", message=text)
    codex_daemon.end_turn(thread)
    seen(host, thread)
    assert trail(paths) == [("note", result)]


def test_an_answer_is_bound_to_the_request_that_was_shown(codex_daemon, host):
    thread = codex_daemon.thread()
    first = codex_daemon.ask(thread, command="ls")
    plan = host.plan(Answer(thread, "allow", question=asked(host, thread)[0].id))
    codex_daemon.open[first]["params"]["command"] = "rm -r ."  # As after a restart, which uses the ids again.
    assert (host.execute(plan.ticket).result, codex_daemon.replies) == ("no effect", [])


def test_one_of_two_prompts_is_denied_with_words_and_the_other_allowed(codex_daemon, host):
    thread = codex_daemon.thread()
    first, second = (codex_daemon.ask(thread, command="ls") for _ in range(2))
    questions = asked(host, thread, 2)
    with pytest.raises(GatewatchError, match="name one"):
        host.plan(Answer(thread, "allow"))
    with pytest.raises(GatewatchError, match="waits for an answer"):
        host.plan(Note(thread, "Hello"))
    assert act(host, Answer(thread, "deny", ["Not here"], questions[1].id)).result == "applied"
    assert act(host, Answer(thread, "allow", [], questions[0].id)).result == "applied"
    decisions = [(each["id"], each["result"]["decision"]) for each in codex_daemon.replies]
    assert decisions == [(second, "decline"), (first, "accept")]
    assert codex_daemon.calls("turn/steer")[0]["input"][0]["text"].endswith("Not here")


@pytest.mark.parametrize(("ours", "theirs"), [("allow", "decline"), ("deny", "accept")])
def test_an_answer_that_comes_second_has_no_effect(codex_daemon, host, ours, theirs):
    codex_daemon.ask(thread := codex_daemon.thread(), command="ls")
    asked(host, thread)
    codex_daemon.decides = theirs
    assert act(host, Answer(thread, ours)).result == "no effect"


@pytest.mark.parametrize(
    ("method", "fields"),
    [
        (prompts.COMMAND, {"command": "curl -H 'Authorization: Bearer abcdefgh12345678' --password=\"a1$(id)b2c3\""}),
        (prompts.COMMAND, {"command": "ls", "availableDecisions": ["acceptForSession", "cancel"]}),
        (prompts.COMMAND, {"command": "ls", "kind": "humanCommand"}),
        (prompts.COMMAND, {"command": None}),
        (prompts.PATCH, {}),
    ],
)
def test_what_cannot_be_shown_whole_or_allowed_once_can_only_be_denied(codex_daemon, host, method, fields):
    codex_daemon.ask(thread := codex_daemon.thread(), method, **fields)
    assert asked(host, thread)[0].choices == ["deny"]
    with pytest.raises(GatewatchError, match="Deny it here"):
        host.plan(Answer(thread, "allow"))
    assert act(host, Answer(thread, "deny")).result == "applied"


def test_unknown_fields_are_shown_and_secrets_are_not(codex_daemon, host):
    codex_daemon.ask(thread := codex_daemon.thread(), command=f"push {TOKEN}", alsoGrants={"network": True})
    (question,) = asked(host, thread)
    assert (question.input["alsoGrants"], TOKEN in repr(question)) == ({"network": True}, False)


@pytest.mark.parametrize(
    ("method", "fields"),
    [
        (prompts.ELICITATION, {"message": "Sign in?"}),
        (prompts.PERMISSIONS, {"reason": "Sign in?"}),
        (prompts.QUESTION, {"questions": [{"id": "key", "question": "Sign in?", "isSecret": True}]}),
    ],
)
def test_other_prompts_are_shown_and_left_to_the_terminal(codex_daemon, host, method, fields):
    codex_daemon.ask(thread := codex_daemon.thread(), method, **fields)
    assert asked(host, thread)[0].words.endswith("Sign in?")
    with pytest.raises(GatewatchError, match="own terminal"):
        host.plan(Answer(thread, "deny"))


def refuse(daemon, thread, call, reason, *numbers):
    """The hooks with these numbers refuse a call. With none, no gatewatch hears of it."""
    daemon.write(thread, "response_item", type="function_call", name="shell", call_id=call, arguments='{"cmd":"ls"}')
    source = f"{daemon.home}/hooks.json"
    for number in numbers:
        run = {
            "id": f"pre-tool-use:{number}:{source}:exec-{call}", "eventName": "preToolUse", "status": "blocked",
            "displayOrder": number, "sourcePath": source,
            "entries": [{"kind": "feedback", "text": f"No from {'AB'[number]}."}],
        }  # fmt: skip
        for _ in ("one gatewatch", "another"):
            daemon.notify(thread, "hook/completed", run=run)
    output = f"Command blocked by PreToolUse hook: {reason}"
    daemon.write(thread, "response_item", type="function_call_output", call_id=call, output=output)


def blocks(session):
    return {gate.label: (gate.attribution, gate.blocks, gate.streak) for gate in session.gates if gate.blocks}


def test_hooks_are_named_and_a_refusal_that_nobody_heard_takes_no_name(codex_daemon, paths):
    (codex_daemon.home / "hooks.json").write_text(json.dumps({"hooks": hooks("PreToolUse", "/a.sh", "/b.sh")}))
    thread, ahead = codex_daemon.thread(), [0]
    engine = open_engine(paths, Config(), clock=lambda: time.time() + ahead[0])
    with closing(LocalHost(paths, Config(), engine=engine)) as host:
        seen(host, thread)
        refuse(codex_daemon, thread, "one", "No from A", 0, 1)
        seen(host, thread, lambda session: "a.sh" in blocks(session))
        refuse(codex_daemon, thread, "two", "Something else")
        ahead[0] = 5  # A block that no rollout has then counts on its own.
        found = blocks(seen(host, thread, lambda session: len(blocks(session)) == 3))
        assert found == {"a.sh": ("logged", 1, 1), "b.sh": ("logged", 1, 1), '"Something else"': ("unknown", 1, 1)}
        codex_daemon.write(thread, "response_item", type="function_call", name="shell", call_id="ok", arguments="{}")
        ran = "Process exited with code 0\n"
        codex_daemon.write(thread, "response_item", type="function_call_output", call_id="ok", output=ran)
        session = seen(host, thread)
        assert [(gate.streak, gate.passes) for gate in session.gates] == [(0, None)] * 3
