"""Puts one run of a hook into words."""

from typing import Literal

from gatewatch.control.hook_verdict import HookVerdict
from gatewatch.control.trial.cases import Case
from gatewatch.control.trial.doubts import label_of
from gatewatch.control.trial.subject import Subject
from gatewatch.hook_events import HOOK_EVENTS, holds
from gatewatch.masking import mask_start, safe
from gatewatch.model.setup import HookDef
from gatewatch.model.trial import Run, Verdict
from gatewatch.text import clean, lazy_pattern

_SHOWN = 4000
_COLOUR = lazy_pattern(r"\x1b\[[0-9;]*m")


def describe(
    subject: Subject, hook: HookDef, call: Literal["refused", "passed"], case: Case, verdict: HookVerdict | None
) -> Run:
    """With no verdict, the hook's matcher does not fit the call."""
    about = (label_of(subject, hook), safe(hook.command), hook.source, call, case.words)
    if verdict is None:
        return Run(*about, "unmatched", False, "The client would not run the hook: its matcher or `if` does not fit.")
    ran = verdict.ran
    texts = map(_shown, (verdict.reason, ran.output, ran.errors))
    return Run(
        *about, _word(verdict), verdict.blocks, _effect(hook, verdict), round(ran.seconds, 3), ran.status, *texts
    )


def _word(verdict: HookVerdict) -> Verdict:
    if verdict.failure:
        return "timeout" if verdict.ran.timed_out else "crash"
    return "ask" if verdict.refusal == "ask" else "block" if verdict.blocks else "pass"


def _effect(hook: HookDef, verdict: HookVerdict) -> str:
    what = HOOK_EVENTS[hook.event].refuses
    to_a_person = hook.event == "PermissionRequest"
    if verdict.failure:
        onward = "leave the call to a person" if to_a_person else f"let the {what} through unchecked"
        return f"The client would {'take that for a refusal' if verdict.blocks else onward}: {safe(verdict.failure)}."
    if verdict.refusal == "ask":
        return "The client would ask a person, and refuse the call if there is none."
    if verdict.refusal == "halt":
        return "The client would end the run."
    if not verdict.blocks:
        return "The hook does not deny the call." if to_a_person else f"It does not stop the {what}."
    effects = {"stop": "send the agent back to work", "result": "hand the agent this objection"}
    return f"The client would {effects.get(holds(hook.event) or '', f'refuse the {what}')}."


def _shown(text: str) -> str:
    """A colour inside a secret would hide it from the masking."""
    masked = mask_start(_COLOUR.sub("", text[: 50 * _SHOWN]).strip(), _SHOWN + 1)
    return clean(masked[:_SHOWN] + "…" * (len(masked) > _SHOWN))
