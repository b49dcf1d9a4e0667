"""What gates are called, and what they still answer to."""

import random
import shutil

import pytest

from gatewatch.control.actions import plan_bypass
from gatewatch.control.lookup import find_gate, held_alike
from gatewatch.detect.hook_names import defined_name, hook_name
from gatewatch.errors import GatewatchError
from gatewatch.model.setup import HookDef
from gatewatch.model.snapshot import Snapshot
from gatewatch.tui.sessions.filtering import is_wanted
from gatewatch.watch.metrics import Metrics
from tests.support.hook_files import install, plugin, write
from tests.support.repositories import repository, worktree
from tests.support.rig import hooks
from tests.support.transcript import Transcript

STOP = 'python3 "${CLAUDE_PLUGIN_ROOT}/hooks/stop.py"'
OWN = '"$CLAUDE_PROJECT_DIR"/.claude/hooks/'
NAMES = {
    OWN + "review.sh --strict": "review.sh",
    "npx -y safety-check@latest --claude-code": "safety-check",
    "npx --yes --package=@acme/guard@1.2 guard-hook": "@acme/guard",
    "NODE_ENV=production timeout 5 bunx --bun @acme/guard@^2 check": "@acme/guard",
    "pnpm dlx lint-gate@3": "lint-gate",
    "npm exec --yes -- lint-gate": "lint-gate",
    "npx github:acme/lint-gate#v2": "lint-gate",
    "uvx --python 3.12 'py-gate[cli]>=1' hook": "py-gate",
    "uvx --from git+https://example.com/acme/py-gate.git@main gate": "py-gate",
    "uv run --with requests --project $CLAUDE_PROJECT_DIR py-gate stop": "py-gate",
    "uv run --quiet --script hooks/guard.py": "guard.py",
    "uv run python -m py_gate.hooks.stop": "py_gate",
    "pipx run py-gate==2.0": "py-gate",
    "python3 -u -m acme.guard --strict": "acme.guard",
    "npx tsx .claude/hooks/guard.ts": "guard.ts",
    "npx prettier --write src/a.js": "prettier",
    "bash -lc 'cd app && npx lint-gate'": "lint-gate",
    "node /usr/lib/node_modules/@acme/guard/dist/cli.js": "@acme/guard",
    "node ~/tools/no-secrets/dist/index.js": "no-secrets/index.js",
    "python3 /home/dev/.claude/plugins/cache/market/tidy/1.0.0/hooks/stop.py": "tidy",
    f"uv run {OWN}user_prompt_submit.py": "shop/user_prompt_submit.py",
    "$HOME/.claude/hooks/hook.sh": "user/hook.sh",
    "uv run ~/.claude/hooks/launcher.py no-force-push": "no-force-push",
    'node "$ROOT"/scripts/run.cjs "$ROOT"/scripts/drift-guard.mjs': "drift-guard.mjs",
    "python3 $(git rev-parse --show-toplevel)/.codex/hooks/policy.py": "policy.py",
    'H="$HOME/bin/audit.sh"; [ -x "$H" ] && exec "$H"': "audit.sh",
    "command -v guardd >/dev/null && guardd check --json": "guardd check",
    "kit-hooks run file-guard": "kit-hooks file-guard",
    "cd $CLAUDE_PROJECT_DIR && npm run lint 2>&1 || exit 2": "npm run lint",
    "jq -r .tool_input | grep -q rm && { echo 'Do not delete files' >&2; exit 2; }": "inline:do-not-delete-files",
    'echo \'{"decision": "block", "reason": "Run the tests first"}\'': "inline:run-tests-first",
    "# No edits on main\n[ $(git branch --show-current) != main ] || exit 2": "inline:no-edits-main",
    "test -f .done || exit 2": "test -f .done || exit 2",
    "test -f .done -a -f .ok || exit 2": "inline:1ec7",
    "https://dev:hunter2@gate.example.com:8443/hooks/review?token=abc": "gate.example.com:8443/review",
    "Evaluate whether all the tests pass before stopping. Context: $ARGUMENTS": "prompt:tests-pass-before",
    "Reviewing the change": "Reviewing the change",
    "/goal": "/goal",
}


