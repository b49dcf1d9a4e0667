import json

import pytest

from gatewatch.collectors.claude.settings import SettingsReader
from gatewatch.detect.labels import hook_label
from gatewatch.model.process import Presence
from tests.support.rig import hooks
from tests.support.transcript import Transcript
from tests.support.views import stored_refusals


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))
    return path


@pytest.fixture
def project(scratch):
    return scratch / "shop"


@pytest.fixture
def setup(paths, project):
    def read(*arguments, folder=project):
        presence = Presence("id", "", alive=True, arguments=("claude", *map(str, arguments)))
        return SettingsReader(paths.claude_dirs[0], paths.managed_dir).setup(str(folder), presence)

    return read


def test_every_layer_is_read(paths, claude, project, scratch, setup):
    installed = {"on@m": scratch / "on", "off@m": scratch / "off"}
    user = {"hooks": hooks("Stop", "user"), "enabledPlugins": {"on@m": True, "off@m": False}}
    sources = {
        "user": write(claude / "settings.json", user),
        "project": write(project / ".claude/settings.json", {"hooks": hooks("Stop", "project")}),
        "local": write(project / ".claude/settings.local.json", {"hooks": hooks("Stop", "local")}),
        "flag": write(project / "extra.json", {"hooks": hooks("Stop", "flag")}),
        "managed": write(paths.managed_dir / "managed-settings.json", {"hooks": hooks("Stop", "managed")}),
    }
    write(
        claude / "plugins/installed_plugins.json",
        {"plugins": {n: [{"installPath": str(p)}] for n, p in installed.items()}},
    )
    for folder in (*installed.values(), scratch / "dev"):
        write(folder / "hooks/hooks.json", {"hooks": hooks("Stop", "sh ${CLAUDE_PLUGIN_ROOT}/g.sh")})
    found = setup("--settings", "extra.json", f"--plugin-dir={scratch}/dev").hooks
    assert [(hook.resolved, hook.scope, hook.source) for hook in found] == [
        *((scope, scope, str(path)) for scope, path in sources.items()),
        *((f"sh {scratch}/{name}/g.sh", "plugin", f"{scratch}/{name}/hooks/hooks.json") for name in ("on", "dev")),
    ]


def test_inline_settings_and_forms(setup):
    entries = [{"type": "command", "command": "node", "args": ["g.js"]}, {"type": "http", "url": "http://127.0.0.1/"}]
    found = setup("--settings", json.dumps({"hooks": hooks("Stop", *entries)})).hooks
    assert [(hook.form, hook.command) for hook in found] == [("exec", "node g.js"), ("http", "http://127.0.0.1/")]


def test_the_main_checkouts_local_settings_reach_a_worktree(project, scratch, setup):
    write(project / ".claude/settings.local.json", {"hooks": hooks("Stop", "local")})
    (scratch / "tree").mkdir()
    (scratch / "tree/.git").write_text(f"gitdir: {project}/.git/worktrees/tree\n")
    assert [hook.command for hook in setup(folder=scratch / "tree").hooks] == ["local"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_settings_as_windows_saves_them(project, setup, encoding):
    text = json.dumps({"hooks": hooks("Stop", "prüfen.sh")}, indent=3, ensure_ascii=False).replace("\n", "\r\n")
    write(project / ".claude/settings.json", {}).write_bytes(text.encode(encoding))
    assert [hook.command for hook in setup().hooks] == ["prüfen.sh"]


def test_settings_that_do_not_parse_are_named(project, setup):
    path = write(project / ".claude/settings.json", {})
    path.write_text('{\n"hooks": {,}}')
    (problem,) = setup().problems
    assert str(path) in problem and "line 2" in problem


def test_disable_all_hooks_spares_managed_ones(paths, claude, setup):
    write(claude / "settings.json", {"hooks": hooks("Stop", "user"), "disableAllHooks": True})
    write(paths.managed_dir / "managed-settings.json", {"hooks": hooks("Stop", "managed")})
    assert [bool(hook.skipped) for hook in setup().hooks] == [True, False]


@pytest.mark.parametrize(("rival", "attribution"), [("Edit|Write", "inferred"), ("Ba.*", "unknown")])
def test_an_unnamed_deny_is_inferred_only_if_one_hook_can_match(claude, project, engines, rival, attribution):
    write(claude / "settings.json", {"hooks": hooks("PreToolUse", "rival.sh", matcher=rival)})
    write(project / ".claude/settings.json", {"hooks": hooks("PreToolUse", "guard.sh", matcher="Bash")})
    Transcript(claude, project).prompt().deny(None)
    engine = engines()
    (gate,) = engine.refresh().sessions[0].gates
    expected = ("guard.sh" if attribution == "inferred" else None, attribution)
    assert [(gate.hook, gate.attribution)] == stored_refusals(engine, "hook, attribution") == [expected]


def test_a_status_message_leads_to_its_command(claude, project, look, engines):
    entry = {"type": "command", "command": "./review.sh", "statusMessage": "Reviewing"}
    source = write(project / ".claude/settings.json", {"hooks": hooks("Stop", entry)})
    Transcript(claude, project).prompt().blocked_stops(1, "Reviewing")
    (gate,) = look().gates
    assert (gate.hook, gate.label, gate.definition.source) == ("Reviewing", "review.sh", str(source))
    assert stored_refusals(engines(), "command") == [("./review.sh",)]


@pytest.mark.parametrize(
    ("command", "label"),
    [
        ('"$CLAUDE_PROJECT_DIR"/.claude/hooks/review.sh --strict', "review.sh"),
        ("uv run --quiet hooks/guard.py", "guard.py"),
        ("DEBUG=1 /usr/local/bin/gate check", "gate check"),
        ("echo 'unclosed", "echo 'unclosed"),
        ("/goal", "/goal"),
    ],
)
def test_labels(command, label):
    assert hook_label(command) == label


def test_removing_the_inferred_hook_does_not_shift_its_blocks_to_another(claude, chat, look):
    write(claude / "settings.json", {"hooks": hooks("PreToolUse", "guard.sh")})
    chat.deny(None)
    assert look().gates[0].hook == "guard.sh"
    write(claude / "settings.json", {"hooks": hooks("PreToolUse", "innocent.sh")})
    chat.say()
    assert [(gate.hook, gate.definition) for gate in look().gates] == [("guard.sh", None)]


def test_the_shim_is_not_advised_for_hooks_that_it_cannot_name(claude, chat, look, clients):
    remote = [{"type": "http", "url": f"http://127.0.0.1/{name}"} for name in "ab"]
    write(claude / "settings.json", {"hooks": hooks("PreToolUse", *remote)})
    chat.deny(None).deny(None).deny(None).register(clients().pid)
    lockout = look().findings[0]
    assert (lockout.command.split()[1], "--gate" in lockout.action) == ("test-gate", True)
    assert "install" not in lockout.action
