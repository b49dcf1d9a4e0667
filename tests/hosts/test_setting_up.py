"""Expect, rename, dismiss, and supervisors and recipes that are written into the config."""

import json
import subprocess
import time
import tomllib
from contextlib import closing

import pytest

from gatewatch.config.load import load_config
from gatewatch.control.requests import Expect, Rename
from gatewatch.errors import GatewatchError
from gatewatch.hosts.local import open_host
from gatewatch.hosts.queries import Look
from tests.support.overnight import configure
from tests.support.scratch import run_gatewatch
from tests.support.transcript import Transcript
from tests.support.wire import Wire

STOP = 'sh "$CLAUDE_PROJECT_DIR"/.claude/hooks/stop.sh'
SECRET = "ghp_" + "a1B2" * 9


def settings(folder, **events):
    folder.mkdir(parents=True, exist_ok=True)
    table = {
        event: [{"hooks": [{"type": "command", "command": command} for command in commands]}]
        for event, commands in events.items()
    }
    (folder / "settings.json").write_text(json.dumps({"hooks": table}))


@pytest.fixture
def storm(claude, clients, scratch):
    def make(hook=STOP, project="shop", live=True):
        chat = Transcript(claude, str(scratch / project), start=time.time() - 300).prompt().blocked_stops(4, hook, True)
        return chat.register(clients().pid) if live else chat

    return make


def run(*arguments, status=0):
    done = run_gatewatch(*arguments)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def sessions(*flags):
    return {each["id"]: each for each in json.loads(run("status", "--json", *flags))["sessions"]}


def renamed(label):
    found = sessions().items()
    return [
        (key, gate["event"], gate["hook"]) for key, each in found for gate in each["gates"] if gate["label"] == label
    ]


def blocks(paths, name="gate"):
    return tomllib.loads(paths.config_file.read_text())[name]


def test_a_project_hook_is_expected_in_its_worktrees_and_nowhere_else(paths, scratch, storm):
    for project in ("shop", "blog"):
        settings(scratch / project / ".claude", Stop=[STOP], PreToolUse=[STOP])
    git = (
        "git init -q && git add . && git -c user.name=a -c user.email=a@b.c commit -qm a && git worktree add -q ../fix"
    )
    subprocess.run(git, shell=True, cwd=scratch / "shop", check=True)
    shop, blog = storm(), storm(project="blog")
    assert "expected = true" in run("expect", shop.id, "--yes")
    fix, now = storm(project="fix"), sessions()
    expected = [(key, gate["event"]) for key, each in now.items() for gate in each["gates"] if gate["expected"]]
    assert sorted(expected) == sorted([(shop.id, "Stop"), (fix.id, "Stop")])
    assert now[blog.id]["findings"] and not now[shop.id]["findings"]
    run("expect", fix.id, "--undo", "--yes")
    assert [block["expected"] for block in blocks(paths)] == [False] and sessions()[shop.id]["findings"]


def test_two_plugins_with_one_script_stay_apart_through_an_update(paths, claude, storm):
    def install(version):
        roots = {name: claude / "plugins/cache/market" / name / version for name in ("tidy", "lint")}
        for root in roots.values():
            settings(root / "hooks", Stop=["python3 ${CLAUDE_PLUGIN_ROOT}/hooks/stop.py"])
            (root / "hooks/settings.json").rename(root / "hooks/hooks.json")
        listed = {f"{name}@market": [{"scope": "user", "installPath": str(root)}] for name, root in roots.items()}
        (claude / "plugins/installed_plugins.json").write_text(json.dumps({"version": 2, "plugins": listed}))
        (claude / "settings.json").write_text(json.dumps({"enabledPlugins": dict.fromkeys(listed, True)}))
        return storm(f"python3 {roots['tidy']}/hooks/stop.py")

    first = install("1.0.0")
    run("rename", first.id, "Tidy", "--yes")
    assert len(renamed("Tidy")) == 1 and "1.0.0" not in paths.config_file.read_text()
    second = install("2.0.0")
    assert [gate["blocks"] for gate in sessions()[second.id]["gates"] if gate["label"] == "Tidy"] == [4]


def test_a_command_that_another_starts_with_is_matched_whole(claude, storm):
    settings(claude, Stop=["~/check.sh", "~/check.sh --strict"])
    chat = storm("~/check.sh")
    run("rename", chat.id, "Plain", "--yes")
    assert renamed("Plain") == [(chat.id, "Stop", "~/check.sh")]


def test_its_own_block_is_changed_and_a_shared_one_is_overruled(paths, claude, storm):
    settings(claude, Stop=["~/review.sh", "~/lint.sh"])
    chat = storm("~/review.sh")
    configure(paths, '[[gate]]\nmatch = "review"  # mine\ntoken = ".skip"\n')
    run("rename", chat.id, "Reviewer", "--yes")
    assert paths.config_file.read_text() == '[[gate]]\nmatch = "review"  # mine\ntoken = ".skip"\nlabel = "Reviewer"\n'
    assert "already" in run("rename", chat.id, "Reviewer", "--yes", status=1)
    run("rename", chat.id, "--undo", "--yes")
    assert blocks(paths) == [{"match": "review", "token": ".skip"}]
    configure(paths, '[[gate]]\nmatch = ".sh"\nlabel = "Any"\nexpected = true\n')
    run("rename", chat.id, "Reviewer", "--yes")
    run("expect", chat.id, "--undo", "--yes")
    gates = {gate["label"]: gate["expected"] for gate in sessions()[chat.id]["gates"]}
    assert (gates, len(blocks(paths))) == ({"Reviewer": False, "Any": True}, 2)


