"""Runs one hook as Gemini CLI would, and reads its answer as Gemini CLI does."""

import orjson

from gatewatch.collectors.base import Record
from gatewatch.collectors.gemini.hook_words import is_crash
from gatewatch.collectors.gemini.inventory import DEFAULT_TIMEOUT, Reading
from gatewatch.collectors.gemini.sources import Launch
from gatewatch.collectors.records import table_of, text_field
from gatewatch.control.hook_runner import Ran, client_environment, run_program
from gatewatch.control.hook_verdict import HookVerdict, failed
from gatewatch.model.session import Session
from gatewatch.model.setup import HookDef

_NO_REASON = "No reason provided"


def replay(session: Session, given: Record, hook: HookDef) -> HookVerdict:
    """The client waits until the hook's children have closed its streams too."""
    command, data = ["bash", "-c", hook.line], orjson.dumps(given)
    env, timeout = hook_environment(session, hook), hook.timeout or DEFAULT_TIMEOUT
    return verdict_of(hook, run_program(command, data, session.project, env, timeout, sockets=True, linger=None))


def hook_environment(session: Session, hook: HookDef) -> dict[str, str]:
    env = client_environment(session)
    reading = Reading(session.config_dir, session.project, session.id, Launch(env))
    same = (each for each in reading.setup().hooks if (each.event, each.identity) == (hook.event, hook.identity))
    return env | reading.variables | next((reading.own_env[each] for each in same), {})


def verdict_of(hook: HookDef, ran: Ran) -> HookVerdict:
    """JSON counts whatever the exit status. Other text refuses with any status but 0 and 1, and silence never does."""
    if ran.status is None:
        return failed(hook, ran)
    said = ran.output.strip() or ran.errors.strip()
    try:
        parsed = orjson.loads(said)
        answer = table_of(orjson.loads(parsed) if isinstance(parsed, str) else parsed)
    except ValueError:
        if said and ran.status > 1:
            crashed = ran.status in (126, 127) or is_crash(said)
            return HookVerdict(ran, "exit", said, f"it failed with exit status {ran.status}" * crashed)
        answer = {}
    reason = text_field(answer, "stopReason") * (answer.get("continue") is False) or text_field(answer, "reason")
    if answer.get("continue") is False:
        # At a stop that lets the turn end, whatever other hooks say.
        return HookVerdict(ran) if hook.event == "Stop" else HookVerdict(ran, "halt", reason or _NO_REASON)
    if answer.get("decision") in ("deny", "block"):
        return HookVerdict(ran, "decision", reason or _NO_REASON)
    if answer.get("decision") == "ask" and hook.event == "PreToolUse":
        return HookVerdict(ran, "ask", text_field(answer, "systemMessage") or reason)
    if ran.status:
        return failed(hook, ran, "it exited 2 with nothing that the client takes for a refusal" * (ran.status == 2))
    return HookVerdict(ran)
