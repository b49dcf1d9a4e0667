"""Carries out a confirmed plan off the UI thread, and reports how it went."""

import shlex
import subprocess
import time
from collections.abc import Callable
from typing import TypeVar

from textual.app import SuspendNotSupported

from gatewatch.control.plan import Context, Outcome, Plan
from gatewatch.tui.dialogs.reader import Reader
from gatewatch.tui.host import Host
from gatewatch.tui.spans import Span

Result = TypeVar("Result")
_TOAST_LENGTH = 240


def with_context(host: Host, work: Callable[[Context], Result]) -> Callable[[], Result]:
    """A job for a background thread, on the snapshot that is on screen now."""
    snapshot = host.snapshot
    return lambda: host.with_database(lambda db: work(Context(host.paths, host.config, db, snapshot, host.read_only)))


def carry_out(host: Host, plan: Plan, done: Callable[[Outcome], object] | None = None) -> None:
    from gatewatch.control.execute import execute

    def settle() -> None:
        host.running_plans.remove(plan.title)
        host.feed.wake()
        host.redraw()

    def succeeded(outcome: Outcome) -> None:
        settle()
        _report(host, plan, outcome)
        if done:
            done(outcome)

    def failed(cause: str) -> None:
        settle()
        host.open(Reader(plan.title, [Span("It failed.", "stuck"), cause]))

    host.running_plans.append(plan.title)
    host.redraw()
    host.in_background(with_context(host, lambda context: execute(context, plan)), succeeded, failed, must_finish=True)


def _report(host: Host, plan: Plan, outcome: Outcome) -> None:
    if outcome.run_in_terminal:
        _hand_over_terminal(host, outcome.run_in_terminal)
    elif outcome.grants:
        host.awaited |= dict.fromkeys(outcome.grants, time.time())
        host.toast(outcome.message, "Pending")
    elif not plan.changes or len(outcome.message) > _TOAST_LENGTH:
        host.open(Reader(plan.title, [outcome.message]))  # It may hold a command to copy, so it must stay.
    else:
        host.toast(
            outcome.message, outcome.result.capitalize(), "error" if outcome.result == "no effect" else "information"
        )


def _hand_over_terminal(host: Host, command: tuple[str, ...]) -> None:
    try:
        with host.suspend():
            problem = _run(command)
    except SuspendNotSupported:
        problem = "This terminal cannot be handed over."
    if problem:
        host.open(Reader("Attach", [problem, "", "Run this yourself:", Span(shlex.join(command), "strong")]))


def _run(command: tuple[str, ...]) -> str:
    """What went wrong, if anything. It must not raise, or Textual would never take the terminal back."""
    try:
        done = subprocess.run(command, stdout=1, stderr=subprocess.PIPE, text=True, errors="replace", check=False)
    except OSError as error:
        return f"{command[0]}: {error.strerror}"
    return (done.stderr.strip() or f"{command[0]} exited with status {done.returncode}") if done.returncode else ""
