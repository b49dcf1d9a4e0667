"""Asks for the few words that a request needs, and keeps them until the host has a plan for it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from textual.app import ComposeResult

from gatewatch.control.requests import Preview, Request
from gatewatch.tui.dialogs.form import Form
from gatewatch.tui.spans import Span
from gatewatch.tui.widgets.text_pane import TextPane


class Field(NamedTuple):
    key: str
    label: str
    placeholder: str
    value: str = ""


class FieldsDialog(Form):
    """It starts in the first `needed` field that is empty, or else in the last."""

    LAST_FIELD_ACCEPTS = True

    def __init__(
        self,
        title: str,
        intro: str,
        fields: Sequence[Field],
        request_of: Callable[[dict[str, str]], Request],
        then: Callable[[Request], object],
        button: str = "Review",
        needed: Sequence[str] = (),
    ) -> None:
        """`request_of` may raise ValueError."""
        super().__init__()
        self._heading, self._intro, self._button = title, intro, button
        self._request_of, self._then = request_of, then
        self._inputs = {each: self.text_field(each.key, each.placeholder, each.value) for each in fields}
        first = next((each for each in fields if each.key in needed and not each.value), fields[-1])
        self.AUTO_FOCUS = f"#{first.key}"  # type: ignore[misc]
        self.CHROME = Form.CHROME + len(fields)
        self._pane = TextPane()
        self._pane.can_focus = False

    def compose(self) -> ComposeResult:
        self._pane.show([self._intro, ""])
        rows = [self.row(each.label, field) for each, field in self._inputs.items()]
        yield self.frame(self._heading, self._pane, *rows, self.buttons(self._button))

    def _typed(self) -> dict[str, str]:
        return {each.key: field.value.strip() for each, field in self._inputs.items()}

    def accept(self) -> None:
        try:
            request = self._request_of(self._typed())
        except ValueError as error:
            self._refused(str(error))
        else:
            planned = partial(self._planned, self._typed(), request)
            self.dashboard.in_background(partial(self.dashboard.host.plan, request), planned, self._refused)

    def _planned(self, typed: dict[str, str], request: Request, _: Preview) -> None:
        if self.app.screen is self and typed == self._typed():
            self.action_close()
            self._then(request)

    def _refused(self, cause: str) -> None:
        if self in self.app.screen_stack:
            self._pane.show([Span(cause[:1].upper() + cause[1:], "attention"), ""])
