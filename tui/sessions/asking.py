"""An open prompt in full: the call, the plan or the questions, and the choices."""

from gatewatch.model.questions import Part, parts_of, whole_call
from gatewatch.model.session import Question
from gatewatch.tui.spans import Line, Span, joined


def asked(question: Question) -> list[tuple[str, Line]]:
    """Labels and texts."""
    notes: list[tuple[str, Line]] = [("Note", Span(note, "attention")) for note in question.notes]
    if question.kind == "question" and (parts := parts_of(question.input)):
        return [*(line for part in parts for line in _part(part)), *notes]
    if question.kind == "plan" and isinstance(plan := question.input.get("plan"), str):
        lines: list[tuple[str, Line]] = [("Plan", plan)]
    elif question.input:
        fields = "\n".join(f"{name}: {text}" for name, text in whole_call(question))
        lines = [("Call", [Span(f"{question.tool} ", "accent"), fields])]
    else:
        lines = [("Asks", Span(question.words, "strong"))]
    return [*lines, ("Choices", joined(question.choices)), *notes] if question.choices else [*lines, *notes]


def _part(part: Part) -> list[tuple[str, Line]]:
    choices = [[Span(label, "strong"), Span(f"  {about}", "muted")] for label, about in part.options]
    asks: tuple[str, Line] = ("Asks", Span(part.text, "strong"))
    return [asks, ("Choices", joined(choices, "\n"))] if choices else [asks]