@pytest.mark.parametrize(("command", "name"), NAMES.items())
def test_a_hook_is_called_what_its_owner_calls_it(command, name):
    assert hook_name(command, "shop") == name


def test_any_text_gets_a_short_name_on_one_line():
    chance, words = random.Random(1), [*" ".join(NAMES).split(), "\n", "\x1b[2J", "'", "\0", "/", "-m", "-c", ""]
    for _ in range(1500):
        name = hook_name("x " * chance.randrange(2) + " ".join(chance.choices(words, k=chance.randrange(1, 6))))
        assert 0 < len(name) <= 40
        assert name.isprintable()


def test_no_secret_reaches_a_name():
    secret = "ghp_" + "a1B2c3D4e5" * 4
    for command in (f"guardd {secret}", f"echo 'Use {secret} instead' >&2", f"https://x.example/{secret}"):
        assert secret[4:12].lower() not in hook_name(command).lower()


def test_a_status_message_names_a_hook_that_has_no_program():
    def named(command, form):
        return defined_name(
            HookDef("Stop", command, command, "f", "project", form, aliases=("Checking the docs",))
        ).text

    assert [named("exit 2", "shell"), named("is it done?", "agent"), named("./a.sh", "shell")] == [
        *("inline:checking-docs", "agent:checking-docs", "a.sh")
    ]


def labels(session):
    return sorted(gate.label for gate in session.gates)


def test_a_plugins_gate_has_its_name_and_answers_to_its_script(claude, chat, clients, look):
    install(claude, "tidy", "1.0.0", hooks("Stop", STOP))
    chat.blocked_stops(3, STOP).register(clients().pid)
    session = look()
    assert (labels(session), session.findings[0].subject) == (["tidy"], "Stop tidy")
    for text in ("tidy", "stop.py", "Stop stop.py (plugin tidy@market)", "hooks/stop", session.gates[0].key):
        assert find_gate(session, text) is session.gates[0]
    assert labels(look('[[gate]]\nmatch = "stop.py"\nlabel = "mine"')) == ["mine"]


def test_a_plugin_that_was_given_by_a_flag_is_remembered_after_the_session(scratch, chat, clients, look):
    client = clients("--plugin-dir", str(plugin(scratch / "p", hooks("Stop", STOP), "tidy")))
    chat.blocked_stops(3, STOP).register(client.pid)
    assert labels(look()) == ["tidy"]
    client.kill()
    client.wait()
    shutil.rmtree(scratch / "p")
    assert (look().alive, labels(look())) == (False, ["tidy"])


@pytest.mark.parametrize(
    ("commands", "names"),
    [
        (["./gate.sh lint", "./gate.sh test"], ["gate.sh lint", "gate.sh test"]),
        (["./a/gate.sh", "./b/gate.sh"], ["gate.sh (a)", "gate.sh (b)"]),
        (["npx kit check lint", "npx kit check types"], ["kit check lint", "kit check types"]),
        (["./gate.sh", "./gate.sh --strict"], ["gate.sh", "gate.sh --strict"]),
    ],
)
def test_namesakes_are_told_apart_and_keep_their_names_when_the_session_ends(
    claude, chat, clients, look, commands, names
):
    write(claude / "settings.json", {"hooks": hooks("Stop", *commands)})
    client = clients()
    chat.blocked_stops(3, commands[1]).register(client.pid)
    session = look()
    assert labels(session) == names
    assert [find_gate(session, name).hook for name in names] == commands
    client.kill()
    client.wait()
    assert labels(look()) == names[1:]


