"""`gatewatch purge`."""

from contextlib import closing
from typing import Any

import click

from gatewatch.cli.confirm import carry_out, yes_option
from gatewatch.cli.history_options import ask, filter_options, is_filtered, read_history
from gatewatch.cli.invocation import Invocation, pass_invocation
from gatewatch.cli.output import say
from gatewatch.control.plan import Context, Outcome, Plan
from gatewatch.errors import GatewatchError, UsageError
from gatewatch.history.purge import Doomed, compact, doomed, drop_summaries, erase
from gatewatch.store import database, salvage
from gatewatch.text import plural
from gatewatch.times import local_time


@click.command()
@filter_options
@click.option("--all", "everything", is_flag=True, help="The whole history.")
@yes_option
@pass_invocation
def purge(invocation: Invocation, /, everything: bool, yes: bool, **options: Any) -> None:
    """Delete refusals from the history, for good. The same filters on `refusals` show which."""
    snapshot, wanted = read_history(invocation, options)
    if everything == is_filtered(options):
        raise UsageError(
            "say what to purge: either --all, or filters such as --before 30d, --session ID or --grep TEXT"
        )
    found = ask(invocation, lambda db: doomed(db, wanted))
    if database.in_memory(invocation.engine.db):
        raise GatewatchError(f"nothing was purged. {database.notices(invocation.engine.db)[-1]}")
    if not found:
        say("No refusal matches; nothing was purged.")
        return
    invocation.close()  # Or it would save, after the purge, what it has just read.
    with closing(database.connect(invocation.paths.database)) as db:
        context = Context(invocation.paths, invocation.config, db, snapshot, invocation.read_only)
        carry_out(invocation, context, _plan(context, found), yes)


def _plan(context: Context, found: list[Doomed]) -> Plan:
    """It names no filter, since the plan goes into the audit trail and a filter may be the secret itself."""
    count, sessions = plural(len(found), "refusal"), {one.session for one in found}
    first, last = (local_time(one.time, "%Y-%m-%d %H:%M") for one in (found[0], found[-1]))

    def apply(context: Context) -> Outcome:
        erase(context.db, [one.id for one in found])
        drop_summaries(context.db, sessions)
        if compact(context.db):
            return Outcome(f"Purged {count}.")
        return Outcome(f"Purged {count}. Their text stays in the database's log until other gatewatch processes exit.")

    return Plan(
        action="purge",
        title=f"Purge {count}",
        changes=[f"deletes them for good, from {first} to {last}"],
        reach=[f"the history of {plural(len(sessions), 'session')}"],
        apply=apply,
        warnings=[
            "transcripts are not touched; while one exists, `status` reads its latest refusals again",
            *(f"{path} may still hold them; delete it yourself" for path in salvage.set_aside(context.paths.database)),
        ],
        target=count,
    )
