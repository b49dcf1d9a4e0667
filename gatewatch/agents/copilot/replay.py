"""Runs one hook as Copilot would, and reads its answer as Copilot does."""

from contextlib import suppress

import orjson

from gatewatch.collectors.base import Record
from gatewatch.collectors.copilot.config_files import ConfigFiles
from gatewatch.collectors.copilot.hook_ends import block_reason
from gatewatch.collectors.copilot.hook_input import claude_style
from gatewatch.collectors.copilot.hook_table import read_entries
from gatewatch.collectors.copilot.inventory import fill_plugin_root
from gatewatch.collectors.copilot.names import is_claude_style
from gatewatch.collectors.records import table_of, text_field
from gatewatch.control.hook_runner import DEFAULT_TIMEOUT, Ran, client_environment, run_program
from gatewatch.control.hook_verdict import HookVerdict, failed
from gatewatch.model.session import Session
from gatewatch.model.setup import HookDef
from gatewatch.system.file_view import OURS

_SHELL = ("/bin/bash", "--norc", "--noprofile", "-c")
_BLOCKING = ("Stop", "SubagentStop", "PostToolUse", "UserPromptSubmit")


def replay(session: Session, given: Record, hook: HookDef) -> HookVerdict:
    command = [fill_plugin_root(word, hook.plugin_root) for word in hook.argv] or [*_SHELL, hook.resolved]
    data = orjson.dumps(claude_style(given, hook.event) if is_claude_style(hook.written_event) else given)
    env, timeout = hook_environment(session, hook), hook.timeout or DEFAULT_TIMEOUT
    ran = run_program(command, data, hook.runs_in(session.project), env, timeout, sockets=False, linger=None)
    return verdict_of(hook, ran)


def hook_environment(session: Session, hook: HookDef) -> dict[str, str]:
    return client_environment(session) | {"COPILOT_CLI": "1"} | dict(hook.folders) | _declared_variables(hook)


def _declared_variables(hook: HookDef) -> dict[str, str]:
    """They may be secrets, so no definition holds them."""
    with suppress(ValueError):
        for entry in read_entries(ConfigFiles(OURS).read(hook.source, lenient=True).content.get("hooks")):
            if (entry.written_event, entry.position) == (hook.written_event, hook.position):
                return {name: fill_plugin_root(value, hook.plugin_root) for name, value in entry.handler.env.items()}
    return {}


def verdict_of(hook: HookDef, ran: Ran) -> HookVerdict:
    """JSON counts with exit status 0 or 2. Any other end denies a call, but for a timeout, and blocks nothing else."""
    if ran.timed_out:
        return HookVerdict(ran, failure=ran.failure)
    if ran.status not in (0, 2):
        return failed(hook, ran)
    answer = _answer(ran.output)
    if hook.event == "PreToolUse":
        nested = table_of(answer.get("hookSpecificOutput")) if is_claude_style(hook.written_event or hook.event) else {}
        answer |= nested
        decision, reason = answer.get("permissionDecision"), text_field(answer, "permissionDecisionReason")
        if ran.status == 2:
            return HookVerdict(ran, "exit", reason or "hook exited with code 2")
        if decision in ("deny", "ask"):
            return HookVerdict(ran, "deny" if decision == "deny" else "ask", reason or "No reason provided")
    elif hook.event == "PermissionRequest" and (ran.status == 2 or answer.get("behavior") == "deny"):
        return HookVerdict(ran, "behavior", text_field(answer, "message"))
    elif hook.event in _BLOCKING and (reason := block_reason(answer)):
        return HookVerdict(ran, "decision", reason)
    return HookVerdict(ran, failure="it exited 2, which blocks nothing here under Copilot CLI" * (ran.status == 2))


def _answer(output: str) -> Record:
    """All but the lines that report progress must be one JSON object."""
    return _parsed("\n".join(line for line in output.split("\n") if _parsed(line).get("type") != "progress"))


def _parsed(text: str) -> Record:
    with suppress(ValueError):
        return table_of(orjson.loads(text))
    return {}