def test_no_secret_is_copied_and_gates_that_differ_only_in_one_are_refused(paths, claude, storm):
    settings(claude, Stop=[hook := f"GH_TOKEN={SECRET} npx reviewer --strict"])
    chat = storm(hook)
    said = run("expect", chat.id, "--yes") + run("audit", "--json") + paths.config_file.read_text()
    assert SECRET[:8] not in said and not sessions()[chat.id]["findings"]
    assert "reviewer" in blocks(paths)[0]["match"]
    paths.config_file.unlink()
    settings(claude, Stop=[hook, hook.replace("a1B2", "c3D4")])
    run("expect", chat.id, "--yes", status=1)
    assert not paths.config_file.exists()


def test_an_edit_made_after_the_preview_is_kept_or_stops_the_write(paths, claude, storm):
    settings(claude, Stop=["~/review.sh"])
    chat = storm("~/review.sh")
    with closing(Wire(open_host(paths, load_config(paths.config_file)))) as host:
        gate = host.ask(Look()).session(chat.id).gates[0].key
        expecting, renaming = host.plan(Expect(chat.id, gate)), host.plan(Rename(chat.id, gate, "Reviewer"))
        assert not paths.config_file.exists()
        configure(paths, '[[gate]]\nmatch = "other.sh"\n')
        host.execute(expecting.ticket)
        assert blocks(paths) == [{"match": "other.sh"}, {"match": "~/review.sh", "expected": True}]
        configure(paths, '[[gate]]\nmatch = "review"\n')
        with pytest.raises(GatewatchError, match="changed since the preview"):
            host.execute(renaming.ticket)
    assert blocks(paths) == [{"match": "review"}]


@pytest.mark.slow
def test_an_agent_and_read_only_mode_write_nothing(paths, claude, storm, monkeypatch):
    settings(claude, Stop=["~/review.sh"])
    chat, over = storm("~/review.sh"), storm(live=False)
    commands = [
        ["expect", chat.id, "--yes"], ["rename", chat.id, "X", "--yes"], ["dismiss", over.id],
        ["recipes", "--accept", "agent-supervisor", "--yes"],
        ["supervisor", "add", "d", "--match", "d.sh", "--probe", "pidfile:/none", "--yes"],
    ]  # fmt: skip
    for command in commands:
        assert "--read-only" in run("--read-only", *command, status=1)
        chat.call(command=f"tmux send-keys 'gatewatch {' '.join(command)}' Enter")
        assert "only the operator" in run(*command, status=1)
    assert not paths.config_file.exists() and over.id[:8] in run("status")
    assert [row["result"] for row in json.loads(run("audit", "--json"))["audit"]] == ["refused"] * 5


@pytest.mark.slow
def test_a_dismissed_row_is_back_when_its_session_does_something(storm):
    live, over = storm(), storm(live=False)
    assert "still running" in run("dismiss", live.id, status=1)
    before = sessions()[over.id]
    run("dismiss", over.id)
    assert over.id[:8] not in run("status") and over.id[:8] in run("status", "--all")
    assert sessions()[over.id] == before
    run("dismiss", over.id, "--undo")
    assert over.id[:8] in run("status")
    run("dismiss", over.id)
    over.prompt("More.")
    assert over.id[:8] in run("status")


def test_a_draft_becomes_a_supervisor_that_can_be_changed(paths, claude, chat, clients, scratch):
    settings(claude, PreToolUse=["~/a/guard.sh", "~/b/guard.sh"])
    for tool in ("Bash", "Read", "Edit", "Bash"):
        chat.deny("~/a/guard.sh", f"warden is unreachable at {scratch}/w.sock", tool)
    chat.register(clients().pid)
    assert "`gatewatch supervisor add warden --start COMMAND`" in run("supervisor", "status")
    shown = run("supervisor", "add", "--start", "warden serve", "--yes")
    assert (
        f"every 2s: unix:{scratch}/w.sock" in shown
        and "/bin/sh: warden serve" in " ".join(shown.split())
        and "b/guard" not in shown
    )
    block = {"name": "warden", "match": "/a/guard.sh", "probe": f"unix:{scratch}/w.sock", "start": "warden serve"}
    assert blocks(paths, "supervisor") == [block]
    assert "`probe` is not understood" in run("supervisor", "add", "warden", "--probe", "x", "--yes", status=2)
    assert "invisible" in run("supervisor", "add", "warden", "--start", "a\u202eb", "--yes", status=2)
    run("supervisor", "add", "warden", "--stop", "warden quit", "--yes")
    assert blocks(paths, "supervisor") == [block | {"stop": "warden quit"}]


def test_accepting_a_recipe_shows_its_commands(paths):
    configure(paths, '[recipes]\nignore = ["claude-mem", "dcg"]\n')
    assert "without accepting" in run("recipes", "--accept", "hookify", "--yes", status=1)
    shown = run("recipes", "--accept", "claude-mem", "--yes")
    (daemon,) = load_config(paths.config_file).supervisor
    assert daemon.probe in shown and daemon.start in shown
    run("recipes", "--withdraw", "claude-mem", "--yes")
    assert blocks(paths, "recipes") == {"ignore": ["dcg"], "accept": []}
