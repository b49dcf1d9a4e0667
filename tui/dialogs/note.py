"""Asks for the words of a note."""

from collections.abc import Callable

from textual.app import ComposeResult

from gatewatch.control.requests import explanation
from gatewatch.tui.dialogs.form import Form
from gatewatch.tui.spans import Span
from gatewatch.tui.widgets.text_pane import TextPane

_FREE = {"Note": "What the agent should know"}
_TEMPLATE = {
    "Scope": "What is refused, and what is not",
    "Reason": "Why it is refused",
    "Alternative": "What to do instead",
}


class NoteDialog(Form):
    """Free text, or for a gate the template of scope, reason and alternative."""

    AUTO_FOCUS = "Input"

    def __init__(self, session: str, gate: str, then: Callable[[str], object], wakes: bool = False) -> None:
        super().__init__()
        self._session, self._gate, self._then, self._wakes = session, gate, then, wakes
        self.LAST_FIELD_ACCEPTS = bool(gate)
        self._fields = {
            label: self.text_field(label.lower(), placeholder)
            for label, placeholder in (_TEMPLATE if gate else _FREE).items()
        }

    def compose(self) -> ComposeResult:
        intro = TextPane()
        intro.can_focus = False
        if self._gate:
            intro.show([f"{self._gate} keeps blocking. Its next refusal carries these words.", ""])
        elif self._wakes:
            intro.show(["The agent is at rest, so these words wake it.", ""])
        else:
            intro.show(["The agent gets these words at its next hook call, once.", ""])
        rows = [self.row(label, field) for label, field in self._fields.items()]
        yield self.frame(f"Note to {self._session}", intro, *rows, self.buttons("Review" if self._gate else "Send"))

    def accept(self) -> None:
        values = [field.value for field in self._fields.values()]
        text = explanation(*values) if self._gate else values[0].strip()
        if not text:
            self.query_one(TextPane).show([Span("The note is empty. Write something, or cancel.", "attention"), ""])
        elif self.app.screen is self:
            self.action_close()
            self._then(text)
