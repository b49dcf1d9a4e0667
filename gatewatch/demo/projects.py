"""The demo's projects, with their settings and hook scripts, and its gatewatch config."""

import json
import shlex
import sys
from pathlib import Path

SUPERVISOR = "agent-supervisor"
SUPERVISOR_DIED_MINUTES_AGO = 14
REFUSALS = {
    "review.sh": "Review is not recorded for the edited files",
    "lint.sh": "Lint failed",
    "sources.sh": "The report cites no sources. List the files that you read, then stop.",
    "keep-going.sh": "Locales remain. Carry on with the next one.",
    "supervisor.sh": f"{SUPERVISOR} is unreachable, so the call is denied",
}
GUARD_CRASH = "guard.sh: policy.json: No such file or directory"
_HOOKS = {
    "shop": ("Stop", "review.sh"),
    "api": ("PreToolUse", "supervisor.sh"),
    "billing": ("Stop", "lint.sh"),
    "mobile": ("PreToolUse", "guard.sh"),
    "search": ("SubagentStop", "sources.sh"),
    "i18n": ("Stop", "keep-going.sh"),
}


def _daemon_command(root: Path, verb: str) -> str:
    return shlex.join([sys.executable, "-I", "-S", str(Path(__file__).with_name("daemon.py")), verb, str(root)])


def _script(root: Path, name: str) -> str:
    if name == "guard.sh":
        return f"echo {shlex.quote(GUARD_CRASH)} >&2\nexit 1\n"
    refuse = f"echo {shlex.quote(REFUSALS[name])} >&2\nexit 2\n"
    if name == "supervisor.sh":
        return f'[ "$AGENT_SUPERVISOR_DISABLE" = 1 ] && exit 0\n{_daemon_command(root, "ask")} && exit 0\n{refuse}'
    return refuse


def write_project(root: Path, name: str) -> None:
    folder = root / name / ".claude"
    (folder / "hooks").mkdir(parents=True)
    settings: dict[str, object] = {"permissions": {"deny": ["Edit(deploy/prod.yaml)"]}} if name == "infra" else {}
    if name in _HOOKS:
        event, script = _HOOKS[name]
        hook = {"type": "command", "command": f'"$CLAUDE_PROJECT_DIR"/.claude/hooks/{script}'}
        settings["hooks"] = {event: [{"hooks": [hook]}]}
        (folder / "hooks" / script).write_text(f"#!/bin/sh\n{_script(root, script)}")
        (folder / "hooks" / script).chmod(0o700)
    (folder / "settings.json").write_text(json.dumps(settings, indent=2) + "\n")


def config_text(root: Path) -> str:
    def quoted(text: str) -> str:
        return json.dumps(text, ensure_ascii=False)

    return f"""\
[[gate]]
match = "keep-going.sh"
expected = true

[[supervisor]]
name = "{SUPERVISOR}"
match = "supervisor.sh"
probe = {quoted(f"unix:{root}/s.sock")}
ping = "ping"
start = {quoted("exec " + _daemon_command(root, "serve"))}
cwd = {quoted(str(root))}
disable_env = "AGENT_SUPERVISOR_DISABLE"
interval = 1
"""
