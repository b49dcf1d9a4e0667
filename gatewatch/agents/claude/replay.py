"""Runs one hook as Claude Code would."""

from contextlib import suppress
from pathlib import Path
from string import Template

import orjson

from gatewatch.agents.claude.settings_edit import read_settings
from gatewatch.collectors.base import Record
from gatewatch.collectors.records import table_of
from gatewatch.control.hook_runner import (
    DEFAULT_TIMEOUT,
    LONGEST_OUTPUT,
    HookVerdict,
    client_environment,
    run_hook,
    verdict_of,
)
from gatewatch.errors import GatewatchError
from gatewatch.model.session import Session
from gatewatch.model.setup import HookDef

# These reach the live session.
_WITHHELD = "CLAUDE_CODE_MESSAGING_"


def replay(session: Session, given: Record, hook: HookDef) -> HookVerdict:
    env = _environment(session, hook)
    if hook.form == "http":
        return verdict_of(hook, 0, _post(hook, orjson.dumps(given) + b"\n", env, hook.timeout or DEFAULT_TIMEOUT), b"")
    words = list(hook.argv)
    for name in ("CLAUDE_PROJECT_DIR", "CLAUDE_PLUGIN_ROOT"):
        words = [word.replace(f"${{{name}}}", env.get(name, "")) for word in words]
    return run_hook(hook, ["/bin/sh", "-c", hook.command] if hook.form == "shell" else words, given, env)


def _environment(session: Session, hook: HookDef) -> dict[str, str]:
    env = client_environment(session)
    for file in session.setup.files:
        with suppress(GatewatchError, AttributeError):
            env |= {name: str(value) for name, value in read_settings(Path(file)).get("env").items()}
    env |= {"CLAUDECODE": "1", "CLAUDE_PROJECT_DIR": session.project, "CLAUDE_CODE_SESSION_ID": session.id}
    env |= {"CLAUDE_PID": str(session.process.pid)} if session.process else {}
    env |= {"CLAUDE_PLUGIN_ROOT": hook.plugin_root} if hook.plugin_root else {}
    return {name: value for name, value in env.items() if not name.startswith(_WITHHELD)}


def _post(hook: HookDef, data: bytes, env: dict[str, str], timeout: float) -> bytes:
    from http.client import HTTPException
    from urllib.request import Request, urlopen

    entry = table_of(
        read_settings(Path(hook.source)).get("hooks", hook.event, hook.position[0], "hooks", hook.position[1])
    )
    allowed = {name: env.get(name, "") for name in entry.get("allowedEnvVars") or ()}
    headers = {
        name: Template(str(value)).safe_substitute(allowed) for name, value in table_of(entry.get("headers")).items()
    }
    if not hook.command.startswith(("http://", "https://")):
        raise ValueError("its URL is not http or https")
    try:
        with urlopen(
            Request(hook.command, data, {"Content-Type": "application/json", **headers}), timeout=timeout
        ) as reply:
            return bytes(reply.read(LONGEST_OUTPUT))
    except HTTPException as error:
        raise ValueError(f"its answer was not HTTP: {error!r}") from None
