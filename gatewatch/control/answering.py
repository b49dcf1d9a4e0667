"""Plans the operator's answer to one prompt, for any client. The driver says which are open, and delivers it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

from gatewatch.control.offers import refuse
from gatewatch.control.plan import Context, Outcome, Plan
from gatewatch.control.requests import Answer
from gatewatch.errors import GatewatchError, UsageError
from gatewatch.masking import MASK
from gatewatch.model.questions import cautions, parts_of, whole_call
from gatewatch.model.session import Question, Session
from gatewatch.text import encodable, one_line, plural

Behavior = Literal["allow", "deny"]
Deliver = Callable[[Context, str, Behavior, list[str]], Outcome]
"""Takes a question's id. The words answer its parts, or are what the agent is told of a deny."""

_LIKE_A_VERDICT = ("y", "yes", "ok", "okay", "approve", "accept", "allow", "n", "no", "reject", "deny")


def _chosen(session: Session, prompts: list[Question], wanted: str | None) -> Question:
    listed = "".join(f"\n  {question.id}  {question.words}" for question in prompts)
    fitting = [question for question in prompts if wanted in (None, question.id)]
    if not fitting:
        named = "the prompt" if wanted is None else f"question {wanted!r}"
        raise GatewatchError(f"{named} is no longer open, so nothing was sent{listed and '. Open now:'}{listed}")
    if len(fitting) > 1:
        raise GatewatchError(f"{session.title} has {len(prompts)} prompts open; name one with --question:{listed}")
    return fitting[0]


def _meaning(request: Answer, question: Question) -> tuple[Behavior, list[str]]:
    """Words alone answer a question. To any other prompt they are a deny that says what to do instead."""
    verdict, words = request.verdict, [encodable(word.strip()) for word in request.words]
    said = " ".join(words).strip()
    if verdict is None and not said:
        raise UsageError("the answer is empty; give allow, deny or some words")
    if question.kind == "question" and verdict != "deny":
        parts = parts_of(question.input)
        if len(words) != len(parts) or not all(words):
            asked = "".join(f"\n  {part.text} ({' | '.join(label for label, _ in part.options)})" for part in parts)
            raise UsageError(f"it asks {plural(len(parts), 'question')}; give one quoted answer to each:{asked}")
        for part, word in zip(parts, words, strict=True):
            if sum(MASK in label and label in word for label, _ in part.options) > 1:
                raise GatewatchError("masking has made its options alike; answer in the session's own terminal")
        return "allow", words
    if verdict == "allow":
        if said:
            raise UsageError("an allow takes no words; `gatewatch note` gives the agent some")
        return "allow", []
    if verdict is None and said.casefold().rstrip(".!") in _LIKE_A_VERDICT:
        raise UsageError(f"say allow or deny: {said!r} would deny the call with that word")
    return "deny", [said] if said else []


def refuse_allow(cause: str) -> None:
    refuse(cause and f"{cause}. Deny it here, or answer in the session's own terminal")


def _fields(question: Question) -> list[str]:
    """Further lines are marked, so that none can pass for gatewatch's own."""
    return [f"{name}: {value}".replace("\n", "\n           | ") for name, value in whole_call(question)]


def _shown(session: Session, question: Question) -> Outcome:
    ways = "deny" if question.why_not_allow else "TEXT...|deny" if question.kind == "question" else "allow|deny|TEXT"
    notes = [*cautions(question), *([f"No allow: {question.why_not_allow}."] if question.why_not_allow else [])]
    how = f"To answer: gatewatch answer {session.short_id} {ways} --question {question.id}"
    return Outcome("\n".join([question.words, *_fields(question), *notes, how]), result="shown")


def plan_answer(context: Context, session: Session, request: Answer, prompts: list[Question], deliver: Deliver) -> Plan:
    if not context.by_operator:
        raise GatewatchError("no policy answers a prompt")
    question = _chosen(session, prompts, request.question)
    if request.verdict is None and not request.words:
        return Plan("answer", f"Answer {session.title}", [], [], lambda _: _shown(session, question), [], [session.id])
    behavior, words = _meaning(request, question)
    if behavior == "allow":
        refuse_allow(question.why_not_allow)

    def apply(context: Context) -> Outcome:
        outcome = deliver(context, question.id, behavior, words)
        return replace(outcome, message=f"“{one_line(question.words, 50)}” {outcome.message}")

    if behavior == "deny":
        changes = [f"Deny this {question.tool} call" + "".join(f", and tell the agent: {said}" for said in words)]
    elif question.kind == "question":
        changes = [f"{part.text} Answer: {said}" for part, said in zip(parts_of(question.input), words, strict=True)]
    elif question.kind == "plan":
        changes = ["Approve this plan, which ends plan mode"]
    else:
        changes = [f"Allow this one {question.tool} call"]
    if question.kind != "question" or behavior == "deny":
        changes += _fields(question)
    title, target = f"Answer {session.title}", f"{question.id} {question.words}"
    reason = ": ".join([behavior, *(["; ".join(words)] if words else [])])
    return Plan("answer", title, changes, [session.label], apply, cautions(question), [session.id], target, reason)
