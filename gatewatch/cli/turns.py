"""`end-turn`, `note` and `resume`."""

import click

from gatewatch.cli.confirm import act, reason_option, wait_option, yes_option
from gatewatch.cli.invocation import Invocation, pass_invocation, session_argument
from gatewatch.control.lookup import find_gate, find_session
from gatewatch.control.requests import EndTurn, Note, Relaunch, Resume, explanation
from gatewatch.model.snapshot import Snapshot


@click.command("end-turn")
@session_argument
@reason_option
@wait_option
@yes_option
@pass_invocation
def end_turn(invocation: Invocation, session: str, reason: str, wait: float | None, yes: bool) -> None:
    """Let a stuck turn end, while every gate stays shut.

    The turn ends at its next stop or gated call, and is marked as unchecked. It is refused while a managed Stop hook
    holds the turn. Where only a SubagentStop hook can carry it, the held subagents end and the session goes on.
    """
    act(invocation, "end-turn", lambda now: EndTurn(find_session(now, session).id, reason), yes, wait)


@click.command()
@session_argument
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
    """Give the agent your words at its next hook call, once. An idle session is woken with them.

    A note never changes a hook's verdict, and lapses with the turn. It skips a Stop that passes, where it would force
    another round. All that gatewatch says to an agent starts with `(gatewatch)`.
    """
    explained = explanation(scope, why, instead)

    def request(snapshot: Snapshot) -> Note:
        found = find_session(snapshot, session)
        key = find_gate(found, gate, "explain").key if explained or gate is not None else None
        return Note(found.id, f"{text}\n{explained}", key)

    act(invocation, "note", request, yes, wait)


@click.command()
@session_argument
@click.argument("words", required=False)
@click.option("--prompt", help="The same as WORDS, which take the place of the request to continue.")
@click.option("--background", is_flag=True, help="Start an ended headless run again, with what it had and no more.")
@yes_option
@pass_invocation
def resume(
    invocation: Invocation, session: str, words: str | None, prompt: str | None, background: bool, yes: bool
) -> None:
    """Wake an idle session with your words. For one that has ended, print the command that resumes it.

    Without WORDS, the agent is asked to continue. A /command in them is only text.

    A run that --background starts outlives gatewatch, and its output goes to runs/ in the state folder. That output,
    and the record of how each run was started, are deleted after 30 days, and not by `purge`.
    """
    given = [each for each in (words, prompt) if each is not None]
    if len(given) > 1:
        raise click.UsageError("give WORDS or --prompt, not both")
    kind = Relaunch if background else Resume
    act(invocation, "resume", lambda now: kind(find_session(now, session).id, *given), yes, everything=True)
