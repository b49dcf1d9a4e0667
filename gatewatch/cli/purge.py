"""`gatewatch purge`."""

from typing import Any

import click

from gatewatch.cli.confirm import carry_out, yes_option
from gatewatch.cli.history_options import filter_options, is_filtered, read_history
from gatewatch.cli.invocation import Invocation, pass_invocation
from gatewatch.cli.output import say
from gatewatch.control.requests import Purge
from gatewatch.errors import UsageError
from gatewatch.model.hosts import LOCAL, host_label


@click.command()
@filter_options
@click.option("--all", "everything", is_flag=True, help="The whole history.")
@click.option("--by-names", is_flag=True, help="Also what matches only by gate name, task, repository or branch.")
@yes_option
@pass_invocation
def purge(invocation: Invocation, /, everything: bool, by_names: bool, yes: bool, **options: Any) -> None:
    """Delete refusals from the history, for good. Try the filters on `refusals` first.

    It works on this machine, or on the one that --host names. The database file is rewritten, and only a digest of each
    refusal's id is kept, so that it does not come back. Transcripts, hook logs and the audit trail are not touched.
    """
    invocation.one_host = True
    _, wanted = read_history(invocation, options)
    if everything == is_filtered(options):
        raise UsageError(
            "say what to purge: either --all, or filters such as --before 30d, --session ID or --grep TEXT"
        )
    plan = invocation.host.plan(Purge(wanted, by_names))
    if note := _other_hosts(invocation):
        say(f"gatewatch: {note}", err=True)
    if plan.changes:
        carry_out(invocation, plan, yes)
    else:
        say(plan.title)


def _other_hosts(invocation: Invocation) -> str:
    """A host that shares a config folder with this one has its own copy of the refusals, so each is named."""
    here = host_label(invocation.usual_host)
    others = [name for name in (LOCAL, *(each.name for each in invocation.config.host)) if name != here]
    if not others:
        return ""
    flag = f"--host {others[0] if len(others) == 1 else 'NAME'}"
    return f"this covers only the history of {here}. For that of {', '.join(others)}, run it again with {flag}"
