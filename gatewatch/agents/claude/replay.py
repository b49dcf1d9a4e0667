"""Runs one hook as Claude Code would, but never through the shim."""

import os
import re
import threading
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson
from msgspec.structs import replace

from gatewatch.agents.claude.settings_edit import read_settings
from gatewatch.agents.claude.shim.files import CHAINED, INHERITED, PREFIX, is_a_shim
from gatewatch.agents.claude.verdict import verdict_of
from gatewatch.agents.claude.versions import numbers_of
from gatewatch.collectors.base import Record
from gatewatch.collectors.records import table_of, text_field
from gatewatch.collectors.transcript_end import records_with
from gatewatch.control.hook_runner import (
    DEFAULT_TIMEOUT,
    LONGEST_OUTPUT,
    TICK,
    Ran,
    check_not_stopped,
    client_environment,
    run_program,
)
from gatewatch.control.hook_verdict import HookVerdict
from gatewatch.errors import GatewatchError
from gatewatch.model.session import Session
from gatewatch.model.setup import HookDef

# The first reach the live session. The others would be some other hook's.
_WITHHELD = ("CLAUDE_CODE_MESSAGING_", "CLAUDE_PLUGIN_ROOT", "CLAUDE_PLUGIN_DATA", "CLAUDE_ENV_FILE")
_FOLDERS = ("CLAUDE_PROJECT_DIR", "CLAUDE_PLUGIN_ROOT", "CLAUDE_PLUGIN_DATA")
_LINGER = 0.5
_OLD = (2, 1, 238)
"""The latest version seen to ignore `onFailure`, and to wait for a hook's children to close its streams."""
_TIMEOUTS = {"UserPromptSubmit": 30.0}


def replay(session: Session, given: Record, hook: HookDef) -> HookVerdict:
    env, data = hook_environment(session, hook), orjson.dumps(given)
    timeout = hook.timeout or _TIMEOUTS.get(hook.event, DEFAULT_TIMEOUT)
    if old := () < numbers_of(session.version) <= _OLD:
        hook = replace(hook, fails_shut=False)
    if hook.form == "http":
        return verdict_of(hook, _post(hook, data, env, timeout))
    env["PWD"] = given["cwd"]
    if effort := text_field(table_of(given.get("effort")), "level"):
        env["CLAUDE_EFFORT"] = effort
    if "CLAUDE_PLUGIN_DATA" in env:
        with suppress(OSError):
            os.makedirs(env["CLAUDE_PLUGIN_DATA"], exist_ok=True)
    linger = DEFAULT_TIMEOUT if old else _LINGER
    ran = run_program(_command(hook, env), data + b"\n", given["cwd"], env, timeout, sockets=True, linger=linger)
    return verdict_of(hook, ran)


def _command(hook: HookDef, env: dict[str, str]) -> list[str]:
    if hook.form == "exec":
        filled = re.compile(rf"\$\{{({'|'.join(_FOLDERS)})\}}")
        return [filled.sub(lambda found: env.get(found[1], found[0]), word) for word in hook.argv]
    if not (prefix := env.get(PREFIX)):
        return ["/bin/sh", "-c", hook.command]
    program, dash, flags = prefix.rpartition(" -")
    return ["/bin/sh", "-c", f'exec "$0" -{flags} "$1"', program, hook.command] if dash else [prefix, hook.command]


