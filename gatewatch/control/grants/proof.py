"""An inferred hook is only a suspect. It is opened once it has been seen to give the refusal that the operator saw."""

import subprocess
from collections.abc import Callable
from pathlib import Path

from gatewatch.collectors.transcript_end import latest_events
from gatewatch.control.hook_runner import HookVerdict
from gatewatch.control.plan import Context
from gatewatch.errors import GatewatchError
from gatewatch.events import Refused, ToolCall
from gatewatch.masking import mask
from gatewatch.model.session import Gate, Session
from gatewatch.model.setup import HookDef
from gatewatch.text import normalise, one_line, without_own_words

# What a client writes for a hook that gives no reason.
_STOCK_REASONS = ("Blocked by hook", "Hook PreToolUse", "Execution stopped by", "Permission denied by hook")


def prepare_proof(context: Context, session: Session, gate: Gate, hook: HookDef) -> Callable[[], None]:
    """Runs nothing yet. What it returns runs the hook on the refused call, and raises unless that bears it out."""
    driver = context.driver(session)
    by_log = driver.has_shim and hook.form == "shell"
    cure = "; with `gatewatch install`, the shim's log names a shell hook at its next call" if by_log else ""

    def unproven(cause: str) -> GatewatchError:
        return GatewatchError(f"{gate.label} is only inferred and {cause}, so it was not opened{cure}")

    if not context.by_operator:
        raise unproven("a policy never runs a hook to find out")
    if session.process is None and any(driver.container_signs(Path(session.config_dir), [session.project])):
        raise unproven("may belong in a container, outside which gatewatch will not run it")
    events = latest_events(session.files.get(gate.subagent or "", ""), session.format, session.id, gate.subagent)
    refusals = (event for event in reversed(events) if isinstance(event, Refused) and event.event == gate.event)
    refusal = next((each for each in refusals if _same_words(each.message, gate.message)), None)
    if refusal is None:
        raise unproven("its refusal is no longer near the end of the transcript")
    call = next((event for event in events if isinstance(event, ToolCall) and event.id == refusal.call), None)
    if (replay := driver.replay(session, gate, refusal, call)) is None:
        raise unproven("the transcript does not hold enough of the refused call to try it")

    def prove() -> None:
        try:
            verdict = replay(hook)
        except (OSError, ValueError, subprocess.TimeoutExpired) as error:
            timed_out = isinstance(error, subprocess.TimeoutExpired)
            verdict = HookVerdict(False, failure="it timed out" if timed_out else str(error))
        if verdict.failure:
            raise unproven(f"it failed when run on the refused call ({one_line(mask(verdict.failure))})")
        if not verdict.blocks:
            raise unproven("it lets the refused call pass: it has been mended, or a hook that is not known refused it")
        silent = not verdict.reason.strip() and (not gate.message or gate.message.startswith(_STOCK_REASONS))
        if not (silent or _same_words(verdict.reason, gate.message)):
            raise unproven(f"it refuses that call in other words ({one_line(mask(verdict.reason))})")

    return prove


def _same_words(reason: str, seen: str) -> bool:
    """A client may add to a reason, and paths and numbers may differ from call to call."""
    reason, seen = (normalise(mask(without_own_words(text))) for text in (reason, seen))
    return seen.startswith(reason) if reason else not seen
