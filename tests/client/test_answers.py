"""Prompts of the real client, answered from outside."""

import json
import os
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psutil
import pytest

from gatewatch.collectors.own_hooks import is_answer_process
from gatewatch.config import Config
from gatewatch.control.requests import Answer
from gatewatch.hosts.local import open_host
from gatewatch.hosts.queries import AuditTrail, Look, Refusals
from gatewatch.model.history import Filter
from tests.support.rig import bash, call, hooks, say, wait_for

pytestmark = pytest.mark.client
ASK = json.dumps({"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "ask"}})


class Desk:
    """The operator's side of one interactive session."""

    def __init__(self, rig, paths, host):
        self.rig, self.paths, self.host = rig, paths, host
        settings = {"permissions": {"defaultMode": "default", "disableAutoMode": "disable"}}
        settings["hooks"] = hooks("PreToolUse", ".claude/hooks/careful.sh")
        self.shop = rig.project("shop", settings, {"careful.sh": f"! grep -q gated || echo '{ASK}'"})
        self.look()

    def start(self, *steps, flags=()):
        self.rig.start_interactive(self.shop, "a", [*steps, say("Done.")], *flags)

    def look(self):
        return next(iter(self.host.ask(Look(False)).sessions), None)

    def open(self, *words):
        """Waits until exactly these prompts can be answered, and gives them in that order."""

        def found():
            self.session = self.look()
            asked = [each for each in self.session.questions if each.id] if self.session else []
            self.found = [each for word in words for each in asked if word in each.words]
            return len(self.found) == len(asked) == len(words)

        assert wait_for(found), self.screen().strip()
        return self.found

    def plan(self, question, verdict, *words):
        return self.host.plan(Answer(self.session.id, verdict, list(words), question.id)).ticket

    def answer(self, question, verdict, *words):
        self.host.execute(self.plan(question, verdict, *words))
        return self.result(question)

    def result(self, question):
        def row():
            self.look()
            return self.host.ask(AuditTrail(text=question.id))[0]

        assert wait_for(lambda: row().result != "pending"), row()
        return row().result, row().detail

    def screen(self):
        return self.rig.tmux("capture-pane", "-p", "-t", "a")

    def say_yes(self, until):
        """As the person at the terminal. A dialog that has just opened takes no key."""
        assert wait_for(lambda: "Do you want to" in self.screen())
        time.sleep(1)
        assert wait_for(lambda: self.rig.tmux("send-keys", "-t", "a", "Enter") or wait_for(until, 8)), self.screen()

    def hooks(self):
        children = psutil.Process(self.session.process.pid).children(recursive=True)
        return [each for each in children if not is_gone(each) and is_answer_process(" ".join(each.cmdline()))]

    def heard(self, text):
        return wait_for(lambda: any(text in json.dumps(each["messages"]) for each in self.rig.api.requests))

    def left_nothing(self):
        return wait_for(lambda: self.look() and not list(self.paths.data_dir.glob("prompts/*")))


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def together(*steps):
    return {"blocks": [block for step in steps for block in step["blocks"]], "delay": 0.0}


@pytest.fixture
def desk(rig, paths, monkeypatch):
    with closing(open_host(paths, Config())) as host:
        desk = Desk(rig, paths, host)
        monkeypatch.chdir(desk.shop)  # So that the shim lists its gate.
        assert rig.gatewatch("install", "--answers", "--yes").returncode == 0
        yield desk


def test_commands_questions_and_parallel_prompts(desk, rig):
    for name in "ab":
        (rig.root / name).write_text(f"payload-{name}")
    options = [{"label": label, "description": "One"} for label in ("pg", "my")]
    questions = [
        {"question": text, "header": "Db", "multiSelect": several, "options": options}
        for text, several in (("Which db?", False), ("Which tests?", True))
    ]
    twice = bash("echo x >> gated")
    reads = together(call("Read", file_path="../a"), call("Read", file_path=str(rig.root / "b")))
    desk.start(together(twice, twice), reads, call("AskUserQuestion", questions=questions))

    (first,) = desk.open("gated")
    assert "The gate careful.sh raised this prompt" in first.notes[0] and not desk.session.hook_processes
    refused = rig.gatewatch("kill", desk.session.id, "--hook", "--pid", str(desk.hooks()[-1].pid), "--yes")
    assert "own answer hook" in refused.stderr
    assert desk.answer(first, "allow")[0] == "applied"
    (second,) = desk.open("gated")
    assert rig.gatewatch("answer", desk.session.id, "allow", "--question", first.id, "--yes").returncode == 1
    assert desk.answer(second, "deny", "Once is enough")[0] == "applied"
    assert desk.heard("Once is enough") and (desk.shop / "gated").read_text() == "x\n"

    a, b = desk.open(f"{rig.root}/a", f"{rig.root}/b")
    guess = rig.gatewatch("answer", desk.session.id, "allow", "--yes")
    assert guess.returncode == 1 and a.id in guess.stderr and b.id in guess.stderr
    assert (desk.answer(b, "allow")[0], desk.answer(a, "deny")[0]) == ("applied", "applied")

    desk.open("Which db?")
    assert rig.gatewatch("answer", desk.session.id, "Neither, thanks", "pg, my", "--yes").returncode == 0
    assert desk.heard(r"\"Which db?\"=\"Neither, thanks\", \"Which tests?\"=\"pg, my\"") and desk.heard("payload-b")
    assert json.dumps(rig.api.requests).count("payload-a") == 0 and desk.left_nothing()
    assert [each.kind for each in desk.host.ask(Refusals(Filter(), 10))] == ["user", "user"]
    assert [gate.label for gate in desk.look().gates if gate.blocks or gate.crashes] == []


def test_the_person_and_the_operator_at_once(desk, rig):
    long = bash("touch began; while [ ! -e go ]; do sleep 0.1; done")
    desk.start(long, bash("touch one"), bash("touch two"), bash("touch unseen"))

    # The hook outlives a Yes, but not for as long as the command.
    (question,) = desk.open("began")
    ticket, waiting = desk.plan(question, "deny"), desk.hooks()
    desk.say_yes((desk.shop / "began").exists)
    assert wait_for(lambda: all(map(is_gone, waiting))) and desk.look().questions == []
    assert desk.host.execute(ticket).result == "no effect"
    (desk.shop / "go").touch()

    # The hook has the operator's deny in hand when the person says Yes.
    (question,) = desk.open("one")
    ticket, held = desk.plan(question, "deny"), desk.hooks()[-2]
    held.suspend()
    desk.host.execute(ticket)
    desk.say_yes((desk.shop / "one").exists)
    held.resume()
    result, detail = desk.result(question)
    assert result == "no effect" and "terminal answered first" in detail

    # A true race. Whoever wins, the result says so, and the next prompt is untouched.
    (question,) = desk.open("two")
    ticket = desk.plan(question, "allow")
    assert wait_for(lambda: "touch two" in desk.screen())
    time.sleep(1)
    with ThreadPoolExecutor() as pool:
        sending = pool.submit(desk.host.execute, ticket)
        rig.tmux("send-keys", "-t", "a", "Escape")
        sending.result()
    assert (desk.result(question)[0] == "applied") == (
        '"decision":"allow"' in rig.transcripts(desk.shop)[0].read_text()
    )
    assert not (desk.shop / "unseen").exists()


def test_a_plan_a_foreground_subagent_and_a_killed_client(desk, rig):
    rig.env["CLAUDE_CODE_DISABLE_BACKGROUND_TASKS"] = "1"
    rig.api.plays["helper"] = [bash("touch theirs"), say("Done.")]
    helper = call("Agent", description="Help", prompt="[play:helper]", subagent_type="general-purpose")
    leave = call("ExitPlanMode")
    desk.start(bash("touch first"), leave, leave, helper, bash("touch never"), flags=("--permission-mode", "plan"))
    (question,) = desk.open("first")
    plan = rig.config / "plans" / re.search(r"/plans/([\w-]+\.md)", json.dumps(rig.api.requests))[1]
    plan.parent.mkdir(exist_ok=True)
    plan.write_text("# Move the till\n")
    desk.answer(question, "deny")

    assert desk.answer(desk.open("Move the till")[0], "deny", "Shorter")[0] == "applied" and desk.heard("Shorter")
    assert desk.answer(desk.open("Move the till")[0], "allow")[0] == "applied"

    (question,) = desk.open("theirs")
    assert "subagent" in question.notes[0]
    outcome = desk.host.execute(desk.plan(question, "allow"))
    assert wait_for((desk.shop / "theirs").exists) and outcome.result != "no effect"

    (question,) = desk.open("never")
    ticket, waiting = desk.plan(question, "deny"), desk.hooks()
    os.kill(desk.session.process.pid, signal.SIGKILL)
    assert wait_for(lambda: all(map(is_gone, waiting))) and desk.left_nothing()
    assert desk.host.execute(ticket).result == "no effect" and desk.look().questions == []


def test_headless_runs_and_background_subagents_are_not_held_up(desk, rig):
    rig.api.plays["helper"] = [bash("touch theirs"), say("Done.")]
    desk.start(call("Agent", description="Help", prompt="[play:helper]", run_in_background=True))
    assert wait_for(lambda: "Do you want to proceed" in desk.screen())
    assert wait_for(lambda: [each.words for each in desk.look().questions] == ["Run touch theirs?"])
    assert "background subagent" in desk.look().offers["answer"]
    assert rig.start(desk.shop, "b", [bash("touch third"), say("Done.")]).wait(60) == 0
    assert not (desk.shop / "third").exists() and desk.left_nothing()
