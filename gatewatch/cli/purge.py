"""`gatewatch purge`."""

from typing import Any

import click

from gatewatch.cli.confirm import carry_out, yes_option
from gatewatch.cli.history_options import filter_options, is_filtered, read_history
from gatewatch.cli.invocation import Invocation, pass_invocation
from gatewatch.cli.output import say
from gatewatch.control.requests import Purge
from gatewatch.errors import UsageError


@click.command()
@filter_options
@click.option("--all", "everything", is_flag=True, help="The whole history.")
@click.option("--by-names", is_flag=True, help="Also what matches only by gate name, task, repository or branch.")
@yes_option
@pass_invocation
def purge(invocation: Invocation, /, everything: bool, by_names: bool, yes: bool, **options: Any) -> None:
    """Delete refusals from the history, for good. The same filters on `refusals` show which, at the most."""
    _, wanted = read_history(invocation, options)
    if everything == is_filtered(options):
        raise UsageError(
            "say what to purge: either --all, or filters such as --before 30d, --session ID or --grep TEXT"
        )
    if (plan := invocation.host.plan(Purge(wanted, by_names))).changes:
        carry_out(invocation, plan, yes)
    else:
        say(plan.title)
