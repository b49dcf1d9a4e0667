"""The demo's two homes: their checkouts, settings and plugins, and the gatewatch config that joins them."""

import json
import shlex
import sys
from pathlib import Path
from typing import NamedTuple

from gatewatch.demo.gates import POLICYD, RULE, SUPERVISOR, daemon_command, scripts, socket_of
from gatewatch.demo.lifetime import SERVING
from gatewatch.demo.stage import demo_environment
from gatewatch.demo.transcript import Json

INSTALL_FROM = "install"
"""`install` covers the events that have gates where it is run, and at that time no session shows it the rest."""


class Project(NamedTuple):
    branch: str
    event: str = ""
    script: str = ""
    plugin: str = ""
    """The plugin that brings the hook, if its own settings do not."""
    worktree_of: str = ""
    files: dict[str, str] = {}
    settings: Json = {}


PROJECTS = {
    "shop": Project("guest-checkout", "Stop", "review.sh"),
    "shop-wishlist": Project("wishlist", "Stop", "review.sh", worktree_of="shop"),
    "api": Project("release/4.2", "PreToolUse", "supervisor.sh"),
    "ledger": Project("fix/rounding", "PreToolUse", "ask-policyd.sh"),
    "payments": Project("feat/retries", "PreToolUse", "forbid.sh", files={"forbidden.txt": "DROP TABLE\n"}),
    "billing": Project("fix/totals", "Stop", "stop.sh", "tidy"),
    "blog": Project("squash", "PreToolUse", "pretooluse.sh", "hookify", files={"hookify.push.local.md": RULE}),
    "mobile": Project("onboarding-v2", "PreToolUse", "guard.sh"),
    "admin": Project("chore/reports", "PreToolUse", "keep-work.sh"),
    "search": Project("spike/ranking", "SubagentStop", "sources.sh"),
    "i18n": Project("locales", "Stop", "keep-going.sh"),
    "infra": Project("scale-up", settings={"permissions": {"deny": ["Edit(deploy/prod.yaml)"]}}),
    "web": Project("develop"),
    "data": Project("main"),
    "docs": Project("main"),
    "auth": Project("feat/sessions"),
}
FAR_HOST = "build"
FAR_PROJECTS = {
    "shop": Project("coupons", "Stop", "review.sh"),
    "release": Project("nightly", "PreToolUse", "freeze.sh"),
    "web": Project("deps"),
}


def home_of(root: Path, far: bool) -> Path:
    return root / "hosts" / FAR_HOST if far else root


def _write(path: Path, content: str | Json) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content, indent=2) + "\n")


def _write_script(path: Path, body: str) -> None:
    _write(path, f"#!/bin/sh\n{body}")
    path.chmod(0o700)


def _write_checkout(root: Path, name: str, project: Project) -> None:
    git = root / name / ".git"
    if project.worktree_of:
        marker, git = git, root / project.worktree_of / ".git/worktrees" / name
        _write(marker, f"gitdir: {git}\n")
        _write(git / "commondir", "../..\n")
    _write(git / "HEAD", f"ref: refs/heads/{project.branch}\n")


def _write_project(root: Path, name: str, project: Project) -> Json:
    """Returns the entry of the plugin that it installs, if any."""
    _write_checkout(root, name, project)
    own, settings, installed = root / name / ".claude", dict(project.settings), {}
    for file, text in project.files.items():
        _write(own / file, text)
    if project.script:
        folder = root / ".claude/plugins/cache/demo" / project.plugin / "1.0.0" if project.plugin else own
        start = '"${CLAUDE_PLUGIN_ROOT}"' if project.plugin else '"$CLAUDE_PROJECT_DIR"/.claude'
        hooks = {project.event: [{"hooks": [{"type": "command", "command": f"{start}/hooks/{project.script}"}]}]}
        _write_script(folder / "hooks" / project.script, scripts(root)[project.script])
        if project.plugin:
            _write(folder / ".claude-plugin/plugin.json", {"name": project.plugin, "version": "1.0.0"})
            _write(folder / "hooks/hooks.json", {"hooks": hooks})
            installed[f"{project.plugin}@demo"] = [{"scope": "user", "installPath": str(folder), "version": "1.0.0"}]
        settings |= {"enabledPlugins": dict.fromkeys(installed, True)} if installed else {"hooks": hooks}
    _write(own / "settings.json", settings)
    return installed


def write_homes(root: Path) -> None:
    _write_home(root, PROJECTS)
    _write_script(root / "bin" / POLICYD, f"exec {daemon_command(root, 'serve', POLICYD)}\n")
    _write_home(far := home_of(root, far=True), FAR_PROJECTS)
    # As `docker exec` would, it runs a program in that host's environment. An editor there needs this terminal's.
    own = shlex.join(f"{name}={value}" for name, value in demo_environment(far).items())
    passed_on = " ".join(f'${{{name}+"{name}=${name}"}}' for name in ("TERM", "LANG", "TZ", "VISUAL", "EDITOR"))
    _write_script(far / "enter", f'cd {shlex.quote(str(far))} && exec env -i {own} {passed_on} "$@"\n')
    serve = shlex.join([sys.executable, "-B", "-P", "-m", "gatewatch.demo.serve", str(root)])
    _write_script(far / "bin/gatewatch", f'exec {serve} "$@"\n')
    _write(root / SERVING, "")


def _write_home(root: Path, projects: dict[str, Project]) -> None:
    for folder in (".claude/sessions", "tmp"):
        (root / folder).mkdir(parents=True)
    plugins: Json = {}
    for name, project in projects.items():
        plugins |= _write_project(root, name, project)
    _write(root / ".claude/plugins/installed_plugins.json", {"version": 2, "plugins": plugins})
    _write(root / ".claude/settings.json", {})
    gated = {
        each.event: [{"hooks": [{"type": "command", "command": "true"}]}] for each in projects.values() if each.event
    }
    _write(root / INSTALL_FROM / ".claude/settings.json", {"hooks": gated})


def write_config(root: Path) -> None:
    def quoted(text: str) -> str:
        return json.dumps(text, ensure_ascii=False)

    text = f"""\
# The demo's own config. It goes when the demo ends.
[[gate]]
match = "keep-going.sh"
expected = true

[[supervisor]]
name = "{SUPERVISOR}"
match = "supervisor.sh"
probe = {quoted(f"unix:{socket_of(root, SUPERVISOR)}")}
ping = "ping"
start = {quoted("exec " + daemon_command(root, "serve", SUPERVISOR))}
cwd = {quoted(str(root))}
disable_env = "AGENT_SUPERVISOR_DISABLE"
interval = 1

[[host]]
name = "{FAR_HOST}"
command = [{quoted(str(home_of(root, far=True) / "enter"))}]
timeout = "30s"
"""
    _write(root / ".config/gatewatch/config.toml", text)
