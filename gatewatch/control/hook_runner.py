"""Runs one hook as its client would, and reads its verdict. The hook has its usual side effects; no tool runs."""

import os
import signal
import subprocess
import tempfile
from typing import NamedTuple

import orjson

from gatewatch.collectors.base import Record
from gatewatch.collectors.records import table_of, text_field
from gatewatch.model.session import Session
from gatewatch.model.setup import HookDef
from gatewatch.system.liveness import running
from gatewatch.system.processes import environment

DEFAULT_TIMEOUT = 600.0
LONGEST_OUTPUT = 16 << 20


class HookVerdict(NamedTuple):
    blocks: bool
    reason: str = ""
    failure: str = ""
    """How it crashed, if it did."""


def client_environment(session: Session) -> dict[str, str]:
    client = running(session.process.pid, session.process.started) if session.process else None
    return (environment(client) if client else {}) or dict(os.environ)


def run_hook(hook: HookDef, command: list[str], given: Record, env: dict[str, str]) -> HookVerdict:
    """Through files, since a background child of the hook could hold a pipe open."""
    with tempfile.TemporaryFile() as data, tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        os.pwrite(data.fileno(), orjson.dumps(given) + b"\n", 0)
        with subprocess.Popen(
            command, stdin=data, stdout=output, stderr=errors, env=env, cwd=given["cwd"], start_new_session=True
        ) as process:
            try:
                status = process.wait(hook.timeout or DEFAULT_TIMEOUT)
            except BaseException:
                os.killpg(process.pid, signal.SIGKILL)
                raise
        return verdict_of(hook, status, *(os.pread(file.fileno(), LONGEST_OUTPUT, 0) for file in (output, errors)))


def verdict_of(hook: HookDef, status: int, output: bytes, errors: bytes) -> HookVerdict:
    if (reason := _json_refusal(output, hook.event)) is not None:
        return HookVerdict(True, reason)
    if status == 2:
        return HookVerdict(True, errors.decode(errors="replace"))
    return HookVerdict(False, failure=f"it exited {status}" if status else "")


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
