"""A test while it runs, and what it showed."""

import time
from functools import partial
from itertools import groupby

from textual.app import ComposeResult

from gatewatch.control.requests import Outcome, Preview
from gatewatch.hosts.queries import StopTest
from gatewatch.model.gate import Gate
from gatewatch.model.session import Session
from gatewatch.model.trial import Run, Trial, same_gate
from gatewatch.times import short_duration
from gatewatch.tui.actions.execution import UNKNOWN
from gatewatch.tui.app_base import AppBase
from gatewatch.tui.commands import Command, Keymap
from gatewatch.tui.dialogs.dialog import Dialog
from gatewatch.tui.folding import folded
from gatewatch.tui.spans import Hanging, Paragraph, Span, Tone, field, joined, unfolded
from gatewatch.tui.trial.keys import trial_commands
from gatewatch.tui.widgets.text_pane import TextPane

_TONES: dict[str, Tone] = {"pass": "ok", "unmatched": "ok", "block": "stuck"}
_FOLDED_AT = 3


def run_test(dashboard: AppBase, plan: Preview) -> None:
    if isinstance(dashboard.screen, TrialScreen):
        dashboard.pop_screen()
    dashboard.open(TrialScreen(plan, dashboard.snapshot.session(plan.sessions[0])))


class TrialScreen(Dialog):
    def __init__(self, plan: Preview, session: Session | None) -> None:
        super().__init__()
        self._plan, self._session, self._began = plan, session, time.monotonic()
        self._pane, self._hints = TextPane(), self.hints()
        self._gate: Gate | None = None
        self._trial: Trial | None = None
        self._waiting, self._unfolded = True, False

    def compose(self) -> ComposeResult:
        yield self.frame(self._plan.title, self._pane, self._hints)

    def on_mount(self) -> None:
        dashboard = self.dashboard
        execute = partial(dashboard.host.execute, self._plan.ticket)
        failed, unknown = (partial(self._ended, verdict) for verdict in (Span("It failed.", "stuck"), UNKNOWN))
        dashboard.in_background(execute, self._finished, failed, must_finish=True, unknown=unknown)
        self.set_interval(1, self.redraw)
        self.redraw()

    def _finished(self, outcome: Outcome) -> None:
        self._waiting, self._trial = False, outcome.trial
        self._gate = self._session.gate(outcome.trial.gate) if self._session and outcome.trial else None
        if self.is_attached:
            self.dashboard.feed.wake()
            self.redraw()

    def _ended(self, verdict: Span, cause: str) -> None:
        self._waiting = False
        if self.is_attached:
            self._pane.show([verdict, cause, ""])
            self.redraw()

    def redraw(self) -> None:
        hint = self.dashboard.keymap.hint
        if self._waiting:
            waited = Span(f"Waiting for the hook: {short_duration(time.monotonic() - self._began)}", "attention")
            self._pane.show([waited, "", *self._plan.changes])
        elif self._trial:
            self._pane.show(self._text(self._trial))
        labels = {"test-gate": "test again", "edit-hook": "edit the hook"}
        hints = [hint(each.id, labels[each.id]) for each in self.commands() if each.id in labels and not each.why_not]
        hints.append(hint("back", "stop the hook" if self._waiting else "close"))
        hints += [hint("page-down", "more")] * (self._pane.max_scroll_y > 0)
        self._hints.show([("", ""), (joined(hints, "   "), "")])

    def commands(self) -> list[Command]:
        if not self._trial:
            return super().commands()
        session = self.dashboard.snapshot.session(self._trial.session)
        gate = same_gate(session, self._gate) if session and self._gate else None
        members = [(session, gate)] if session and gate else []
        return [
            *trial_commands(self.dashboard, members, "the session no longer has that gate"),
            Command("read", self._toggle),
            *super().commands(),
        ]

    def _text(self, trial: Trial) -> list[Paragraph]:
        text = _describe(trial, self.dashboard.keymap)
        return unfolded(text) if self._unfolded else text

    def _toggle(self) -> None:
        self._unfolded = not self._unfolded
        self.redraw()

    def action_cancel(self) -> None:
        dashboard = self.dashboard
        if self._waiting and self.app.screen is self:
            stop = partial(dashboard.host.ask, StopTest(self._plan.sessions[0]))
            dashboard.in_background(
                stop, lambda _: dashboard.toast("The hook was ended before it answered.", "Stopped")
            )
        self.action_close()


def _describe(trial: Trial, keymap: Keymap) -> list[Paragraph]:
    clean_pass = trial.passes and all(run.verdict in ("pass", "unmatched") for run in trial.runs)
    text: list[Paragraph] = [Span(trial.conclusion, "ok" if clean_pass else "attention")]
    for (heading, call), runs in groupby(trial.runs, lambda run: (run.heading, run.input)):
        text += ["", Hanging(Span(f"{heading}: ", "heading"), Span(call, "strong"))]
        text += [line for run in runs for line in _run_lines(run, keymap)]
    return [*text, *[""] * bool(trial.notes), *(Hanging(Span("• ", "muted"), note) for note in trial.notes)]


def _run_lines(run: Run, keymap: Keymap) -> list[Paragraph]:
    verdict = Span(run.verdict.upper(), _TONES.get(run.verdict, "attention"))
    most = {"stdout": 1} if run.reason else {}  # It mostly repeats the reason.
    return [
        field("  Verdict", joined([verdict, run.hook, *run.figures, run.effect])),
        *(folded(keymap, f"  {name.capitalize()}", text, most.get(name, _FOLDED_AT)) for name, text in run.outputs),
    ]
