"""Says what the runs of a test show, and no more."""

from dataclasses import dataclass
from typing import NamedTuple

from gatewatch.control.hook_verdict import HookVerdict
from gatewatch.control.trial.cases import Case, gives, is_wordless, same_words
from gatewatch.control.trial.doubts import label_of
from gatewatch.control.trial.subject import Subject
from gatewatch.detect.attribution import suspects
from gatewatch.detect.diagnosis import fault_in
from gatewatch.detect.episodes.messages import bare_text
from gatewatch.detect.likeness import sort_of_call
from gatewatch.hook_events import HOOK_EVENTS, holds
from gatewatch.masking import safe
from gatewatch.model.finding import Diagnosis
from gatewatch.model.setup import HookDef
from gatewatch.text import plural


class Conclusion(NamedTuple):
    text: str
    passes: bool = False
    diagnosis: Diagnosis | None = None
    explanation: str = ""


@dataclass
class Seen:
    subject: Subject
    refused: Case
    passed: Case | None
    verdicts: dict[HookDef, HookVerdict]
    """On the refused call."""
    unrun: list[str]
    """What else may have given the refusal."""
    held_open: bool
    reads_transcript: bool
    own_environment: bool
    control: HookVerdict | None = None
    """On the call that once passed."""

    @property
    def givers(self) -> list[HookDef]:
        return [hook for hook, verdict in self.verdicts.items() if gives(verdict, self.subject.gate.message)]

    @property
    def found(self) -> HookDef | None:
        """With no words to know a refusal by, every other hook must have been seen to pass."""
        session, gate, _ = self.subject
        unsure = is_wordless(gate.message) and (self.unrun or any(each.failure for each in self.verdicts.values()))
        if gate.definition or unsure or len(givers := self.givers) != 1:
            return None
        return givers[0] if givers[0] in suspects(session.setup.hooks, gate) else None

    @property
    def hook(self) -> HookDef | None:
        """The one that the test is about."""
        return self.found or (next(iter(self.verdicts)) if len(self.verdicts) == 1 else None)


def conclude(seen: Seen) -> Conclusion:
    what = HOOK_EVENTS[seen.subject.gate.event].refuses
    if not (seen.verdicts or seen.unrun):
        return Conclusion(f"The client would no longer ask the hook about that {what}.", True)
    if not any(verdict.blocks for verdict in seen.verdicts.values()):
        return _goes_through(seen, what)
    if hook := seen.hook:
        return _still_refused(seen, hook, what)
    blockers = [hook for hook, verdict in seen.verdicts.items() if verdict.blocks]
    names = " and ".join(label_of(seen.subject, hook) for hook in seen.givers or blockers)
    if not seen.givers:
        return Conclusion(f"No hook gives that refusal now, but the {what} is refused in other words, by {names}.")
    return Conclusion(f"That refusal is given by {names}, so the test does not single out one hook.")


def _goes_through(seen: Seen, what: str) -> Conclusion:
    subject = seen.subject
    if seen.unrun:
        return Conclusion(
            f"No hook that was run refuses the {what}, but it is not known to pass: the refusal may have come from "
            f"{'; '.join(seen.unrun)}."
        )
    for hook, verdict in seen.verdicts.items():
        if verdict.failure:
            text = (
                f"This is no clean pass: {label_of(subject, hook)} gave no verdict, "
                f"since {safe(verdict.failure, 200)}. The client would let the {what} through unchecked."
            )
            if hook != seen.hook or not seen.own_environment:
                return Conclusion(text, True)
            return Conclusion(text, True, "broken", "It is broken: it failed when it was tested.")
    name = label_of(subject, seen.hook) if seen.hook else f"Each of {plural(len(seen.verdicts), 'hook')}"
    text = f"{name} now passes the refused {what}."
    if seen.held_open:
        return Conclusion(f"{text} That proves nothing, since the gate is held open.", True)
    if seen.control and (seen.control.blocks or seen.control.failure):
        return Conclusion(
            f"{text} But it {'refuses' if seen.control.blocks else 'fails on'} one that it once passed.", True
        )
    return Conclusion(f"{text} It refused nothing in this test, so check that it still stops what it should.", True)


def _still_refused(seen: Seen, hook: HookDef, what: str) -> Conclusion:
    gate, verdict, name = seen.subject.gate, seen.verdicts[hook], label_of(seen.subject, hook)
    same = gives(verdict, gate.message)
    text = f"{name} still refuses the {what}{'' if same else ', in other words'}."
    if seen.found:
        text = f"{name} gave that refusal, and still refuses the {what}."
    elif not (same or verdict.failure) and gate.attribution in ("inferred", "unknown"):
        return Conclusion(f"{text} It has changed, or the refusal was another hook's.")
    diagnosis, explanation = (
        _diagnose(seen, verdict) if same or seen.own_environment or not verdict.failure else (None, "")
    )
    if not (diagnosis or seen.passed) and holds(gate.event) == "call":
        return Conclusion(
            f"{text} No call is known to have passed it here, so nothing shows whether it is broken or guarding."
        )
    return Conclusion(f"{text} {explanation}".strip(), False, diagnosis, explanation)


def _diagnose(seen: Seen, verdict: HookVerdict) -> tuple[Diagnosis | None, str]:
    control, kind = seen.control, holds(seen.subject.gate.event)
    refused, passed = seen.refused.call, seen.passed and seen.passed.call
    if verdict.failure:
        return "broken", "It is broken: it fails, and the client takes that for a refusal."
    fault = fault_in(
        bare_text(safe(verdict.reason.replace(refused.input, "") if refused else verdict.reason, 2000)), kind != "call"
    )
    clean_pass = control is not None and not (control.blocks or control.failure)
    if fault:
        return (None, "") if clean_pass else ("broken", fault.explanation)
    if not (control and refused and passed):
        return None, ""
    if clean_pass and refused.tool == passed.tool and not seen.held_open:
        return (
            "guarding",
            f"It is a working guard: when tested, it refused this {refused.tool} call and passed another.",
        )
    # A gate that judges the work or the transcript refuses whatever call it is asked about.
    unlike = kind == "call" and not seen.reads_transcript and sort_of_call(refused) != sort_of_call(passed)
    if (
        unlike
        and control.blocks
        and same_words(control.reason.replace(passed.input, ""), verdict.reason.replace(refused.input, ""))
    ):
        return "broken", "It looks broken: when tested, it also refused a call that it once passed, in the same words."
    return None, ""
