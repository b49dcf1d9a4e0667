"""Carries out a confirmed plan off the UI thread, and reports how it went."""

import shlex
import subprocess
import time
from collections.abc import Callable

from textual.app import SuspendNotSupported

from gatewatch.control.requests import Outcome, Preview
from gatewatch.tui.app_base import AppBase
from gatewatch.tui.dialogs.reader import Reader
from gatewatch.tui.spans import Span

_TOAST_LENGTH = 240


def carry_out(dashboard: AppBase, plan: Preview, done: Callable[[Outcome], object] | None = None) -> None:
    if plan.action == "test-gate":
        from gatewatch.tui.trial.screen import run_test

        run_test(dashboard, plan)
        return

    def settle() -> None:
        dashboard.running_plans.remove(plan.title)
        dashboard.feed.wake()
        dashboard.redraw()

    def succeeded(outcome: Outcome) -> None:
        settle()
        _report(dashboard, plan, outcome)
        if done:
            done(outcome)

    def failed(cause: str) -> None:
        settle()
        dashboard.open(Reader(plan.title, [Span("It failed.", "stuck"), cause]))

    dashboard.running_plans.append(plan.title)
    dashboard.redraw()
    dashboard.in_background(lambda: dashboard.host.execute(plan.ticket), succeeded, failed, must_finish=True)


def _report(dashboard: AppBase, plan: Preview, outcome: Outcome) -> None:
    if outcome.run_in_terminal:
        _hand_over_terminal(dashboard, plan.title, outcome.run_in_terminal)
    elif outcome.grants:
        dashboard.awaited |= dict.fromkeys(outcome.grants, time.time())
        dashboard.toast(outcome.message, "Pending")
    elif not plan.changes or len(outcome.message) > _TOAST_LENGTH:
        dashboard.open(Reader(plan.title, [outcome.message]))  # It may hold a command to copy, so it must stay.
    else:
        dashboard.toast(
            outcome.message, outcome.result.capitalize(), "error" if outcome.result == "no effect" else "information"
        )


def _hand_over_terminal(dashboard: AppBase, title: str, command: tuple[str, ...]) -> None:
    try:
        with dashboard.suspend():
            problem = _run(command)
    except SuspendNotSupported:
        problem = "This terminal cannot be handed over."
    if problem:
        dashboard.open(Reader(title, [problem, "", "Run this yourself:", Span(shlex.join(command), "strong")]))


def _run(command: tuple[str, ...]) -> str:
    """What went wrong, if anything. It must not raise, or Textual would never take the terminal back."""
    try:
        done = subprocess.run(command, stdout=1, stderr=subprocess.PIPE, text=True, errors="replace", check=False)
    except OSError as error:
        return f"{command[0]}: {error.strerror}"
    return (done.stderr.strip() or f"{command[0]} exited with status {done.returncode}") if done.returncode else ""
