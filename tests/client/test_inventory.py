"""The inventory and the attribution, held against what the real client runs."""

import json
import shutil
import subprocess
import sys

import pytest

from gatewatch.collectors.claude.settings import SettingsReader
from gatewatch.collectors.own_hooks import shim_check_entry
from gatewatch.config import Config
from gatewatch.engine.engine import Engine
from gatewatch.model.process import Presence
from gatewatch.model.setup import HOSTED, SHIM_CHECK
from tests.support.hook_files import install, markdown, marketplace, plugin, write
from tests.support.rig import bash, call, hooks, say, wait_for

pytestmark = pytest.mark.client

OPEN = {"permissions": {"allow": ["Bash", "Skill", "Read", "Agent"], "defaultMode": "default"}}
DENY = {"hookSpecificOutput": {"hookEventName": "PreToolUse", "permissionDecision": "deny"}}
GUARD = 'python3 "${CLAUDE_PLUGIN_ROOT}/hooks/guard.py"'


def guard(command):
    return hooks("PreToolUse", command, matcher="Bash")


@pytest.fixture
def locked_out(paths):
    """Waits for that many sessions to be locked out, and returns the snapshot."""
    engine = Engine(paths, Config())

    def snapshot(sessions=1):
        assert wait_for(lambda: sum(session.stuck for session in engine.refresh().sessions) == sessions, 60)
        return engine.refresh()

    yield snapshot
    engine.close()


def under_policy(rig, folder):
    """Give the client, and nobody else, `folder` as its managed folder."""
    script = """set -e; mount -t tmpfs none "$1"; mkdir -p "$1/upper/claude-code" "$1/work"
        mount -t overlay overlay -o "lowerdir=/etc,upperdir=$1/upper,workdir=$1/work" /etc
        mount --bind "$2" /etc/claude-code; shift 2; exec "$@" """
    (rig.root / "overlay").mkdir()
    wrapper = ["unshare", "-rm", "sh", "-c", script, "sh", str(rig.root / "overlay"), str(folder)]
    if sys.platform != "linux" or subprocess.run([*wrapper, "true"]).returncode:
        pytest.skip("needs a mount namespace")
    rig.client = [*wrapper, *rig.client]


@pytest.mark.parametrize("switch", [{}, {"strictPluginOnlyCustomization": ["hooks"]}, {"allowManagedHooksOnly": True}])
def test_the_inventory_lists_what_runs(rig, paths, switch):
    root, config, managed, ran = rig.root, rig.config, paths.managed_dir, rig.root / "ran"
    ran.mkdir()

    def mark(name):
        return guard(f"touch {ran}/{name}")

    shop = rig.project("shop", OPEN | {"hooks": mark("settings")})
    markdown(config / "skills/mine/SKILL.md", mark("skill"))
    markdown(shop / ".claude/commands/git/push.md", mark("command"))
    markdown(shop / "web/.claude/skills/nested/SKILL.md", mark("nested"))
    markdown(root / "added/.claude/skills/added/SKILL.md", mark("added"))
    markdown(shop / ".claude/agents/critic.md", mark("agent"))
    plugin(config / "skills/among", mark("among-skills"))
    markdown(plugin(root / "kit", mark("flag")) / "skills/inner/SKILL.md", mark("plugin-skill"))
    markdown(root / "kit/commands/order.md", mark("plugin-command"))
    markdown(root / "kit/agents/helper.md", mark("plugin-agent"))
    plugin(root / "variable", mark("variable"))
    plugin(root / "market/local", mark("local"))
    plugin(root / "market/org", mark("org-plugin"))
    entries = [{"name": "local", "source": "./local", "hooks": mark("entry")}, {"name": "org", "source": "./org"}]
    plugin(root / "market/kept", mark("kept"))
    entries.append({"name": "kept", "source": "./kept", "hooks": hooks("Stop", f"touch {ran}/entry-stop")})
    marketplace(config, root / "market", entries)
    write(config / "settings.json", {"enabledPlugins": {"local@market": True, "kept@market": True}})
    write(managed / "managed-settings.json", {"enabledPlugins": {"org@market": True}} | switch)
    markdown(managed / ".claude/skills/rules/SKILL.md", mark("org-skill"))
    agents = json.dumps({"given": {"description": "x", "prompt": "x", "hooks": mark("given")}})
    flags = ("--plugin-dir", f"{root}/kit", "--add-dir", f"{root}/added", "--agents", agents)
    env = {"CLAUDE_CODE_PLUGIN_DIRS": f"{root}/variable"} if rig.version != "2.1.238" else {}
    steps = [call("Read", file_path=str(write(shop / "web/page.txt", "x")))]
    steps += [
        call("Skill", skill=n) for n in ("mine", "git:push", "nested", "added", "kit:inner", "kit:order", "rules")
    ]
    task = {"description": "x", "prompt": "[play:sub]", "run_in_background": False}
    steps += [call("Agent", subagent_type=name, **task) for name in ("critic", "given", "kit:helper")]
    rig.api.plays["sub"] = [bash("true"), say("Done.")] * 3
    under_policy(rig, managed)
    assert rig.start(shop, "all", [*steps, bash("true"), say("Done.")], *flags, **env).wait(120) == 0

    setup = SettingsReader(config, managed).setup(str(shop), Presence("", "", True, arguments=flags, env=env))
    listed = {hook.command.rpartition("/")[2]: hook.scope for hook in setup.hooks if not hook.skipped}
    # An organisation's skill is never written off.
    assert set(listed) == {file.name for file in ran.iterdir()} | {"org-skill"}
    assert {name for name, scope in listed.items() if scope == "managed"} == {"org-plugin", "org-skill"}
    assert setup.unseen == ()


