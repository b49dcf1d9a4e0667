"""`gatewatch lint`."""

import sys
from typing import Any

import click

from gatewatch.cli.history_options import filter_options, is_filtered, read_history, tell_notices
from gatewatch.cli.invocation import Invocation, pass_invocation
from gatewatch.cli.output import json_option, print_json, say
from gatewatch.errors import UsageError
from gatewatch.history import export
from gatewatch.history.lint import grade, has_message
from gatewatch.hosts.queries import CostGrade, Costs, RefusalPlaces
from gatewatch.masking import mask
from gatewatch.model.history import Cost, Grade
from gatewatch.text import decode_saved, encodable, one_line, plural, short_count
from gatewatch.times import short_duration


@click.command()
@click.argument("text", required=False)
@filter_options
@click.option("--limit", type=click.IntRange(min=1), metavar="N", help="Only the N costliest messages.")
@json_option
@pass_invocation
def lint(invocation: Invocation, /, text: str | None, limit: int | None, as_json: bool, **options: Any) -> None:
    """Grade a refusal message (- reads it from standard input), or those in the history.

    The grade is a heuristic: one point each for a scope, a reason and an alternative.

    A scope says which class of calls is refused, and not only the call at hand. A reason is a fact that explains the
    ban; "dangerous" or the name of a policy is none. An alternative names something to do next.

    A message is flagged as empty-reason, as unrecorded-reason if the client kept only a stand-in for it, as
    bare-rule-name, or as contradiction if it lists the refused path as allowed. The exit status is 0 whatever the
    grade.
    """
    if text is None:
        _lint_history(invocation, limit, as_json, options)
        return
    if is_filtered(options) or limit:
        raise UsageError("filters choose messages from the history; give either TEXT or filters")
    message = mask(encodable(_standard_input() if text == "-" else text)).strip()
    if as_json:
        print_json({"messages": [{"message": message, **export.grade_record(grade(message))}]})
    else:
        _print_grade(message, grade(message))


def _lint_history(invocation: Invocation, limit: int | None, as_json: bool, options: dict[str, Any]) -> None:
    history, wanted = read_history(invocation, options)
    ask = history.ask
    costs = [cost for cost in ask(Costs(wanted, by_gate=False)) if has_message(cost.latest)]
    graded = [(cost, mark) for cost in costs[:limit] if (mark := ask(CostGrade(cost, wanted)))]
    tell_notices(history)
    if as_json:
        print_json({"messages": [export.message_record(cost) | export.grade_record(mark) for cost, mark in graded]})
        return
    for place, (cost, mark) in enumerate(graded):
        if place:
            say()
        _print_grade(cost.latest.message, mark, cost, history.snapshot.several_hosts)
    if not graded and ask(RefusalPlaces(wanted, 1)):
        say("Nothing to grade: these are people's own rejections or a program's output. See `gatewatch refusals`.")
    elif not graded:
        found = "No refusal matches" if is_filtered(options) else "No refusals are recorded"
        say(f'{found}. To grade a message of your own, run: gatewatch lint "TEXT"')


def _print_grade(message: str, mark: Grade, cost: Cost | None = None, several_hosts: bool = False) -> None:
    say(one_line(message, 400) or "(empty)")
    if cost:
        sample = f"{cost.attempts:.1f} attempts on average over {plural(cost.episodes, 'episode')}"
        say(f"  measured   {sample}; {short_count(cost.tokens)} tokens, {short_duration(cost.seconds)}")
        say(f"  from       {export.gate_label(cost.latest)}")
        if several_hosts:
            say(f"  hosts      {cost.where}")
    say(f"  heuristic  {mark.summary}")
    for flag in mark.flags:
        say(f"  ! {flag.kind.replace('-', ' ')}: {flag.detail}")
    if mark.skeleton:
        say(f"  rewrite    {mark.skeleton}")


def _standard_input() -> str:
    try:
        return decode_saved(sys.stdin.buffer.read())
    except UnicodeError as error:
        raise UsageError(f"standard input: {error}") from None
