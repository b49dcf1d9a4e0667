"""The hook inventory, held against what Codex itself lists and runs."""

import json
import subprocess

import pytest

from gatewatch.collectors.codex.collector import CodexCollector
from gatewatch.collectors.codex.hook_table import EVENTS
from tests.support.codex_rig import say
from tests.support.rig import hooks, wait_for

pytestmark = pytest.mark.client


def command(text, **fields):
    return {"type": "command", "command": text, **fields}


def write_json(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))


def assert_agrees(codex, project):
    """Each hook that Codex lists has its number here, and is skipped here exactly when Codex would skip it."""
    listed = codex.listed_hooks(project)
    numbered = [hook for hook in CodexCollector(codex.home).setup(str(project), None).hooks if hook.aliases]
    assert [(hook.aliases[0].split(":", 1)[1], not hook.skipped) for hook in numbered] == [
        (f"{hook['displayOrder']}:{hook['sourcePath']}", hook["trustStatus"] == "trusted") for hook in listed
    ]
    assert [hook.resolved for hook in numbered if hook.form == "shell"] == [
        hook["command"] for hook in listed if hook["handlerType"] == "command"
    ]
    return numbered


def test_numbers_and_hashes_match_for_every_event_and_field(codex):
    shop = codex.project("shop")
    handlers = [
        command('é "quoted"'), command(" "), command("async", **{"async": True}), {"type": "prompt", "prompt": "x"},
        command("status", statusMessage="hi", timeout=0), command("long", timeout=9, unknown=1),
        command("closed", onFailure="block"), command("limit", additionalContextLimit=10),
        {"type": "mcp_tool", "server": "s", "tool": "t"},
    ]  # fmt: skip
    matchers = ["Bash", "", "*", "(", "(?!Bash)", r"\p{Lu}\w+"]
    groups = [{"hooks": handlers}, *({"matcher": matcher, "hooks": [command("m")]} for matcher in matchers)]
    codex.install_hooks(shop, dict.fromkeys(reversed(EVENTS), groups))
    assert not any(hook.skipped for hook in assert_agrees(codex, shop))
    write_json(codex.home / "hooks.json", {"hooks": dict.fromkeys(EVENTS, groups[::-1])})
    assert any(hook.skipped for hook in assert_agrees(codex, shop))


def test_nested_projects_worktrees_and_plugins(codex):
    shop, worktree = codex.project("shop"), codex.root / "worktree"
    for git in ("init", "-c user.name=x -c user.email=x@x commit --allow-empty -m x", f"worktree add {worktree}"):
        subprocess.run(["git", *git.split()], cwd=shop, check=True, capture_output=True)
    for folder in (shop, shop / "web", worktree):
        write_json(folder / ".codex/hooks.json", {"hooks": hooks("Stop", folder.name)})
    manifests = {"z/1.0.0": {}, "a/1.2.0": {}, "a/1.10.0": {"hooks": "./other.json"}}
    for name, manifest in manifests.items():
        root = codex.home / "plugins/cache/market" / name
        write_json(root / ".codex-plugin/plugin.json", {"name": name[0], **manifest})
        for file in ("hooks/hooks.json", "other.json"):
            write_json(root / file, {"hooks": hooks("Stop", "${PLUGIN_ROOT}/" + file)})
    config = codex.home / "config.toml"
    config.write_text(config.read_text().replace("plugins = false", "plugins = true\nremote_plugin = false"))
    codex.configure('[plugins."z@market"]\n[plugins."a@market"]')
    codex.configure('[[hooks.PreToolUse]]\nhooks = [{type = "command", command = "toml"}]')
    codex.install_hooks(shop, hooks("Stop", "user"))
    assert [len(assert_agrees(codex, folder)) for folder in (shop, shop / "web", worktree)] == [5, 6, 5]


def test_a_profile_and_flags_are_numbered_as_the_run_numbers_them(codex):
    shop = codex.project("shop")

    def blocking(name):
        return f'[{{type = "command", command = "echo {name} >&2; exit 2"}}]'

    codex.configure(f"[[hooks.Stop]]\nhooks = {blocking('user')}")
    (codex.home / "night.config.toml").write_text(f"[[hooks.Stop]]\nhooks = {blocking('profile')}")
    flags = ["--dangerously-bypass-hook-trust", "-p", "night", "-c", f"hooks.Stop=[{{hooks = {blocking('flag')}}}]"]
    codex.start(shop, "storm", [say("Done."), say("Done.", delay=200)], *flags)
    assert wait_for(lambda: codex.api.served.get("storm") == 2 and "HookPrompt" in codex.rollouts()[0].read_text())
    collector = CodexCollector(codex.home)
    found = collector.setup(str(shop), collector.presences()[0]).hooks
    assert [hook.skipped for hook in found] == ["", "", ""]
    for hook in found:
        assert f'"text":"{hook.command.split()[1]}","hookRunId":"{hook.aliases[0]}"' in codex.rollouts()[0].read_text()
