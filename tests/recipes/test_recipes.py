"""How recipes know their gates, and what accepting one allows."""

import json
import os
import socket

import msgspec
import pytest
from msgspec.structs import replace

from gatewatch.config.load import parse_config
from gatewatch.config.recipes import shipped
from gatewatch.config.recipes.format import Recipe
from gatewatch.control.lookup import find_gate, held_alike
from gatewatch.detect.recipes import recipe_of_hook
from gatewatch.errors import ConfigError
from gatewatch.model.gate import Gate
from gatewatch.model.session import Session
from gatewatch.model.setup import HookDef
from gatewatch.model.snapshot import Incident, Snapshot
from tests.support.scratch import run_gatewatch
from tests.support.transcript import Transcript
from tests.support.views import kinds

ACCEPT_MEM = '[recipes]\naccept = ["claude-mem"]\n'
MEM = 'node "$_P/scripts/bun-runner.js" "$_P/scripts/worker-service.cjs" hook claude-code file-context'
SAFETY = "BLOCKED by CC Safety Net\n\nReason: git reset --hard destroys all uncommitted changes"


def hook(command, plugin=""):
    return HookDef("PreToolUse", command, command, "/p/.claude/settings.json", "project", plugin=plugin)


def in_settings(claude, *commands):
    claude.mkdir(exist_ok=True)
    table = {"PreToolUse": [{"hooks": [{"type": "command", "command": each} for each in commands]}]}
    (claude / "settings.json").write_text(json.dumps({"hooks": table}))


def configure(paths, text):
    paths.config_file.parent.mkdir(parents=True, exist_ok=True)
    paths.config_file.write_text(text)