def hook_environment(session: Session, hook: HookDef) -> dict[str, str]:
    env = client_environment(session) | _merged(session, "env")
    env = {name: value for name, value in env.items() if not name.startswith(_WITHHELD)}
    if is_a_shim(env.get(PREFIX, "")):  # A client that the hook starts must not meet the shim either.
        del env[PREFIX]
        env |= {PREFIX: own} if (own := env.get(CHAINED) or env.get(INHERITED)) else {}
    latest = next(records_with(session.files.get("", ""), '"entrypoint"'), {})
    if entrypoint := text_field(latest, "entrypoint"):
        attended = not entrypoint.startswith("sdk")
        env |= {"CLAUDE_CODE_ENTRYPOINT": entrypoint, "CLAUDE_CODE_SESSION_ATTENDED": str(int(attended))}
    env |= {"CLAUDECODE": "1", "CLAUDE_PROJECT_DIR": session.project, "CLAUDE_CODE_SESSION_ID": session.id}
    env |= {"CLAUDE_PID": str(session.process.pid)} if session.process else {}
    env |= {"CLAUDE_PLUGIN_ROOT": hook.plugin_root} if hook.plugin_root else {}
    if hook.plugin:
        plugin = hook.plugin if "@" in hook.plugin else f"{hook.plugin}@inline"
        store = env.get("CLAUDE_CODE_PLUGIN_CACHE_DIR") or f"{session.config_dir}/plugins"
        env["CLAUDE_PLUGIN_DATA"] = f"{store}/data/{re.sub(r'[^A-Za-z0-9_-]', '-', plugin)}"
        for name, value in _merged(session, "pluginConfigs", plugin, "options").items():
            env[f"CLAUDE_PLUGIN_OPTION_{re.sub(r'[^A-Za-z0-9]', '_', name).upper()}"] = value
    return env


def _merged(session: Session, *keys: str) -> dict[str, str]:
    """One table of all the settings files, with its values as JavaScript writes them."""
    found: Record = {}
    for file in session.setup.files:
        found |= _table(file, *keys)
    return {name: value if type(value) is str else orjson.dumps(value).decode() for name, value in found.items()}


def _table(file: str, *keys: Any) -> Record:
    with suppress(GatewatchError):
        return table_of(read_settings(Path(file)).get(*keys))
    return {}


def _post(hook: HookDef, data: bytes, env: dict[str, str], timeout: float) -> Ran:
    """In a thread, since a socket's timeout bounds each read and not the whole."""
    if not hook.command.startswith(("http://", "https://")):
        return Ran(0, failure="its URL is not http or https")
    entry = _table(hook.source, "hooks", hook.event, hook.position[0], "hooks", hook.position[1])
    allowed = {name: env.get(name, "") for name in entry.get("allowedEnvVars") or ()}
    variable = re.compile(r"\$\{([A-Z_][A-Z0-9_]*)\}|\$([A-Z_][A-Z0-9_]*)")
    headers = {"Content-Type": "application/json"} | {
        name: variable.sub(lambda found: allowed.get(found[1] or found[2], ""), str(value))
        for name, value in table_of(entry.get("headers")).items()
    }
    answers: list[Ran] = []
    began = time.monotonic()
    request = threading.Thread(target=lambda: answers.append(_ask(hook.command, data, headers, timeout)), daemon=True)
    request.start()
    while not answers and time.monotonic() < began + timeout:
        check_not_stopped()
        request.join(TICK)
    seconds = time.monotonic() - began
    return answers[0]._replace(seconds=seconds) if seconds < timeout else Ran.too_long(timeout)


def _ask(url: str, data: bytes, headers: dict[str, str], timeout: float) -> Ran:
    from http.client import HTTPException
    from urllib import request

    opener = request.OpenerDirector()  # With no handler for redirects, which the client does not follow.
    for handler in (request.ProxyHandler(), request.HTTPHandler(), request.HTTPSHandler()):
        opener.add_handler(handler)
    try:
        with opener.open(request.Request(url, data, headers), timeout=timeout) as reply:
            failure = "" if 200 <= reply.status < 300 else f"it answered HTTP {reply.status}"
            return Ran(0, output=reply.read(LONGEST_OUTPUT).decode(errors="replace"), failure=failure)
    except (OSError, ValueError, HTTPException) as error:
        return Ran(0, failure=f"the request failed ({getattr(error, 'reason', error)})")