def test_no_two_gates_of_an_event_share_a_name(claude, chat, clients, look):
    scripts = [STOP, STOP.replace("stop", "hook"), STOP.replace("stop", "drift"), "exit 2", "exit 2 "]
    install(claude, "tidy", "1.0.0", hooks("Stop", *scripts))
    write(
        claude / "settings.json",
        {"enabledPlugins": {"tidy@market": True}, "hooks": hooks("Stop", "A=1 ./x.sh", "A=2 ./x.sh")},
    )
    chat.register(clients().pid)
    assert {"tidy/stop.py", "tidy/hook.py", "tidy/drift.py"} < set(labels(look()))
    for config in ("", '[[gate]]\nmatch = "."\nlabel = "mine"'):
        assert len(set(labels(look(config)))) == 7
    with pytest.raises(GatewatchError, match="2 gates"):
        find_gate(look(), "x.sh")


def test_a_rule_engines_gate_names_the_rule_and_its_title_the_whole_hook(claude, chat, clients, look):
    install(claude, "hookify", "1.0.0", hooks("Stop", STOP))
    for _ in range(3):
        chat.say().feedback(STOP, "**[require-tests]**\nRun the tests")
    chat.register(clients().pid)
    (gate,) = look().gates
    assert (gate.label, gate.title) == ("hookify/require-tests", "Stop hookify")
    assert find_gate(look(), "require-tests").key == gate.key
    chat.say().feedback(STOP, "**[changelog]**\nAdd a line")
    assert labels(look()) == ["hookify/changelog+others"]
    assert labels(look('[[gate]]\nmatch = "hookify"\nlabel = "mine"')) == ["mine"]


def test_worktrees_share_gates_and_incidents_and_other_repositories_do_not(scratch, claude, clients, engines):
    for name in ("shop", "shop2"):
        write(scratch / name / ".claude/settings.json", {"hooks": hooks("Stop", OWN + "stop.sh")})
    shop = repository(scratch / "shop")
    folders = [shop, worktree(shop, scratch / "a", "a"), worktree(shop, shop / ".claude/worktrees/b", "b")]
    chats = [Transcript(claude, folder).prompt() for folder in (*folders, repository(scratch / "shop2"))]
    for chat in chats:
        chat.blocked_stops(3, OWN + "stop.sh").register(clients().pid)
    snapshot = engines().refresh()
    assert [(gate.label, len(gate.members)) for gate in snapshot.gates] == [("shop/stop.sh", 3), ("shop2/stop.sh", 1)]
    assert [len(incident.sessions) for incident in snapshot.incidents] == [3, 1]
    session = snapshot.session(chats[1].id)
    assert session.gates[0].definition.source == str(scratch / "a/.claude/settings.json")
    assert {each for each, _ in held_alike(snapshot, session, session.gates[0])} == {chat.id for chat in chats[:3]}


def test_a_bypass_says_that_it_opens_more_than_the_rule(bench):
    bench.hooks(Stop=["./rules.sh"])
    bench.gate_fields = {"rule": "require-tests"}
    warnings = plan_bypass(bench.context(), [("one", "Stop 0")]).warnings
    assert "This opens every Stop rule of gate0, and not only require-tests." in warnings


def test_the_filter_finds_a_session_by_its_work_and_by_each_name_of_its_gate(claude, chat, look):
    install(claude, "tidy", "1.0.0", hooks("Stop", STOP))
    chat.add("system", gitBranch="fix-dates").blocked_stops(3, STOP)
    session = look('[[gate]]\nmatch = "stop.py"\nlabel = "mine"')
    texts = ("mine", "tidy", "stop.py", "fix-dates", "finish", "other")
    found = [text for text in texts if is_wanted(session, text, Snapshot(0))]
    assert found == ["mine", "tidy", "stop.py", "fix-dates", "finish"]


def test_a_metric_names_no_project(chat, engines):
    chat.blocked_stops(3, OWN + "stop.sh")
    metrics = Metrics([], {})
    metrics.observe(snapshot := engines().refresh())
    assert snapshot.gates[0].label == "shop/stop.sh"
    assert {sample.labels.get("gate") for each in metrics.collect() for sample in each.samples} == {None, "stop.sh"}
