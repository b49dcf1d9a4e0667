"""`test-gate` and `edit-hook`."""

import subprocess
import sys
from collections.abc import Callable
from contextlib import nullcontext, redirect_stdout
from textwrap import indent

import click
import msgspec

from gatewatch.cli.confirm import confirm, planned, yes_option
from gatewatch.cli.invocation import Invocation, pass_invocation, session_argument
from gatewatch.cli.output import json_option, print_json, say
from gatewatch.control.lookup import find_gate, find_session, session_by_id
from gatewatch.control.requests import EditHook, TryGate
from gatewatch.errors import GatewatchError
from gatewatch.model.gate import Gate
from gatewatch.model.session import Session
from gatewatch.model.snapshot import Snapshot
from gatewatch.model.trial import Trial, gates_to_test, same_gate

_STILL_REFUSED = 3
_gate_option = click.option(
    "--gate", help="Part of the gate's event, label or command.  [default: the one that is stuck, or refused last]"
)
Finder = Callable[[Snapshot], tuple[Session, Gate]]


def _named(session: str, gate: str | None) -> Finder:
    def find(snapshot: Snapshot) -> tuple[Session, Gate]:
        found = find_session(snapshot, session)
        if gate is None and len(likely := gates_to_test(found)) == 1:
            return found, likely[0]
        return found, find_gate(found, gate, "test-gate")

    return find


def _keys(found: tuple[Session, Gate]) -> tuple[str, str]:
    return found[0].id, found[1].key


def _edit(invocation: Invocation, find: Finder, output: int = 1) -> Finder:
    """Returns what finds the same gate afterwards."""
    snapshot = invocation.look()
    plan = planned(invocation, "edit-hook", lambda: EditHook(*_keys(find(snapshot))), yes=False)
    sys.stdout.flush()
    if status := subprocess.run(invocation.host.execute(plan.ticket).run_in_terminal, stdout=output).returncode:
        raise GatewatchError(f"the editor exited with status {status}")
    session, gate = find(snapshot)

    def again(later: Snapshot) -> tuple[Session, Gate]:
        now = session_by_id(later, session.id)
        return now, same_gate(now, gate) or gate

    return again


@click.command("edit-hook")
@session_argument
@_gate_option
@pass_invocation
def edit_hook(invocation: Invocation, session: str, gate: str | None) -> None:
    """Open a gate's script in $VISUAL or $EDITOR.

    It opens the rule that the refusal names if a recipe knows its file, or else the hook's script, or else the file
    that defines the hook. A managed hook is not opened.
    """
    _edit(invocation, _named(session, gate))


@click.command("test-gate")
@session_argument
@_gate_option
@click.option("--edit", is_flag=True, help="First open the hook's script in $VISUAL or $EDITOR.")
@yes_option
@json_option
@pass_invocation
def try_gate(invocation: Invocation, session: str, gate: str | None, edit: bool, yes: bool, as_json: bool) -> None:
    """Run a hook again on the call that it refused.

    It is also run on a call that it once passed. The hook has its usual side effects, and the tool is never run.
    Exits 0 if the refused call would now pass, and 3 if not.

    Findings show what a test settles until the hook or its refusal changes. The refusal must be in the last 4 MB of its
    transcript. The hook's output is masked, cut at 4,000 characters and never stored.
    """
    find = _named(session, gate)
    with redirect_stdout(sys.stderr) if as_json else nullcontext():
        find = _edit(invocation, find, 2 if as_json else 1) if edit else find
        snapshot = invocation.look()
        plan = planned(invocation, "test-gate", lambda: TryGate(*_keys(find(snapshot))), yes)
        confirm(invocation, plan, yes)
    trial = invocation.host.execute(plan.ticket).trial
    assert trial
    if as_json:
        print_json(msgspec.to_builtins(trial))
    else:
        _show(trial, already=plan.warnings)
    if not trial.passes:
        raise click.exceptions.Exit(_STILL_REFUSED)


def _show(trial: Trial, already: list[str]) -> None:
    for run in trial.runs:
        say(f"\n{run.heading}: {run.input}")
        say(f"  {run.verdict.upper()}  {'  '.join((run.hook, *run.figures))}\n  {run.effect}")
        for name, text in run.outputs:
            say(f"  {name + ':':8}{indent(text, ' ' * 10).lstrip()}")
    say(f"\n{trial.conclusion}")
    for note in trial.notes:
        if note not in already:
            say(f"Note: {note}")
