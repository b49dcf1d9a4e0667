"""The causes that are no hook, and that no other spelling of a call avoids."""

import re
from typing import Literal, NamedTuple

from gatewatch.model.refusal import Refusal
from gatewatch.text import lazy_pattern

Cause = Literal["classifier", "classifier-down", "approvals", "sandbox"]


class Words(NamedTuple):
    subject: str
    summary: str
    action: str


WORDS: dict[Cause, Words] = {
    "classifier": Words(
        "auto mode refuses",
        "The auto mode classifier refused the calls",
        "Tell the agent what it may do, or allow the calls in the session's permissions.",
    ),
    "classifier-down": Words(
        "auto mode is down",
        "The auto mode classifier could not judge the calls",
        "Leave auto mode, or wait until its classifier answers again. Then tell the agent to carry on.",
    ),
    "approvals": Words(
        "approvals are down",
        "The request for approval reached nobody",
        "Restart the program that hosts the session and answers its prompts, then resume the session.",
    ),
    "sandbox": Words(
        "sandbox cannot start",
        "The sandbox could not start",
        "Mend what the sandbox's error names, from outside the session. Then tell the agent to carry on.",
    ),
}

_UNJUDGED = lazy_pattern(r"could not evaluate|cannot determine the safety|(?:temporarily|is) unavailable", re.I)
_NO_CHANNEL = lazy_pattern(r"permission request failed|(?:stream|channel) closed|permission prompt tool", re.I)
# The sandbox's own error comes first, since the command never ran. One that a program prints later is not it.
_NO_SANDBOX = lazy_pattern(
    r"(?:(?:Exit code:? \d+|Error:)\s+)?(?:(?:bwrap|sandbox-exec|apply-seccomp): (?!execvp)"
    r"|[Ss]andbox(?:ing)? (?:failed to|could not|is required but|required but)"
    r"|Failed to (?:create bridge sockets|(?:initiali[sz]e|start) (?:the )?sandbox))"
)


def cause_of_refusal(refusal: Refusal) -> Cause | None:
    if refusal.kind == "classifier":
        return "classifier-down" if _UNJUDGED.search(refusal.message[:300]) else "classifier"
    if refusal.kind in ("approval", "other") and _NO_CHANNEL.search(refusal.message[:200]):
        return "approvals"
    return cause_of_failure(refusal.message) if refusal.kind in ("rule", "other") else None


def cause_of_failure(text: str) -> Cause | None:
    return "sandbox" if _NO_SANDBOX.match(text) else None