def ask(*arguments):
    done = run_gatewatch(*arguments, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.mark.parametrize(
    ("command", "plugin", "name"),
    [
        ("${CLAUDE_PLUGIN_ROOT}/hooks/stop-hook.sh", "ralph-wiggum@claude-code-plugins", "ralph-loop"),
        ('bash "/a b/.claude/plugins/cache/official/ralph-loop/1.0.0/hooks/stop-hook.sh"', "", "ralph-loop"),
        ("~/src/plugins/ralph-wiggum/hooks/stop-hook.sh", "", "ralph-loop"),
        ("python3 /opt/hookify/hooks/pretooluse.py", "", "hookify"),
        ("npx -y cc-safety-net@latest --claude-code", "", "cc-safety-net"),
        ('node "${CLAUDE_PLUGIN_ROOT}/dist/bin/cc-safety-net.js" hook --coding-cli', "", "cc-safety-net"),
        ("python3 ${CLAUDE_PLUGIN_ROOT}/scripts/safety_net.py", "safety-net@cc-marketplace", "cc-safety-net"),
        ("tdd-guard", "", "tdd-guard"),
        ("cd app && MODEL=x timeout 60 pnpm exec tdd-guard", "", "tdd-guard"),
        (f'_P=$(find_root); [ -n "$_P" ] || exit 1; {MEM}', "", "claude-mem"),
        ('bun "${CLAUDE_PLUGIN_ROOT}/scripts/worker-service.cjs" hook claude-code summarize', "", "claude-mem"),
        ("/usr/local/bin/agent-supervisor hook", "", "agent-supervisor"),
        ("/home/dev/.local/bin/dcg", "", "dcg"),
        ('node "${CLAUDE_PLUGIN_ROOT}/scripts/stop-review-gate-hook.mjs"', "codex@openai-codex", "codex-review"),
        ("${CLAUDE_PLUGIN_ROOT}/hooks/stop-hook.sh", "reviewer@ralph-loop", None),
        ("/home/dev/ralph-loop/.claude/hooks/stop-hook.sh", "", None),
        ("/home/dev/not-ralph-loop/hooks/stop-hook.sh", "", None),
        ("/home/dev/tdd-guard/.claude/hooks/lint.sh", "", None),
        ("cd /home/dev/tdd-guard && npm test", "", None),
        (".claude/hooks/tdd-guard.sh", "", None),
        ("echo 'install cc-safety-net' >&2", "", None),
        ("python3 ${CLAUDE_PLUGIN_ROOT}/hooks/pretooluse.py", "other", None),
        ("scripts/goal", "", None),
    ],
)
def test_a_hook_is_known_by_its_plugin_or_by_the_program_that_it_runs(command, plugin, name):
    recipe = recipe_of_hook(shipped().values(), hook(command, plugin), {})
    assert (recipe and recipe.name) == name


@pytest.mark.parametrize(
    ("message", "name"),
    [
        (SAFETY, "cc-safety-net"),
        ("BLOCKED by Safety Net\n\nReason: rm -rf", "cc-safety-net"),
        ("**[no-force-push]**\nOpen a pull request.", "hookify"),
        ("BLOCKED by dcg\n\nReason: git clean", "dcg"),
        ("claude-mem worker unreachable for 3 consecutive hooks.", "claude-mem"),
        (f"The log says: {SAFETY}", ""),
        ("BLOCKED by policy", ""),
    ],
)
def test_a_deny_that_names_no_hook_is_known_by_its_words(chat, look, message, name):
    chat.deny(None, message)
    (gate,) = look().gates
    assert (gate.recipe, gate.hook, gate.attribution) == (name, None, "unknown")


def test_words_give_a_bypass_nothing_to_open(claude, chat, clients, look):
    in_settings(claude, "npx cc-safety-net hook", "./other.sh")
    for _ in range(3):
        chat.deny(None, SAFETY, command="git reset --hard")
    chat.register(clients().pid)
    known, plain = look(), look('[recipes]\nignore = ["cc-safety-net"]')
    assert known.gates[0].label == "cc-safety-net (by its words)"
    assert [(gate.key, gate.definition, gate.can("bypass")) for gate in known.gates] == [
        (gate.key, gate.definition, gate.can("bypass")) for gate in plain.gates
    ]
    assert known.gates[0].definition is None
    assert find_gate(known, "cc-safety-net").key == find_gate(plain, "npx cc-safety-net").key


def test_a_named_hook_that_only_sounds_like_a_recipe_keeps_its_own_label(chat, look):
    chat.deny("./supervisor.sh", "agent-supervisor is unreachable")
    (gate,) = look().gates
    assert (gate.recipe, gate.label) == ("agent-supervisor", "supervisor.sh")


def test_two_scripts_under_one_recipes_label_are_not_bypassed_together():
    def held(name, command):
        gate = Gate("g", "PreToolUse", command, "claude-mem", "named", streak=3, recipe="claude-mem")
        return Session(name, "claude-code", "/p", name, "working", gates=[gate])

    sessions = [held("a", "./read.js"), held("b", "./write.js"), held("c", "./read.js")]
    outage = Incident("k", "supervisor-down", "stuck", "", 0, list("abc"), [(name, "g") for name in "abc"])
    snapshot = Snapshot(0, sessions, incidents=[outage])
    assert held_alike(snapshot, sessions[0], sessions[0].gates[0]) == [("a", "g"), ("c", "g")]


@pytest.mark.parametrize(
    ("message", "broken"), [("Error during validation: spawnSync claude ENOENT", True), ("Write a test first", False)]
)
def test_a_gates_own_failure_is_told_from_its_verdict(chat, look, message, broken):
    chat.deny("tdd-guard", message, "Write", file_path="/home/dev/shop/a.py")
    assert kinds(look()) == ["broken-hook"] * broken


@pytest.mark.parametrize(("message", "found"), [("TDD Guard disabled", []), ("Not today", ["lockout"])])
def test_a_gates_answer_to_the_operators_command_is_no_lockout(chat, look, message, found):
    chat.add(
        "system", subtype="informational", content=f"Operation stopped by hook: {message}", preventContinuation=True
    )
    assert kinds(look()) == found


def test_a_daemon_is_probed_only_once_its_recipe_is_accepted(paths, claude, clients, monkeypatch):
    chat = Transcript(claude).prompt()
    in_settings(claude, MEM)
    for name in "abc":
        chat.deny(MEM, "claude-mem worker unreachable for 3 consecutive hooks.", "Read", file_path=f"/p/{name}")
    chat.register(clients().pid)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
        monkeypatch.setenv("CLAUDE_MEM_WORKER_PORT", str(port))
        status = ask("supervisor", "status")
        listed = next(each for each in ask("recipes")["recipes"] if each["name"] == "claude-mem")
        assert f"If accepted  probes http://127.0.0.1:{port}/api/health" in run_gatewatch("recipes").stdout
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert (status["supervisors"], listed["accepted"]) == ([], False)
    assert [(match["event"], match["sessions"]) for match in listed["matches"]] == [("PreToolUse", [chat.id])]
    configure(paths, status["suggestions"][0]["block"])
    (daemon,) = ask("supervisor", "status")["supervisors"]
    assert (daemon["probe"], daemon["health"], daemon["blocked"]) == (listed["accepting"]["probe"], "down", [chat.id])
    assert parse_config(ACCEPT_MEM).supervisor[0].start == listed["accepting"]["start"]


@pytest.mark.parametrize(
    ("settings", "port"),
    [('{"CLAUDE_MEM_WORKER_PORT": "37777"}', 37777), ('{"CLAUDE_MEM_WORKER_PORT": "1@evil/"}', None), ("[", None)],
)
def test_the_port_follows_the_daemons_own_settings(paths, settings, port):
    (paths.home / ".claude-mem").mkdir()
    (paths.home / ".claude-mem/settings.json").write_text(settings)
    assert parse_config(ACCEPT_MEM).supervisor[0].address() == ("127.0.0.1", port or 37700 + os.getuid() % 100)


def test_an_accepted_daemon_owns_its_own_hooks_only_and_can_be_named_by_a_policy():
    config = parse_config(ACCEPT_MEM + '[[policy]]\nfinding = "supervisor-down"\naction = "restart"')
    (daemon,) = replace(config, keys={}).supervisor
    assert daemon.owns(hook(MEM)) and not daemon.owns(hook("/home/dev/claude-mem/.claude/hooks/guard.sh"))


def test_the_users_own_supervisor_wins_and_gains_only_a_missing_off_switch():
    block = '[[supervisor]]\nname = "{}"\nmatch = "supervisor.sh"\nprobe = "unix:/s.sock"\n'.format
    assert [each.probe for each in parse_config(ACCEPT_MEM + block("claude-mem")).supervisor] == ["unix:/s.sock"]
    accept, own = '[recipes]\naccept = ["agent-supervisor"]\n', block("agent-supervisor")
    switches = [
        parse_config(text).supervisor[0].off_switch for text in (own, accept + own, f'{accept}{own}disable_env = "X"')
    ]
    assert switches == [None, ("AGENT_SUPERVISOR_DISABLE", "1"), ("X", "1")]


def test_a_bypass_file_is_used_only_once_accepted_and_only_for_its_own_hook(monkeypatch):
    fields = {"name": "review", "about": "a", "source": "s", "token": ".skip", "know": {"commands": ["review"]}}
    monkeypatch.setitem(shipped(), "review", msgspec.convert(fields, Recipe))
    accept = '[recipes]\naccept = ["review"]\n'
    config = parse_config(accept)
    assert [config.token_of(hook(each), "/p") for each in ("npx review", "/review/other.sh")] == ["/p/.skip", ""]
    assert parse_config("").token_of(hook("review"), "/p") == ""
    assert parse_config(f'{accept}[[gate]]\nmatch = "rev"\ntoken = "own"').token_of(hook("review"), "/p") == "/p/own"
    # As a policy's bypass does.
    stripped = replace(config, gate=tuple(replace(rule, token="") for rule in config.gate))
    assert stripped.token_of(hook("review"), "/p") == ""


@pytest.mark.parametrize(
    ("text", "advice"),
    [('accept = ["mem"]', "use one of agent-supervisor"), ('accept = ["dcg"]\nignore = ["dcg"]', "remove it from one")],
)
def test_a_mistake_is_explained(text, advice):
    with pytest.raises(ConfigError, match=advice):
        parse_config(f"[recipes]\n{text}")
