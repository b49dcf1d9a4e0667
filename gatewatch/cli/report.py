"""`gatewatch report`."""

import time

import click
from msgspec.structs import replace

from gatewatch.cli.history_inquiry import CommandInquiry
from gatewatch.cli.history_options import tell_notices
from gatewatch.cli.invocation import Invocation, pass_invocation
from gatewatch.cli.output import json_option, print_json, print_table, say
from gatewatch.errors import UsageError
from gatewatch.history.dates import parse_moment
from gatewatch.hosts.queries import NightReport, SessionNight
from gatewatch.model.gathered import Gap
from gatewatch.report import formats, sections
from gatewatch.report.model import Report, last_evening


@click.command()
@click.option("--since", metavar="WHEN", help="A duration such as 12h, or a date and time. [default: last evening]")
@click.option("--markdown", is_flag=True, help="Print Markdown.")
@json_option
@pass_invocation
def report(invocation: Invocation, since: str | None, markdown: bool, as_json: bool) -> None:
    """Tell what happened since last evening.

    By default that is 18:00 yesterday, and at most 24 hours ago. Outages of supervisors are known only for the time in
    which some gatewatch ran. Gates that are expected count as no loss.
    """
    if markdown and as_json:
        raise UsageError("--markdown and --json exclude each other; give one")
    now = time.time()
    start = last_evening(now) if since is None else parse_moment(since, now, "--since")
    if start > now:
        raise UsageError("--since lies in the future; write a duration such as 12h, or an earlier time")
    snapshot = invocation.look(everything=now - start > invocation.config.detect.recent)
    history = CommandInquiry(invocation.host, snapshot)
    night = history.ask(NightReport(start))
    outline = replace(night, sessions=[])
    for each in night.sessions:
        each.timeline = history.ask(SessionNight(each.id, outline))
    later = history.gaps[len(night.missing_hosts) :]
    night.missing_hosts += (Gap(gap.host, f"timelines are missing: {gap.why}") for gap in later)
    tell_notices(history)
    if as_json:
        print_json(formats.document(night))
    elif markdown:
        say(formats.markdown(night))
    else:
        _print(night, snapshot.searched)


def _print(night: Report, searched: list[str]) -> None:
    say(sections.headline(night))
    if not night.sessions:
        say(f"Searched {', '.join(searched)}. For a longer period, try --since 7d.")
    for section in sections.every_section(night):
        if section.rows:
            click.secho(f"\n{section.title}", bold=True)
            print_table([header.upper() for header in section.headers], section.rows)
    for session in night.sessions:
        click.secho(f"\n{sections.timeline_title(night, session)}", bold=True)
        print_table(("TIME", "EVENT", ""), (sections.timeline_row(night, entry) for entry in session.timeline))
        if session.command:
            say(f"Fix: {session.command}")
