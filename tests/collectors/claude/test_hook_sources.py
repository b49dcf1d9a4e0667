"""Where hooks come from besides settings, whose they are, and what cannot be seen."""

import json
import os
import plistlib
import subprocess
import sys

import pytest

from gatewatch.collectors.claude import json_files
from gatewatch.collectors.claude.settings import SettingsReader
from gatewatch.model.process import Presence
from gatewatch.model.setup import HOSTED
from tests.support.hook_files import install, markdown, marketplace, plugin, write
from tests.support.rig import hooks


def guard(command):
    return hooks("PreToolUse", command, matcher="Bash")


def scopes(setup):
    return {hook.command: hook.scope for hook in setup.hooks}


@pytest.fixture
def project(scratch):
    return scratch / "shop"


@pytest.fixture
def setup(paths, project):
    def read(*arguments, managed=paths.managed_dir, **fields):
        presence = Presence("id", "", alive=True, arguments=("claude", *map(str, arguments)), **fields)
        return SettingsReader(paths.claude_dirs[0], managed).setup(str(project), presence)

    return read


def test_front_matter_everywhere(paths, claude, project, scratch, setup):
    places = {
        claude / "skills/a/SKILL.md": "skill",
        claude / "agents/b.md": "agent",
        project / ".claude/commands/git/c.md": "skill",
        project / "web/app/.claude/skills/d/SKILL.md": "skill",
        scratch / ".claude/skills/e/SKILL.md": "skill",
        scratch / "two/.claude/skills/f/SKILL.md": "skill",
        scratch / "kit/skills/g/SKILL.md": "skill",
        paths.managed_dir / ".claude/skills/h/SKILL.md": "managed",
        paths.managed_dir / ".claude/agents/i.md": "managed",
    }
    for path in places:
        markdown(path, guard(str(path)))
    agents = json.dumps({"j": {"hooks": guard("--agents")}})
    found = setup("--add-dir", "../one", "../two", "--plugin-dir", scratch / "kit", "--agents", agents)
    assert scopes(found) == {str(path): scope for path, scope in places.items()} | {"--agents": "agent"}
    assert all(hook.only_while and hook.source == hook.command for hook in found.hooks)
    assert found.unseen == found.problems == ()


def test_an_agents_stop_is_a_subagent_stop_unless_it_is_the_main_one(claude, setup):
    markdown(claude / "agents/critic.md", hooks("Stop", "review.sh"))
    subagent = ("SubagentStop", "agent critic")
    assert [(hook.event, hook.only_while) for hook in setup().hooks] == [subagent]
    assert [(hook.event, hook.only_while) for hook in setup("--agent", "critic").hooks] == [("Stop", ""), subagent]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace("A test", "Use when: [asked").encode(),
        lambda text: text.encode() + b"caf\xe9",
    ],
)
def test_front_matter_as_people_save_it(claude, setup, save):
    path = markdown(claude / "skills/a/SKILL.md", guard("prüfen.sh"))
    clean = setup()
    path.write_bytes(save(path.read_text()))
    assert setup() == clean and scopes(clean) == {"prüfen.sh": "skill"}


def test_yaml_is_imported_only_for_front_matter_with_hooks(paths, claude):
    write(claude / "skills/a/SKILL.md", "---\nname: a\n---\nAbout hooks: none.")
    script = "import sys; from gatewatch.collectors.claude.settings import SettingsReader as R; "
    script += "R(*sys.argv[1:]).setup('', None); sys.exit('yaml' in sys.modules)"
    command = [sys.executable, "-c", script, claude, paths.managed_dir]
    assert subprocess.run(command).returncode == 0
    markdown(claude / "skills/b/SKILL.md", guard("b"))
    assert subprocess.run(command).returncode == 1


def test_the_setup_is_kept_until_a_skill_appears(paths, claude, monkeypatch):
    monkeypatch.setattr(json_files, "_RECHECK_SECONDS", -1)
    markdown(claude / "skills/a/SKILL.md", guard("a"))
    reader = SettingsReader(claude, paths.managed_dir)
    first = reader.setup("", None)
    write(claude / "history.jsonl", "")
    assert reader.setup("", None) is first
    markdown(claude / "skills/b/SKILL.md", guard("b"))
    assert list(scopes(reader.setup("", None))) == ["a", "b"]


def test_in_a_large_tree_git_tells_of_deep_skills(project, setup):
    for number in range(250):
        (project / f"part{number}").mkdir(parents=True)
    markdown(project / "z/deep/down/.claude/skills/a/SKILL.md", guard("a"))
    assert "too large" in setup().unseen[0]
    subprocess.run("git init -q && git add .", shell=True, cwd=project, check=True)
    assert (scopes(setup()), setup().unseen) == ({"a": "skill"}, ())


