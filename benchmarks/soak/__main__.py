"""Runs a soak, and prints what it found."""

import shutil
import signal
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

import click

from benchmarks.soak.run import Soak
from gatewatch.cli.output import print_table


@click.command()
@click.option("--clients", default=16, type=click.IntRange(8, 48), show_default=True, help="Over both hosts.")
@click.option("--minutes", default=8.0, type=click.FloatRange(0.5, 60), show_default=True, help="Once all have begun.")
@click.option("--pause", default=2.0, type=click.FloatRange(0.2, 5), show_default=True, help="Seconds for each reply.")
def main(clients: int, minutes: float, pause: float) -> None:
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    root = Path(tempfile.mkdtemp(prefix="gw", dir="/tmp")).resolve()  # Sockets need a short path.
    click.echo(f"Working in {root}, which is kept unless the soak passes.", err=True)
    with ExitStack() as stack:
        soak = Soak(root, stack)
        counts = soak.run(clients, 60 * minutes, pause)
    print_table(("HOST", "CLIENT", "SESSIONS", "HOOKS", "STATUS", "HISTORY"), [counts.row(*k) for k in soak.kinds])
    click.echo()
    print_table(("PROCESS", "MB EARLY", "MB LATE", "FILES EARLY", "FILES LATE"), [each.row() for each in soak.watched])
    click.echo(f"\n{clients} clients, {minutes:g} minutes, {soak.requests()} requests, {counts.hooks.total()} blocks.")
    if problems := counts.problems(soak.kinds) + [problem for each in soak.watched for problem in each.problems()]:
        sys.exit("\n".join(problems))
    click.echo("Every count matches, and nothing grew by over a tenth.")
    shutil.rmtree(root)


if __name__ == "__main__":
    main()
