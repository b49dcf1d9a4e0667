"""Watching and acting on real Codex TUIs, through their shared daemon."""

import json
import signal
import subprocess

import psutil
import pytest

from gatewatch.collectors.codex.daemon.link import SOCKET
from gatewatch.config import Config
from gatewatch.runtime import open_engine
from tests.support.codex_rig import CODE_MODE, function, reply, say, script, shell
from tests.support.rig import hooks, wait_for
from tests.support.scratch import GATEWATCH

pytestmark = pytest.mark.client


def named(codex, project, condition=lambda session: True):
    seen = []

    def found():
        seen[:] = [each for each in codex.sessions() if each["project"] == str(project)]
        return seen and condition(seen[0])

    assert wait_for(found, 40), seen
    return seen[0]


def asking(codex, project, words):
    session = named(codex, project, lambda each: each["question"] and words in each["question"]["words"])
    return session["id"], session["question"]


def acts(codex, *arguments):
    done = codex.gatewatch(*arguments, "--yes")
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def trail(codex):
    return [(row["action"], row["result"]) for row in json.loads(codex.gatewatch("audit", "--json").stdout)["audit"]]


def screen(codex, play):
    return codex.tmux("capture-pane", "-p", "-t", play)


def clients(codex):
    connections = psutil.Process(codex.daemon_pid()).net_connections("unix")
    return sum(each.laddr == str((codex.home / SOCKET).resolve()) for each in connections)


def start_watcher(codex):
    """It returns once the daemon has one more client."""
    before = clients(codex)
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    codex.started.append(process := subprocess.Popen([*GATEWATCH, "watch"], env=codex.env, **quiet))
    assert wait_for(lambda: clients(codex) > before)
    return process


def asks_first(codex, sandbox="danger-full-access"):
    config = codex.home / "config.toml"
    text = config.read_text().replace('"never"', '"on-request"').replace("danger-full-access", sandbox)
    config.write_text(text.replace("[features]", "[features]\ndefault_mode_request_user_input = true"))
    (codex.home / "rules").mkdir()
    (codex.home / "rules/test.rules").write_text('prefix_rule(pattern=["mkdir"], decision="prompt")\n')


def test_one_of_two_storms_is_told_interrupted_and_woken(codex):
    shop, blog = codex.project("shop"), codex.project("blog")
    codex.install_hooks(shop, hooks("Stop", codex.hook_script("review.sh", "echo 'No review' >&2; exit 2")))
    for project in (shop, blog):
        codex.start_interactive(project, project.name, [say("Done.", delay=0.4)])
    files = [(codex.home / name).read_bytes() for name in ("hooks.json", "config.toml")]
    before, other = named(codex, shop, lambda each: each["stuck"]), named(codex, blog)
    assert before["pid"] == other["pid"] == codex.daemon_pid()

    assert "got the note" in acts(codex, "note", before["id"], "Skip the review")
    assert wait_for(lambda: codex.api.was_told("Note from the operator: Skip the review"))
    told = named(codex, shop)
    assert (told["turn"]["started"], told["stuck"]) == (before["turn"]["started"], True)
    assert ["Skip the review" in each.read_text() for each in codex.rollouts()] == [True, False]

    acts(codex, "interrupt", before["id"])
    after, served = named(codex, shop, lambda each: each["state"] == "idle"), dict(codex.api.served)
    assert wait_for(lambda: codex.api.served["blog"] > served["blog"] + 1)
    assert (after["turn"]["ending"], codex.api.served["shop"]) == ("interrupted", served["shop"])

    assert "has started on the words" in acts(codex, "resume", before["id"], "Carry on now")
    assert wait_for(lambda: "Carry on now" in screen(codex, "shop"))
    assert named(codex, blog)["turn"]["started"] == other["turn"]["started"]
    assert trail(codex) == [("note", "applied"), ("interrupt", "applied"), ("resume", "applied")]
    assert files == [(codex.home / name).read_bytes() for name in ("hooks.json", "config.toml")]
    assert len(codex.api.user_agents) == 1


