"""`audit`."""

import time

import click
from msgspec.structs import asdict

from gatewatch.cli.confirm import DURATION
from gatewatch.cli.history_inquiry import CommandInquiry
from gatewatch.cli.invocation import Invocation, pass_invocation
from gatewatch.cli.output import json_option, print_json, print_table, say, with_hosts
from gatewatch.control.lookup import find_session
from gatewatch.hosts.queries import AuditTrail
from gatewatch.model.audit import AuditEntry
from gatewatch.model.session import short_id
from gatewatch.times import iso, local_time


@click.command()
@click.option("--since", type=DURATION, help="Only this far back, such as 12h.")
@click.option("--session", default="", help="Only this session.")
@click.option("--grep", default="", help="Only rows that hold this text.")
@click.option("--limit", type=click.IntRange(1, 10**9), help="Only the newest rows.")
@json_option
@pass_invocation
def audit(
    invocation: Invocation, since: float | None, session: str, grep: str, limit: int | None, as_json: bool
) -> None:
    """List interventions, their results and each call that they let through, oldest first."""
    snapshot = invocation.look()
    history = CommandInquiry(invocation.host, snapshot)
    if session and not history.ask(AuditTrail(session=session, limit=1)):
        session = find_session(snapshot, session).id
    start = 0.0 if since is None else time.time() - since
    rows = history.ask(AuditTrail(start, session, grep, limit))[::-1]
    if as_json:
        print_json({"audit": list(map(_record, rows))})
    elif not rows and history.gaps:
        say("No intervention was found on the hosts that answered.")
    elif not rows:
        say("No intervention fits." if start or session or grep else "No intervention has been made yet.")
    else:
        table = (
            (
                local_time(row.time, "%m-%d %H:%M:%S"), row.actor, row.action,
                " ".join(map(short_id, row.session.split())), row.target, row.result,
                " · ".join(filter(None, (row.reason, row.detail))),
            )
            for row in rows
        )  # fmt: skip
        headers = ("TIME", "BY", "ACTION", "SESSION", "TARGET", "RESULT", "REASON AND DETAIL")
        print_table(*with_hosts(headers, table, (row.host for row in rows), snapshot, at=1))


def _record(row: AuditEntry) -> dict[str, object]:
    return {key: value for key, value in asdict(row).items() if key != "mark"} | {"time": iso(row.time)}
