"""Runs one hook as Codex would, and reads its answer as Codex does.

A plugin's hook is not given its data folder.
"""

import os
import pwd

import orjson

from gatewatch.collectors.base import Record
from gatewatch.collectors.codex.outcomes import is_crash
from gatewatch.collectors.records import table_of
from gatewatch.control.hook_runner import DEFAULT_TIMEOUT, Ran, client_environment, run_program
from gatewatch.control.hook_verdict import HookVerdict, failed, json_refusal
from gatewatch.hook_events import holds
from gatewatch.model.session import Session
from gatewatch.model.setup import HookDef

_KEYS = {"continue", "stopReason", "suppressOutput", "systemMessage", "decision", "reason", "hookSpecificOutput"}


def replay(session: Session, given: Record, hook: HookDef) -> HookVerdict:
    """Codex waits until the hook's children have closed its streams too. Only the input follows a call's folder."""
    command = [pwd.getpwuid(os.getuid()).pw_shell, "-c", hook.resolved]
    env, timeout = hook_environment(session, hook), hook.timeout or DEFAULT_TIMEOUT
    ran = run_program(command, orjson.dumps(given), session.project, env, timeout, sockets=False, linger=None)
    return verdict_of(hook, ran)


def hook_environment(session: Session, hook: HookDef) -> dict[str, str]:
    root = dict.fromkeys(("PLUGIN_ROOT", "CLAUDE_PLUGIN_ROOT"), hook.plugin_root) if hook.plugin_root else {}
    return client_environment(session) | root


def verdict_of(hook: HookDef, ran: Ran) -> HookVerdict:
    """JSON counts only with exit status 0, and a refusal only with a reason."""
    if ran.status == 2 and ran.errors.strip():
        return HookVerdict(ran, "exit", ran.errors, "it failed with exit status 2" * is_crash(ran.errors))
    if ran.status != 0:
        return failed(hook, ran, "it exited 2 with no reason on stderr" * (ran.status == 2))
    if not ran.output.lstrip().startswith("{"):
        return HookVerdict(ran)
    try:
        answer = table_of(orjson.loads(ran.output))
    except ValueError as error:
        return failed(hook, ran, f"the client rejects its JSON ({error})")
    refusal, specific = json_refusal(answer, hook.event), table_of(answer.get("hookSpecificOutput"))
    if unknown := answer.keys() - _KEYS:
        flaw = f"it has the key {min(unknown)}"
    elif specific and "hookEventName" not in specific:
        flaw = "it has no hookEventName"
    elif refusal is None or (
        holds(hook.event) == "stop" and (refusal[0] == "context" or not answer.get("continue", 1))
    ):
        return HookVerdict(ran)
    elif refusal[0] == "ask" or (refusal[0] == "halt" and hook.event == "PreToolUse"):
        flaw = f"a {hook.event} hook cannot {refusal[0]}"
    elif refusal[1].strip() or refusal[0] == "halt":
        return HookVerdict(ran, *refusal)
    else:
        flaw = "it refuses with no reason"
    return failed(hook, ran, f"the client rejects its JSON ({flaw})")