def test_every_plugin_location(claude, project, scratch, setup):
    for folder in (claude / "skills/a", project / ".claude/skills/b", scratch / "c", scratch / "many/d"):
        plugin(folder, guard(folder.name))
    plugin(claude / "skills/off", guard("off"))
    plugin(scratch / "market/e", guard("e"))
    marketplace(claude, scratch / "market", [{"name": "e", "source": "./e", "hooks": guard("entry")}])
    write(claude / "settings.json", {"enabledPlugins": {"e@market": True, "off@skills-dir": False}})
    found = setup(env={"CLAUDE_CODE_PLUGIN_DIRS": f"{scratch}/c:{scratch}/many"})
    assert scopes(found) == dict.fromkeys([*"abcde", "entry"], "plugin")
    assert found.unseen == ()


def test_a_plugin_that_policy_enables_is_managed_and_outlasts_the_switches(paths, claude, setup):
    install(claude, "mine", "1", guard("mine"))
    markdown(install(claude, "org", "1", guard("org")) / "skills/a/SKILL.md", guard("org skill"))
    policy = {"enabledPlugins": {"org@market": True}, "allowManagedHooksOnly": True}
    write(paths.managed_dir / "managed-settings.json", policy)
    assert scopes(setup()) == {"mine": "plugin", "org": "managed", "org skill": "managed"}
    assert [hook.command for hook in setup().hooks if hook.skipped] == ["mine"]


def test_policy_from_the_server_the_mdm_and_a_host(claude, scratch, setup):
    write(claude / "remote-settings.json", {"hooks": guard("server")})
    profile = write(scratch / "Library/Managed Preferences/com.anthropic.claudecode.plist", "")
    profile.write_bytes(plistlib.dumps({"hooks": guard("mdm")}, fmt=plistlib.FMT_BINARY))
    managed = scratch / "Library/Application Support/ClaudeCode"
    found = setup("--managed-settings", json.dumps({"hooks": guard("host")}), managed=managed)
    assert scopes(found) == dict.fromkeys(["server", "mdm", "host"], "managed")
    profile.write_text("<plist><dict>")
    assert str(profile) in setup(managed=managed).unseen[0]


@pytest.mark.parametrize(("locked", "running"), [(True, "kit"), (["hooks"], "kit"), (["mcp"], "user kit skill")])
def test_strict_plugin_only_customization(paths, claude, setup, locked, running):
    write(claude / "settings.json", {"hooks": guard("user")})
    install(claude, "kit", "1", guard("kit"))
    markdown(claude / "skills/a/SKILL.md", guard("skill"))
    write(paths.managed_dir / "managed-settings.json", {"strictPluginOnlyCustomization": locked})
    assert [hook.command for hook in setup().hooks if not hook.skipped] == running.split()


@pytest.mark.parametrize(
    ("name", "content", "phrase"),
    [
        ("settings.json", "{,}", "settings.json"),
        ("remote-settings.json", "[", "remote-settings.json"),
        ("remote-settings.json", {"policyHelper": {"path": "/bin/policy"}}, "helper program"),
        ("settings.json", {"enabledPlugins": {"lost@market": True}}, "lost@market"),
        ("skills/a/SKILL.md", "---\nhooks:\n  Stop: [\n---\n", "SKILL.md"),
        ("plugins/synced/a/README.md", "", "synced"),
    ],
)
def test_what_cannot_be_read_is_named(claude, setup, name, content, phrase):
    write(claude / name, content)
    (unseen,) = setup().unseen
    assert phrase in unseen


def test_a_pipe_in_place_of_a_skill_does_not_hang(claude, setup):
    (claude / "skills/a").mkdir(parents=True)
    os.mkfifo(claude / "skills/a/SKILL.md")
    assert "not a regular file" in setup().problems[0]


def test_a_host_may_have_hooks_of_its_own(setup):
    assert setup(entrypoint="sdk-py").unseen == setup("--input-format", "stream-json").unseen == (HOSTED,)
    assert setup(entrypoint="sdk-cli").unseen == ()


def test_an_exec_hook_keeps_its_arguments_as_written(claude, setup):
    entry = {"type": "command", "command": "node", "args": ["${CLAUDE_PROJECT_DIR}/a b.js"]}
    write(claude / "settings.json", {"hooks": guard(entry)})
    assert setup().hooks[0].argv == ("node", "${CLAUDE_PROJECT_DIR}/a b.js")
