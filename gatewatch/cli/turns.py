"""`end-turn`, `note` and `resume`."""

import click

from gatewatch.agents.claude.shim.turns import explanation, plan_end_turn, plan_note
from gatewatch.cli.confirm import act, reason_option, wait_option, yes_option
from gatewatch.cli.invocation import Invocation, pass_invocation
from gatewatch.control.lookup import find_gate, find_session
from gatewatch.control.plan import Context, Plan
from gatewatch.control.terminal import RESUME_PROMPT, plan_resume


@click.command("end-turn")
@click.argument("session")
@reason_option
@wait_option
@yes_option
@pass_invocation
def end_turn(invocation: Invocation, session: str, reason: str, wait: float | None, yes: bool) -> None:
    """Let a stuck turn end, while every gate stays shut."""

    def plan(context: Context) -> Plan:
        return plan_end_turn(context, find_session(context.snapshot, session).id, reason)

    act(invocation, "end-turn", plan, yes, wait)


@click.command()
@click.argument("session")
@click.argument("text", default="")
@click.option("--gate", help="Add the note to this gate's next refusal.")
@click.option("--scope", default="", help="Explain a refusal: what is blocked.")
@click.option("--why", default="", help="Explain a refusal: the reason.")
@click.option("--instead", default="", help="Explain a refusal: the alternative.")
@wait_option
@yes_option
@pass_invocation
def note(
    invocation: Invocation,
    session: str,
    text: str,
    gate: str | None,
    scope: str,
    why: str,
    instead: str,
    wait: float | None,
    yes: bool,
) -> None:
    """Give the agent your words at its next hook call, once."""
    explained = explanation(scope, why, instead)

    def plan(context: Context) -> Plan:
        found = find_session(context.snapshot, session)
        key = find_gate(found, gate).key if explained or gate is not None else None
        return plan_note(context, found.id, f"{text}\n{explained}", key)

    act(invocation, "note", plan, yes, wait)


@click.command()
@click.argument("session")
@click.option("--prompt", default=RESUME_PROMPT, help="What to type in place of the request to continue.")
@yes_option
@pass_invocation
def resume(invocation: Invocation, session: str, prompt: str, yes: bool) -> None:
    """Prompt an idle session in tmux to continue, or print the command that resumes it."""

    def plan(context: Context) -> Plan:
        return plan_resume(context, find_session(context.snapshot, session).id, prompt)

    act(invocation, "resume", plan, yes, everything=True)
