"""What a waiting session asks, as far as its transcript tells."""

import json
import shlex
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, Literal

from gatewatch.detect.tracker import Tracker
from gatewatch.events import ToolCall
from gatewatch.masking import mask, mask_within
from gatewatch.model.finding import Finding
from gatewatch.model.process import Process
from gatewatch.model.questions import kind_of, question_about
from gatewatch.model.session import Question, Session

_DELEGATING = ("Agent", "Task")
_CLOCK_SLACK = 2.0
_QUOTES = str.maketrans("", "", "\"'\\")


def open_questions(waiting_for: str, threads: Iterable[Tracker], process: Process | None) -> list[Question]:
    """A transcript does not say which open call is asked about. A thread's calls ask in turn, so its first is taken."""
    if waiting_for not in ("", "permission prompt", "input needed") and not waiting_for.startswith("approve "):
        return []
    calls = [call for thread in threads if thread.turn.ending is None and (call := _first_waiting(thread, process))]
    calls = [call for call in calls if call.tool not in _DELEGATING] or calls
    if not calls:
        kind: Literal["question", "permission"] = "question" if waiting_for == "input needed" else "permission"
        return [Question("", kind, "", "A prompt whose call is not in the transcript")] if waiting_for else []
    call = max(calls, key=lambda call: call.time)
    question = question_about(call.tool, _input_of(call))
    if len(calls) > 1:
        question.words = f"Probably: {question.words}"
    return [question]


def call_in_words(call: ToolCall) -> str:
    """A question or a plan reads as it was asked, unless its input was cut."""
    given = _input_of(call) if kind_of(call.tool) != "permission" else {}
    return question_about(call.tool, given).words if given else call.input


def advise_on_prompt(session: Session, finding: Finding) -> None:
    finding.command = session.command("attach")
    if session.offers.get("attach") and (session.container or session.out_of_sight):
        finding.action = "Answer it in its own terminal."
    if not session.questions:
        return
    question = session.questions[0]
    if question.tool:
        finding.evidence = [line for each in session.questions for line in (_asked(each), *each.notes)]
        finding.subject = f"approve: {_asked(question)}" if question.kind == "permission" else question.words
    if question.needs_install:
        finding.action += " After `gatewatch install --answers`, the next prompt can be answered from here."
    if not session.can("answer"):
        return
    finding.explanation = "Nothing happens until somebody answers, here or in its terminal."
    if question.why_not_allow:
        finding.action = f"Attach to it and answer, or deny it with `answer`: {question.why_not_allow}."
    else:
        finding.action = "Read what it asks, and answer it."
        finding.command = f"gatewatch answer {shlex.quote(session.short_id)} --question {question.id}"


def is_running(command: str, since: float, process: Process | None) -> bool:
    """Whether the client has started this masked shell command since then, which shows that it was approved."""
    wanted = f"eval {command}".translate(_QUOTES)[:500]
    children = process.children if process else ()
    return any(child.started >= since and wanted in child.command.translate(_QUOTES) for child in children)


def _first_waiting(thread: Tracker, process: Process | None) -> ToolCall | None:
    calls = sorted(thread.calls.values(), key=lambda call: call.tool in _DELEGATING)
    first = calls[0] if calls else None
    return (
        None if first and first.shell and is_running(mask(first.input), first.time - _CLOCK_SLACK, process) else first
    )


def _input_of(call: ToolCall) -> dict[str, Any]:
    """A tracker keeps only the command, the path, or the start of the rest."""
    if call.shell or call.path:
        return {"command" if call.shell else "file_path": mask(call.input)}
    with suppress(ValueError, RecursionError):
        if isinstance(given := json.loads(mask(call.input)), dict):
            return dict(mask_within(given))
    return {}


def _asked(question: Question) -> str:
    return question.words.removeprefix("Run ").removesuffix("?") if question.kind == "permission" else question.words
