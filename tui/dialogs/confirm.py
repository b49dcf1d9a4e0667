"""Shows what an action will change and whom it reaches, and carries out exactly what it showed."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from msgspec.structs import replace
from textual.app import ComposeResult
from textual.widget import Widget
from textual.widgets import Button, Checkbox

from gatewatch.control.requests import Bypass, Disable, EndTurn, Outcome, Preview, Request
from gatewatch.times import parse_duration
from gatewatch.tui.actions.execution import carry_out
from gatewatch.tui.commands import Command
from gatewatch.tui.dialogs.form import Form
from gatewatch.tui.paint import content
from gatewatch.tui.spans import Hanging, Paragraph, Span, Tone
from gatewatch.tui.widgets.text_pane import TextPane

Done = Callable[[Outcome], object] | None


class _Tick(Checkbox):
    """Its state shows in its shape, not only in its colour."""

    BUTTON_LEFT = BUTTON_RIGHT = ""  # Textual draws these in the colour of the ground.

    @property
    def BUTTON_INNER(self) -> str:  # type: ignore[override]
        return "[x]" if self.value else "[ ]"


class ConfirmDialog(Form):
    AUTO_FOCUS = "#cancel"

    def __init__(self, request: Request, done: Done) -> None:
        super().__init__()
        self._request, self._done = request, done
        self._pane = TextPane()
        self._pane.can_focus = False
        self._duration = self.text_field("duration", "30s, 10m, 2h", "10m")
        self._once = _Tick("one call only", compact=True)
        self._reason = self.text_field("reason", "Optional; kept in the audit trail")
        self._shown: tuple[Request, Preview] | None = None
        self._planning = False
        self._accepted: Request | None = None

    def compose(self) -> ComposeResult:
        self._pane.show([Span("Working out what would change…", "muted")])
        rows: list[Widget] = []
        if isinstance(self._request, Bypass | Disable):
            rows.append(self.row("For", self._duration, *([self._once] if isinstance(self._request, Bypass) else [])))
        if isinstance(self._request, Bypass | Disable | EndTurn):
            rows.append(self.row("Reason", self._reason))
        # No letter confirms: words typed outside a field must never open a gate.
        hint = "→ enter confirm · " + ("tab edit · " if rows else "") + "esc cancel"
        yield self.frame("Confirm", self._pane, *rows, self.buttons("Confirm", hint))

    def on_mount(self) -> None:
        self._replan()

    def commands(self) -> list[Command]:
        return [*super().commands(), *self._pane.commands()]

    def on_input_changed(self) -> None:
        self._replan()

    def on_checkbox_changed(self) -> None:
        self._replan()

    def field_entered(self) -> None:
        if self._shown:
            self.set_focus(self.query_one("#accept"))

    def _terms(self) -> Request | str:
        """The request with what has been typed, or what is wrong with that."""
        try:
            seconds = parse_duration(self._duration.value)
        except ValueError as error:
            return str(error)
        request, reason = self._request, self._reason.value.strip()
        if isinstance(request, Bypass):
            request = replace(request, once=self._once.value)
        if isinstance(request, Bypass | Disable):
            return replace(request, seconds=seconds, reason=reason)
        return replace(request, reason=reason) if isinstance(request, EndTurn) else request

    def _replan(self) -> None:
        terms = self._terms()
        if isinstance(terms, str):
            self._explain(terms)
        elif self._shown and self._shown[0] == terms:
            self._present(*self._shown)
        elif not self._planning:
            self._planning = True
            planned = partial(self._planned, terms)
            self.dashboard.in_background(partial(self.dashboard.host.plan, terms), planned, planned)

    def _planned(self, terms: Request, plan: Preview | str) -> None:
        self._planning = False
        if self not in self.app.screen_stack:
            return
        if terms != self._terms():
            self._replan()
        elif isinstance(plan, str):
            self._refuse(plan)
        elif not plan.changes and self.app.screen is self:  # It only tells something.
            self.action_close()
            carry_out(self.dashboard, plan, self._done)
        else:
            self._present(terms, plan)

    def _refuse(self, cause: str) -> None:
        self._shown = self._accepted = None
        self._explain(cause)
        self.query_one("#accept", Button).disabled = True

    def _explain(self, cause: str) -> None:
        self._pane.show([Span("This cannot be done.", "stuck"), cause, ""])

    def _present(self, terms: Request, plan: Preview) -> None:
        before, self._shown = self._shown, (terms, plan)
        self.query_one("#frame").border_title = content(plan.title)
        self._pane.show(_describe(plan, self.dashboard.paths.home))
        self.query_one("#accept", Button).disabled = False
        # A confirmation that overtook the last edit stands only if the edit brought up nothing new to read.
        if self._accepted == terms and before and (before[1].reach, before[1].warnings) == (plan.reach, plan.warnings):
            self.accept()
        self._accepted = None

    def accept(self) -> None:
        terms = self._terms()
        if self._shown is None or isinstance(terms, str) or self.app.screen is not self:
            return
        if self._shown[0] != terms:
            self._accepted = terms
            return
        self.action_close()
        carry_out(self.dashboard, self._shown[1], self._done)


def _describe(plan: Preview, home: Path) -> list[Paragraph]:
    parts: list[tuple[str, Tone, list[str]]] = [
        ("Reaches", "muted", plan.reach),
        ("Changes", "muted", plan.changes),
        ("Warning", "attention", plan.warnings),
    ]
    if len(plan.reach) + len(plan.changes) > 4:  # A warning must not be left below the fold.
        parts.insert(0, parts.pop())
    text: list[Paragraph] = []
    for label, tone, lines in parts:
        for number, line in enumerate(lines):
            lead = [Span(f"{'' if number else label:<8}", tone), Span("• ", "muted")]
            text.append(Hanging(lead, line.replace(f" {home}/", " ~/")))
    return [*text, ""]
