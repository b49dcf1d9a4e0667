"""Shows what an action will change and whom it reaches, and carries out exactly what it showed."""

from collections.abc import Callable
from functools import partial

from msgspec.structs import replace
from textual.app import ComposeResult
from textual.widget import Widget
from textual.widgets import Button, Checkbox

from gatewatch.control.requests import Bypass, Disable, EndTurn, OnHost, Outcome, Preview, Request
from gatewatch.errors import GatewatchError
from gatewatch.times import parse_duration
from gatewatch.tui.actions.execution import carry_out
from gatewatch.tui.commands import Command
from gatewatch.tui.dialogs.form import Form, Tick
from gatewatch.tui.dialogs.preview import describe
from gatewatch.tui.hosts.routing import hosts_of
from gatewatch.tui.paint import content
from gatewatch.tui.spans import Span
from gatewatch.tui.widgets.text_pane import TextPane

Done = Callable[[Outcome], object] | None


class ConfirmDialog(Form):
    AUTO_FOCUS = "#cancel"

    def __init__(self, request: Request, done: Done) -> None:
        super().__init__()
        self._addressed, self._done = request, done
        self._request = request.request if isinstance(request, OnHost) else request
        self._pane = TextPane()
        self._pane.can_focus = False
        self._duration = self.text_field("duration", "30s, 10m, 2h", "10m")
        narrow = isinstance(request, Bypass) and request.only_call
        self._once = Tick("once", narrow, compact=True)
        self._only_call = Tick("only this call", narrow, compact=True)
        self._reason = self.text_field("reason", "Optional; kept in the audit trail")
        self._shown: tuple[Request, Preview] | None = None
        self._refusals: list[str] = []
        self._planning = False
        self._hopeless = False
        """No edit of the terms would help."""
        self._accepted: Request | None = None

    def compose(self) -> ComposeResult:
        self._pane.show([Span("Working out what would change…", "muted")])
        rows: list[Widget] = []
        if isinstance(self._request, Bypass | Disable):
            ticks = [self._once, self._only_call] if isinstance(self._request, Bypass) else []
            rows.append(self.row("For", self._duration, *ticks))
        if isinstance(self._request, Bypass | Disable | EndTurn):
            rows.append(self.row("Reason", self._reason))
        # No letter confirms: words typed outside a field must never open a gate.
        yield self.frame("Confirm", self._pane, *rows, self.buttons("Confirm"))

    def on_mount(self) -> None:
        self._replan()

    def commands(self) -> list[Command]:
        return [*super().commands(), *self._pane.commands()]

    def on_input_changed(self) -> None:
        self._replan()

    def on_checkbox_changed(self, event: Checkbox.Changed) -> None:  # type: ignore[override]
        if self._only_call.value and not self._once.value:
            self._once.value = self._only_call.value = event.checkbox is self._only_call
        self._replan()

    def after_field(self) -> Widget:
        return self.query_one("#accept")

    def _terms(self) -> Request | str:
        """The request with what has been typed, or what is wrong with that."""
        try:
            seconds = parse_duration(self._duration.value)
        except ValueError as error:
            return str(error)
        request, reason = self._request, self._reason.value.strip()
        if isinstance(request, Bypass):
            request = replace(request, once=self._once.value, only_call=self._only_call.value)
        if isinstance(request, Bypass | Disable):
            return replace(request, seconds=seconds, reason=reason)
        return replace(request, reason=reason) if isinstance(request, EndTurn) else request

    def _replan(self) -> None:
        if not self.ASKS:
            return
        terms = self._terms()
        if isinstance(terms, str):
            self._explain(terms)
        elif self._shown and self._shown[0] == terms:
            self._present(*self._shown)
        elif not self._planning:
            self._planning = True
            planned = partial(self._planned, terms)
            self.dashboard.in_background(partial(self._plan, terms), planned, planned)

    def _with_host(self, terms: Request) -> Request:
        return replace(self._addressed, request=terms) if isinstance(self._addressed, OnHost) else terms

    def _plan(self, terms: Request) -> Preview:
        """Off the UI thread. An edit must not swap the call that has been read for a later one."""
        host = self.dashboard.host
        try:
            plan = host.plan(
                replace(terms, refusals=self._refusals) if isinstance(terms, Bypass) else self._with_host(terms)
            )
        except GatewatchError:
            self._hopeless = True
            plainest = Bypass(terms.targets) if isinstance(terms, Bypass) else self._request
            if plainest != terms:
                host.plan(self._with_host(plainest))
                self._hopeless = False
            raise
        self._refusals = list(plan.calls)
        return plan

    def _planned(self, terms: Request, plan: Preview | str) -> None:
        self._planning = False
        if self not in self.app.screen_stack:
            return
        if terms != self._terms() and not self._hopeless:
            self._replan()
        elif isinstance(plan, str):
            self._refuse(plan)
        elif not plan.changes and self.app.screen is self:  # It only tells something.
            self.action_close()
            carry_out(self.dashboard, plan, self._done, self._addressed)
        else:
            self._present(terms, plan)

    def _refuse(self, cause: str) -> None:
        self._shown = self._accepted = None
        self._explain(cause)
        self.query_one("#accept", Button).disabled = True
        if self._hopeless:
            self.query_one("#frame").border_title = content("Not possible")
            self.offer_nothing()
        self.show_hint()

    def _explain(self, cause: str) -> None:
        self._pane.show([Span("This cannot be done.", "stuck"), cause, ""])

    def _present(self, terms: Request, plan: Preview) -> None:
        before, self._shown = self._shown, (terms, plan)
        self.query_one("#frame").border_title = content(plan.title)
        self._pane.show(
            describe(plan, self.dashboard.paths.home, hosts_of(self.dashboard.scope, plan, self._addressed))
        )
        self.query_one("#accept", Button).disabled = False
        self.show_hint()
        # A confirmation that overtook the last edit stands only if the edit brought up nothing new to read.
        if self._accepted == terms and before and _to_read(before[1]) == _to_read(plan):
            self.accept()
        self._accepted = None

    def accept(self) -> None:
        terms = self._terms()
        if self.app.screen is not self:
            return
        if self._shown is None or isinstance(terms, str):
            self.dashboard.toast(terms if isinstance(terms, str) else "The plan is not shown yet.", "Not confirmed")
            return
        if self._shown[0] != terms:
            self._accepted = terms
            return
        self.action_close()
        carry_out(self.dashboard, self._shown[1], self._done, self._addressed)


def _to_read(plan: Preview) -> object:
    return plan.reach, plan.warnings, plan.calls
