"""Runs one hook as its client would, and reads its verdict. The hook has its usual side effects; no tool runs."""

import os
import pwd
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path
from string import Template
from typing import NamedTuple

import orjson

from gatewatch.agents.claude.settings_edit import read_settings
from gatewatch.collectors.base import Record
from gatewatch.collectors.records import table_of, text_field
from gatewatch.errors import GatewatchError
from gatewatch.model.session import Session
from gatewatch.model.setup import HookDef
from gatewatch.system.liveness import running
from gatewatch.system.processes import environment

RUNNABLE_FORMS = ("shell", "exec", "http")
_DEFAULT_TIMEOUT = 600.0
_LONGEST_OUTPUT = 16 << 20
# These reach the live session.
_WITHHELD = "CLAUDE_CODE_MESSAGING_"


class HookVerdict(NamedTuple):
    blocks: bool
    reason: str = ""
    failure: str = ""
    """How it crashed, if it did."""


def run_hook(session: Session, hook: HookDef, given: Record) -> HookVerdict:
    data, env = orjson.dumps(given) + b"\n", _environment(session, hook)
    timeout = hook.timeout or _DEFAULT_TIMEOUT
    try:
        if hook.form == "http":
            status, output, errors = 0, _post(hook, data, env, timeout), b""
        else:
            status, output, errors = _run(_command(session, hook, env), data, env, given["cwd"], timeout)
    except subprocess.TimeoutExpired:
        return HookVerdict(False, failure="it timed out")
    except (OSError, ValueError) as error:
        return HookVerdict(False, failure=str(error))
    if (reason := _json_refusal(output, hook.event)) is not None:
        return HookVerdict(True, reason)
    if status == 2:
        return HookVerdict(True, errors.decode(errors="replace"))
    return HookVerdict(False, failure=f"it exited {status}" if status else "")


def _environment(session: Session, hook: HookDef) -> dict[str, str]:
    client = running(session.process.pid, session.process.started) if session.process else None
    env = (environment(client) if client else {}) or dict(os.environ)
    if not session.shim_reaches:
        return env
    for file in session.setup.files:
        with suppress(GatewatchError, AttributeError):
            env |= {name: str(value) for name, value in read_settings(Path(file)).get("env").items()}
    env |= {"CLAUDECODE": "1", "CLAUDE_PROJECT_DIR": session.project, "CLAUDE_CODE_SESSION_ID": session.id}
    env |= {"CLAUDE_PID": str(session.process.pid)} if session.process else {}
    env |= {"CLAUDE_PLUGIN_ROOT": hook.plugin_root} if hook.plugin_root else {}
    return {name: value for name, value in env.items() if not name.startswith(_WITHHELD)}


def _command(session: Session, hook: HookDef, env: dict[str, str]) -> list[str]:
    if hook.form == "shell":
        return ["/bin/sh" if session.shim_reaches else pwd.getpwuid(os.getuid()).pw_shell, "-c", hook.command]
    words = list(hook.argv)
    for name in ("CLAUDE_PROJECT_DIR", "CLAUDE_PLUGIN_ROOT"):
        words = [word.replace(f"${{{name}}}", env.get(name, "")) for word in words]
    return words


def _run(command: list[str], data: bytes, env: dict[str, str], cwd: str, timeout: float) -> tuple[int, bytes, bytes]:
    """Through files, since a background child of the hook could hold a pipe open."""
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        os.pwrite(given.fileno(), data, 0)
        with subprocess.Popen(
            command, stdin=given, stdout=output, stderr=errors, env=env, cwd=cwd, start_new_session=True
        ) as process:
            try:
                status = process.wait(timeout)
            except BaseException:
                os.killpg(process.pid, signal.SIGKILL)
                raise
        return status, os.pread(output.fileno(), _LONGEST_OUTPUT, 0), os.pread(errors.fileno(), _LONGEST_OUTPUT, 0)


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
            return bytes(reply.read(_LONGEST_OUTPUT))
    except HTTPException as error:
        raise ValueError(f"its answer was not HTTP: {error!r}") from None


def _json_refusal(output: bytes, event: str) -> str | None:
    """The reason, which may be empty; None if the output refuses nothing."""
    try:
        answer = table_of(orjson.loads(output))
    except orjson.JSONDecodeError:
        return None
    specific = table_of(answer.get("hookSpecificOutput"))
    if specific.get("permissionDecision") == "deny":
        return text_field(specific, "permissionDecisionReason") or text_field(answer, "reason")
    if (decision := table_of(specific.get("decision"))).get("behavior") == "deny":
        return text_field(decision, "message")
    if answer.get("decision") == "block":
        return text_field(answer, "reason")
    return (text_field(specific, "additionalContext") or None) if event.endswith("Stop") else None