def test_a_skills_json_deny_is_laid_to_it_once_the_shim_has_logged_it(rig, locked_out):
    shop = rig.project("shop", OPEN | {"hooks": guard("true")})
    source = markdown(shop / ".claude/skills/tidy/SKILL.md", guard(f"echo '{json.dumps(DENY)}'"))
    rig.start(shop, "a", [call("Skill", skill="tidy"), bash("true", delay=0.3)])
    (session,) = locked_out().sessions
    assert (session.gates[0].attribution, session.findings[0].command.split()[1]) == ("unknown", "test-gate")
    assert rig.gatewatch("install", "--yes").returncode == 0
    assert wait_for(lambda: rig.sessions()[0]["gates"][0]["attribution"] == "logged")
    gate = rig.sessions()[0]["gates"][0]
    assert (gate["source"], gate["scope"]) == (str(source), "skill")


def test_a_hosts_entrypoint_stops_inference_while_it_runs_and_afterwards(rig, locked_out):
    shop = rig.project("shop", OPEN | {"hooks": guard(f"echo '{json.dumps(DENY)}'")})
    client = rig.start(shop, "a", [bash("true", delay=0.3)], CLAUDE_CODE_ENTRYPOINT="sdk-py")
    (session,) = locked_out().sessions
    assert (session.gates[0].attribution, session.setup.unseen) == ("unknown", (HOSTED,))
    client.terminate()
    client.wait()
    assert rig.sessions()[0]["gates"][0]["attribution"] == "unknown"


@pytest.mark.parametrize("with_shim", [False, True])
@pytest.mark.parametrize("newer", [GUARD, GUARD + " --strict"])
def test_a_plugin_update_under_running_sessions(rig, locked_out, newer, with_shim):
    old = install(rig.config, "kit", "1.0.0", guard(GUARD))
    write(old / "hooks/guard.py", "")
    if with_shim:
        assert rig.gatewatch("install", "--yes").returncode == 0
    shops = [rig.project(name, OPEN) for name in "ab"]
    for shop in shops:
        rig.start(shop, shop.name, [bash("touch ran", delay=0.4)])
    assert wait_for(lambda: all((shop / "ran").exists() for shop in shops), 60)
    write(install(rig.config, "kit", "1.1.0", guard(newer)) / "hooks/guard.py", "")
    shutil.rmtree(old / "hooks")
    snapshot = locked_out(2)
    assert [len(incident.sessions) for incident in snapshot.incidents if incident.severity == "stuck"] == [2]
    assert len(snapshot.gates) == 1
    for session in snapshot.sessions:
        (gate,) = session.gates
        hook = gate.definition
        assert (hook.command, hook.plugin_root, hook.plugin_versions) == (GUARD, str(old), str(old.parent))
        assert hook.resolved == f'python3 "{old}/hooks/guard.py"'


@pytest.mark.parametrize("event", ["PreToolUse", "Stop", "UserPromptSubmit"])
def test_the_shim_check_is_known_by_whatever_the_client_calls_it(rig, event):
    shop = rig.project("shop", OPEN | {"hooks": hooks(event, shim_check_entry())})
    steps = [say("Done.", delay=0.5) if event == "Stop" else bash("true", delay=0.3)]
    env = {"CLAUDE_CODE_SHELL_PREFIX": f"{rig.root}/gatewatch/shim.sh", "CLAUDE_CODE_STOP_HOOK_BLOCK_CAP": "0"}
    rig.start(shop, "a", steps, **env)
    assert wait_for(lambda: any(session["findings"] for session in rig.sessions()), 60)
    (session,) = rig.sessions()
    assert [gate["hook"] for gate in session["gates"]] == [SHIM_CHECK]
    assert session["findings"][0]["command"] == "gatewatch install"
