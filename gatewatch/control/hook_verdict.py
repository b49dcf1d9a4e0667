"""What a client makes of a hook's answer, as far as the clients agree."""

from typing import NamedTuple

from gatewatch.collectors.base import Record
from gatewatch.collectors.records import table_of, text_field
from gatewatch.control.hook_runner import Ran
from gatewatch.hook_events import Answer, answers
from gatewatch.model.setup import HookDef


class HookVerdict(NamedTuple):
    ran: Ran
    refusal: Answer | None = None
    reason: str = ""
    failure: str = ""
    """How it crashed, if it did. With a refusal too, the client takes the crash for one."""

    @property
    def blocks(self) -> bool:
        return self.refusal is not None


def failed(hook: HookDef, ran: Ran, cause: str = "") -> HookVerdict:
    status = ran.status or 0
    cause = cause or ran.failure or (f"it was killed by signal {-status}" if status < 0 else f"it exited {status}")
    return HookVerdict(ran, "exit" if hook.fails_shut else None, failure=cause)


def json_refusal(answer: Record, event: str) -> tuple[Answer, str] | None:
    """With its reason, which may be empty."""
    specific = table_of(answer.get("hookSpecificOutput"))
    decision, permission = table_of(specific.get("decision")), specific.get("permissionDecision")
    reason, context = text_field(answer, "reason"), text_field(specific, "additionalContext")
    refusals: dict[Answer, tuple[bool, str]] = {
        "deny": (permission == "deny", text_field(specific, "permissionDecisionReason") or reason),
        "behavior": (decision.get("behavior") == "deny", text_field(decision, "message")),
        "decision": (answer.get("decision") == "block", reason),
        "halt": (answer.get("continue") is False, text_field(answer, "stopReason")),
        "ask": (permission == "ask", text_field(specific, "permissionDecisionReason")),
        "decline": (specific.get("action") == "decline", reason),
        "context": (bool(context), context),
    }
    return next(((name, words) for name, (given, words) in refusals.items() if given and name in answers(event)), None)
