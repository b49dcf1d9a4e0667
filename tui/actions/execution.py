"""Carries out a confirmed plan off the UI thread, and reports how it went."""

import shlex
import subprocess
import time
from collections.abc import Callable

from textual.app import SuspendNotSupported

from gatewatch.control.requests import Outcome, Preview, Request
from gatewatch.model.hosts import host_label
from gatewatch.tui.app_base import AppBase
from gatewatch.tui.dialogs.reader import Reader
from gatewatch.tui.hosts.routing import hosts_of
from gatewatch.tui.messages import Level
from gatewatch.tui.spans import Span

_TOAST_LENGTH = 240
UNKNOWN = Span("It is not known whether this was done.", "attention")


def carry_out(
    dashboard: AppBase, plan: Preview, done: Callable[[Outcome], object] | None = None, request: Request | None = None
) -> None:
    """`request` tells the host of a plan that reaches no session."""
    if plan.action == "test-gate":
        from gatewatch.tui.trial.screen import run_test

        run_test(dashboard, plan)
        return

    hosts = hosts_of(dashboard.scope, plan, request)

    def settle() -> None:
        dashboard.running_plans.remove(plan.title)
        dashboard.feed.wake()
        dashboard.redraw()

    def succeeded(outcome: Outcome) -> None:
        settle()
        _report(dashboard, plan, outcome, hosts)
        if done:
            done(outcome)

    def failed(cause: str) -> None:
        settle()
        verdict = "It failed on at least one host." if len(hosts) > 1 else "It failed."
        dashboard.open(Reader(plan.title, [Span(verdict, "stuck"), cause]))

    def unknown(cause: str) -> None:
        settle()
        dashboard.toast(f"{plan.title}: no answer came back.", "Unknown", "warning")
        dashboard.open(Reader(plan.title, [UNKNOWN, cause]))

    dashboard.running_plans.append(plan.title)
    dashboard.redraw()
    dashboard.in_background(
        lambda: dashboard.host.execute(plan.ticket), succeeded, failed, must_finish=True, unknown=unknown
    )


def _report(dashboard: AppBase, plan: Preview, outcome: Outcome, hosts: list[str | None]) -> None:
    where = f" on {host_label(hosts[0])}" if len(hosts) == 1 else ""  # From several, each line names its own.
    if outcome.run_in_terminal:
        _hand_over_terminal(dashboard, plan.title, outcome.run_in_terminal)
    elif outcome.grants:
        dashboard.awaited |= dict.fromkeys(outcome.grants, time.time())
        dashboard.toast(outcome.message, f"Pending{where}")
    elif not plan.changes or len(outcome.message) > _TOAST_LENGTH:
        # It may hold a command to copy, so it must stay.
        whose = [Span(f"On {host}:", "attention") for host in hosts if host and where]
        dashboard.open(Reader(plan.title, [*whose, outcome.message]))
    else:
        level: Level = "error" if outcome.result == "no effect" else "information"
        dashboard.toast(outcome.message, outcome.result.capitalize() + where, level)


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