def test_watching_leaves_a_prompt_to_its_terminal_and_an_answer_reaches_only_the_one_shown(codex):
    shop, blog = codex.project("shop"), codex.project("blog")
    asks_first(codex)
    codex.start_interactive(shop, "shop", [*(shell(f"mkdir {name}", CODE_MODE) for name in "abc"), say("Done.")])
    codex.start_interactive(blog, "blog", [shell("mkdir z", CODE_MODE), say("Done.")])
    assert wait_for(lambda: all("Yes, proceed" in screen(codex, play) for play in ("shop", "blog")))
    rollouts, terminals = [each.read_bytes() for each in codex.rollouts()], clients(codex)

    session, first = asking(codex, shop, "Run mkdir a?")
    assert named(codex, shop)["state"] == "waiting"
    assert wait_for(lambda: clients(codex) == terminals)
    for ending in (signal.SIGTERM, signal.SIGKILL):
        watcher = start_watcher(codex)
        assert asking(codex, shop, "mkdir a")[1] == first
        watcher.send_signal(ending)
        watcher.wait(30)
        assert wait_for(lambda: clients(codex) == terminals)
    assert ("Yes, proceed" in screen(codex, "shop"), (shop / "a").exists()) == (True, False)
    assert rollouts == [each.read_bytes() for each in codex.rollouts()]
    codex.tmux("send-keys", "-t", "shop", "y")
    assert wait_for((shop / "a").exists)

    _, second = asking(codex, shop, "mkdir b")
    late = codex.gatewatch("answer", session, "allow", "--question", first["id"], "--yes")
    assert (late.returncode, "no longer open" in late.stderr) == (1, True)
    assert "was denied" in acts(codex, "answer", session, "deny", "Use the build folder", "--question", second["id"])
    _, third = asking(codex, shop, "mkdir c")
    assert "was not denied" in acts(codex, "answer", session, "allow", "--question", third["id"])
    assert named(codex, shop, lambda each: each["state"] == "idle")["turn"]["ending"] == "done"
    assert [(shop / name).exists() for name in "bc"] == [False, True]
    assert codex.api.was_told("Use the build folder")
    assert trail(codex) == [("answer", "applied")] * 2
    assert ("Yes, proceed" in screen(codex, "blog"), (blog / "z").exists()) == (True, False)


def test_a_patch_a_question_and_a_subagents_command(codex):
    shop = codex.project("shop")
    asks_first(codex, "read-only")
    patch = json.dumps("*** Begin Patch\n*** Add File: a.txt\n+hello\n*** End Patch")
    options = [{"label": name, "description": "A database"} for name in ("pg", "my")]
    question = {"id": "db", "header": "DB", "question": "Which db?", "options": options}
    codex.api.plays["child"] = [shell("mkdir deep", CODE_MODE), say("Done.")]
    steps = [
        shell("mkdir sandboxed", CODE_MODE),
        script(f"text(await tools.apply_patch({patch}))"),
        reply(function("request_user_input", questions=[question])),
        reply(function("spawn_agent", "collaboration", task_name="helper", message="[play:child]")),
        reply(function("wait_agent", "collaboration", timeout_ms=200_000)),
        say("Done."),
    ]
    codex.start_interactive(shop, "shop", steps)
    acts(codex, "answer", asking(codex, shop, "mkdir sandboxed")[0], "allow")
    session, asked = asking(codex, shop, "a.txt")
    assert ((shop / "sandboxed").exists(), named(codex, shop)["turn"]["failures"]) == (False, 1)
    assert asked["input"]["diff 1"] == "hello\n"
    acts(codex, "answer", session, "allow", "--question", asked["id"])
    _, asked = asking(codex, shop, "Which db?")
    assert ((shop / "a.txt").read_text(), asked["choices"]) == ("hello\n", ["pg", "my"])
    assert "took your answer" in acts(codex, "answer", session, "my", "--question", asked["id"])
    _, asked = asking(codex, shop, "mkdir deep")
    assert asked["notes"] == ["The subagent “helper” asks."]
    assert "was denied" in acts(codex, "answer", session, "deny", "--question", asked["id"])
    named(codex, shop, lambda each: each["state"] == "idle")


def test_the_hook_that_refused_is_named_once_however_many_watch(codex, paths):
    shop, go = codex.project("shop"), codex.root / "go"
    guard = codex.hook_script("guard.sh", 'case "$(cat)" in *DENY*) echo "The guard says no" >&2; exit 2;; esac')
    waits = codex.hook_script("waits.sh", f"while [ ! -e {go} ]; do sleep 0.1; done")
    codex.install_hooks(shop, hooks("PreToolUse", waits, guard))
    tries = [shell(f"echo DENY {number}", CODE_MODE) for number in range(3)]
    codex.start_interactive(shop, "shop", [shell("true", CODE_MODE), *tries, say("Done.")])
    start_watcher(codex)
    engine = open_engine(paths, Config())
    assert wait_for(lambda: any(each.process.served for each in engine.refresh().sessions))
    go.touch()
    session = named(codex, shop, lambda each: each["state"] == "idle")
    engine.close()
    blocking = [(each["label"], each["attribution"], each["blocks"], each["passes"]) for each in session["gates"]]
    assert [each for each in blocking if each[2]] == [("guard.sh", "logged", 3, None)]
    assert len(json.loads(codex.gatewatch("refusals", "--json").stdout)["refusals"]) == 3


def test_a_frozen_daemon_is_reported_and_its_sessions_are_read_from_rollouts(codex):
    shop = codex.project("shop")
    codex.start_interactive(shop, "shop", [say("Late.", delay=200)])
    session = named(codex, shop, lambda each: each["state"] == "working")["id"]
    psutil.Process(codex.daemon_pid()).suspend()
    assert named(codex, shop)["state"] == "working"
    assert "the Codex daemon does not answer" in codex.gatewatch("doctor").stdout
    refused = codex.gatewatch("interrupt", session, "--yes")
    assert (refused.returncode, "does not answer" in refused.stderr) == (1, True)
    psutil.Process(codex.daemon_pid()).resume()
    acts(codex, "interrupt", session)
