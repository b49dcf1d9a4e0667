"""What every acting command shares: the question, the act, and the wait for its effect."""

import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress

import click

from gatewatch.cli.invocation import Invocation
from gatewatch.cli.output import say
from gatewatch.control.requests import Attempt, Confirmer, Preview, Request
from gatewatch.errors import GatewatchError, Unreachable
from gatewatch.hosts.queries import GrantResults
from gatewatch.model.hosts import WHOLE_ID, host_label
from gatewatch.model.snapshot import Snapshot
from gatewatch.times import parse_duration

DEFAULT_WAIT = 6.0
_NEVER_ON_A_GUESS = ("bypass", "disable", "answer", "end-turn", "interrupt", "kill", "expect")


def duration(value: str | float) -> float:
    """As an option's type; click shows the function's name, and reports its ValueError."""
    return float(value) if value == "0" or not isinstance(value, str) else parse_duration(value)


def _note_acting(ctx: click.Context, _: click.Parameter, yes: bool) -> bool:
    if not ctx.resilient_parsing:
        ctx.obj.acting = True
    return yes


DURATION = click.types.FuncParamType(duration)
yes_option = click.option("--yes", "-y", is_flag=True, callback=_note_acting, help="Do not ask.")
reason_option = click.option("--reason", default="", help="Why, for the audit trail.")
wait_option = click.option(
    "--wait", type=DURATION, help="How long to wait for the effect.  [default: 6s, or 0 for an idle session]"
)


def _show(plan: Preview) -> None:
    say(plan.title)
    calls = list(dict.fromkeys(plan.calls.values()))
    for heading, lines in (("Call", calls), ("Change", plan.changes), ("Reaches", plan.reach), ("Note", plan.warnings)):
        for line in lines:
            say(f"  {heading + ':':9}{line}".replace("\n", "\n" + " " * 13))


def _at_a_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty()


def ask(plan: Preview) -> bool:
    try:
        return click.confirm("Go ahead?", default=False)
    except click.Abort:
        click.echo()
        if not _at_a_terminal():
            raise GatewatchError(f"{plan.action} needs an answer, and none came; add --yes") from None
        return False


def _wait_for_effect(invocation: Invocation, grants: list[str], seconds: float) -> None:
    deadline, results = time.monotonic() + seconds, dict.fromkeys(grants, ("pending", ""))
    hosts: dict[str, str | None] = {}
    with suppress(Unreachable):  # The grant stands, and only its effect is unseen.
        while True:
            for row in invocation.host.ask(GrantResults(grants)):
                results[row.grant], hosts[row.grant] = (row.result, row.detail), row.host
            if time.monotonic() >= deadline or all(result != "pending" for result, _ in results.values()):
                break
            time.sleep(0.1)
            invocation.look()
    for grant, (result, cause) in results.items():
        unseen = f"not seen yet; `{invocation.again('audit')}` will show the result"
        cause = cause or (unseen if result == "pending" else "")
        where = f" on {host_label(hosts[grant])}" if len({*hosts.values()}) > 1 and grant in hosts else ""
        say(f"{grant}{where}  {result}{': ' if cause else ''}{cause}")
        if result == "no effect" and any(each.id == grant for each in invocation.look().grants):
            say(f"It is still in force; `{invocation.again(f'revoke {grant}')}` ends it.")
    if any(result == "no effect" for result, _ in results.values()):
        raise click.exceptions.Exit(1)


def confirm(invocation: Invocation, plan: Preview, yes: bool) -> None:
    """Raises unless the operator agrees."""
    if plan.changes:
        by: Confirmer = "flag" if yes else "person" if _at_a_terminal() else "pipe"
        invocation.host.authorise(Attempt(plan.action, by, plan.sessions, plan.target, plan.reason, plan.ticket))
        _show(plan)
        if not yes and not ask(plan):
            raise GatewatchError("cancelled; nothing was changed")


def carry_out(invocation: Invocation, plan: Preview, yes: bool, wait: float = 0.0) -> None:
    """Exits 1 if the operator declines, or if the plan has no effect."""
    confirm(invocation, plan, yes)
    outcome = invocation.host.execute(plan.ticket)
    if outcome.run_in_terminal and sys.stdin.isatty() and sys.stdout.isatty():
        invocation.close()
        sys.stdout.flush()
        os.execvp(outcome.run_in_terminal[0], outcome.run_in_terminal)
    say(outcome.message)
    if outcome.grants:
        _wait_for_effect(invocation, outcome.grants, wait)
    if outcome.result == "no effect":
        raise click.exceptions.Exit(1)


def planned(invocation: Invocation, action: str, request: Callable[[], Request], yes: bool) -> Preview:
    """An agent's try is refused and audited even where it would not have made a valid plan."""
    try:
        return invocation.host.plan(request())
    except GatewatchError:
        invocation.host.authorise(Attempt(action, "flag" if yes else "person"))
        raise


def _refuse_a_guess(named: list[str], plan: Preview, snapshot: Snapshot) -> None:
    """Nobody reads the preview, and a name that fits once here may also fit on a host that is down."""
    ids = [text for text in named if len(text) >= WHOLE_ID and any(each.startswith(text) for each in plan.sessions)]
    if (down := [host.name for host in snapshot.hosts if host.down]) and not (named and ids == named):
        raise GatewatchError(
            f"nothing was changed: what you named may also be on {', '.join(down)}, which cannot be asked. "
            "Give a session's id or --host, or leave out --yes"
        )


def act(
    invocation: Invocation,
    action: str,
    request: Callable[[Snapshot], Request],
    yes: bool,
    wait: float | None = None,
    everything: bool = False,
) -> None:
    snapshot = invocation.look(everything)
    plan = planned(invocation, action, lambda: request(snapshot), yes)
    if yes and action in _NEVER_ON_A_GUESS and plan.changes:
        _refuse_a_guess(invocation.about, plan, snapshot)
    at_work = any(session.state == "working" for session in snapshot.sessions if session.id in plan.sessions)
    carry_out(invocation, plan, yes, DEFAULT_WAIT * at_work if wait is None else wait)
