"""Shows one prompt whole, and answers that prompt or none."""

import re
from typing import Literal

from textual import events, on
from textual.app import ComposeResult
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Button, Input

from gatewatch.control.requests import Answer, Preview
from gatewatch.model.questions import Part, cautions, parts_of, visible, whole_call
from gatewatch.model.session import Question, Session
from gatewatch.text import plural
from gatewatch.tui.actions.execution import carry_out
from gatewatch.tui.commands import Command
from gatewatch.tui.dialogs.form import Form
from gatewatch.tui.hosts.wording import title_of, whereabouts
from gatewatch.tui.paint import content, wrap
from gatewatch.tui.spans import Hanging, Paragraph, Span, field
from gatewatch.tui.widgets.bar import Bar
from gatewatch.tui.widgets.text_pane import TextPane

_VERBS = {"permission": ("Allow", "Deny"), "plan": ("Approve", "Reject"), "question": ("Answer", "Decline")}
_CLOSED = "This prompt has closed: it was answered elsewhere, or its client has ended. Nothing was sent."
_STALE = "Its host does not answer, so this prompt may have closed."


def _is_numbered(part: Part) -> bool:
    """Beside labels that are numbers, a second number would mislead."""
    return not any(label.strip().isdecimal() for label, _ in part.options)


def answer_to(part: Part, typed: str) -> str:
    """Numbers pick options, and anything else is sent as it is. Raises ValueError."""
    typed = typed.strip()
    if quoted := re.fullmatch(r'"([0-9 ,]+)"', typed):
        return quoted[1]
    if not (part.options and _is_numbered(part) and re.fullmatch(r"[0-9][0-9 ,]*", typed)):
        return typed
    picked = list(dict.fromkeys(map(int, re.findall("[0-9]+", typed))))
    if not all(1 <= number <= len(part.options) for number in picked):
        raise ValueError(f"The options are 1 to {len(part.options)}. Put a number in quotes to send it as it is.")
    if len(picked) > 1 and not part.several:
        raise ValueError("This question takes one option.")
    return ", ".join(part.options[number - 1][0] for number in picked)


def _part_text(part: Part, lead: str) -> list[Paragraph]:
    text: list[Paragraph] = [Span(lead + visible(part.text), "strong")]
    for number, (label, about) in enumerate(part.options, 1):
        mark = Span(f"  {number if _is_numbered(part) else '•'} ", "key")
        text.append(Hanging(mark, [visible(label), Span(f"  {visible(about)}", "muted")]))
    return text


class _CallPane(TextPane, can_focus=False):
    class Resized(Message): ...

    def on_resize(self) -> None:
        super().on_resize()
        self.post_message(self.Resized())


class AnswerDialog(Form):
    AUTO_FOCUS = "#part1, #cancel"

    def __init__(self, session: Session, question: Question) -> None:
        super().__init__()
        self._session, self._question = session, question
        self._parts = parts_of(question.input) if question.kind == "question" else []
        self._yes, self._no = _VERBS[question.kind]
        self._pane, self._status = _CallPane(), Bar("answer-status")
        self._problem, self._sending, self._stale = "", False, False
        self._fields = {"Words": self.text_field("words", f"Optional; told to the agent if you {self._no.lower()}")}
        if self._parts and not question.why_not_allow:
            self._fields = {
                f"Answer {number if self._parts[1:] else ''}": self.text_field(f"part{number}", _how_to_pick(part))
                for number, part in enumerate(self._parts, 1)
            }
        self.CHROME = Form.CHROME + len(self._fields)

    def compose(self) -> ComposeResult:
        rows = [self.row(label, entry) for label, entry in self._fields.items()]
        buttons = self.buttons(self._yes)
        buttons.compose_add_child(Button(content(self._no), id="deny", compact=True))
        title = f"Answer {title_of(self.dashboard.snapshot, self._session)}"
        yield self.frame(title, self._pane, self._status, *rows, buttons)

    def on_mount(self) -> None:
        self.query_one("#accept").display = not self._question.why_not_allow
        self._pane.show(self._text())
        self.watch(self._pane, "scroll_y", self._show_status)
        self.watch(self._pane, "virtual_size", self._show_status_soon)

    def _text(self, before_part: int | None = None) -> list[Paragraph]:
        question = self._question
        notes = [f"No {self._yes.lower()} is offered: {question.why_not_allow}."] if question.why_not_allow else []
        text: list[Paragraph] = [Hanging(Span("! ", "attention"), note) for note in (*notes, *cautions(question))]
        text += [""] if text else []
        for number, part in enumerate(self._parts[:before_part], 1):
            text += _part_text(part, f"{number}. " if self._parts[1:] else "")
        if not self._parts:
            fields = [("tool", visible(question.tool)), *whole_call(question), ("project", self._session.project)]
            fields += [("runs", where)] if (where := whereabouts(self._session)) else []
            width = min(20, max(len(name) for name, _ in fields)) + 2
            text += (field(name, value, width) for name, value in fields)
        return text

    def commands(self) -> list[Command]:
        return [*super().commands(), *self._pane.commands()]

    def redraw(self) -> None:
        session = self.dashboard.snapshot.session(self._session.id)
        is_open = session and any(each.id == self._question.id for each in session.questions)
        self._stale = bool(session and session.stale)
        if self.ASKS and self.is_mounted and not (is_open or self._sending):
            self._pane.show([Span(_CLOSED, "attention"), "", *self._text()], subject=_CLOSED)
            self.query_one("#deny").display, self._problem = False, ""
            self.offer_nothing()
        self._show_status()

    def _show_status(self) -> None:
        """What is wrong, what is out of view, or what would be sent."""
        line, below = [Span(self._problem, "stuck")], round(self._pane.max_scroll_y - self._pane.scroll_y)
        if not self._problem and below > 0:
            line = [Span(f"↓ {plural(below, 'more line')} below (pgdn)  ", "attention")]
        if not self._problem and (index := self._focused_part()) is not None:
            try:
                said = answer_to(self._parts[index], list(self._fields.values())[index].value)
                line += [Span("Sends: ", "muted"), Span(said)] if said else []
            except ValueError as error:
                line = [Span(str(error), "stuck")]
        self._status.show([(Span(_STALE, "stuck") if self._stale else line, "")])

    def _focused_part(self) -> int | None:
        fields = [] if "Words" in self._fields else list(self._fields.values())
        return next((index for index, entry in enumerate(fields) if entry is self.focused), None)

    @on(_CallPane.Resized)
    def _show_status_soon(self) -> None:
        self.call_after_refresh(self._show_status)

    def on_input_changed(self) -> None:
        self._problem = ""
        self._show_status()

    def on_descendant_focus(self) -> None:
        if (index := self._focused_part()) is not None:
            above = sum(len(wrap(paragraph, self._pane.room)) for paragraph in self._text(index)) if index else 0
            self._pane.scroll_to(y=above, animate=False)
        self._show_status()

    def _buttons(self) -> list[Button]:
        return [button for button in self.query(Button) if button.display]

    def after_field(self) -> Widget | None:
        return self.query_one("#deny") if "Words" in self._fields else super().after_field()

    def hint(self) -> str:
        if self.ASKS and isinstance(self.focused, Input) and "Words" in self._fields:
            return f"enter for {self._no} · esc to cancel"
        if self.ASKS and self.focused is self.query_one("#cancel"):
            return f"enter to cancel · → for {self._buttons()[1].label}"
        return super().hint().replace("the next field", "next")

    def take_key(self, event: events.Key) -> bool:
        if event.key in ("left", "right") and isinstance(self.focused, Button) and self.ASKS:
            buttons = self._buttons()
            step = buttons.index(self.focused) + (1 if event.key == "right" else -1)
            self.set_focus(buttons[min(max(step, 0), len(buttons) - 1)])
        elif event.key in ("pageup", "pagedown"):  # They must work from a text field too.
            self._pane.move(max(1, self._pane.size.height - 2) * (1 if event.key == "pagedown" else -1))
        else:
            return super().take_key(event)
        return True

    def on_button_pressed(self, event: Button.Pressed) -> None:
        if event.button.id == "deny":
            self._send("deny", [self._fields["Words"].value] if "Words" in self._fields else [])

    def accept(self) -> None:
        if "Words" in self._fields:
            if self._fields["Words"].value.strip():
                return self._complain(f"Words go only with {self._no}. Clear them to {self._yes.lower()}.")
            return self._send("allow", [])
        answers = []
        for part, entry in zip(self._parts, self._fields.values(), strict=True):
            try:
                answers.append(answer_to(part, entry.value))
                problem = "" if answers[-1] else "This question has no answer yet."
            except ValueError as error:
                problem = str(error)
            if problem:
                self.set_focus(entry)
                return self._complain(problem)
        return self._send("allow", answers)

    def _complain(self, problem: str) -> None:
        self._problem = problem
        self._show_status()

    def _send(self, verdict: Literal["allow", "deny"], words: list[str]) -> None:
        """This dialog has shown all that the plan would, so no second one asks."""
        dashboard, request = self.dashboard, Answer(self._session.id, verdict, words, self._question.id)

        def planned(plan: Preview) -> None:
            if self.app.screen is self:
                self.action_close()
                carry_out(dashboard, plan, request=request)
            self._sending = False

        def refused(cause: str) -> None:
            self._sending = False
            dashboard.toast(cause, "Nothing was sent", "error")

        if self.ASKS and not self._sending:
            self._sending = True
            dashboard.in_background(lambda: dashboard.host.plan(request), planned, refused)


def _how_to_pick(part: Part) -> str:
    if not (part.options and _is_numbered(part)):
        return "Your answer"
    return f"{'Numbers, such as 1,2' if part.several else 'A number'}, or your own words"
