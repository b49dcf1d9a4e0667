"""`make bench`. Name parts to run only those: `make bench ARGS="cold warm"`."""

import compileall
import platform
from collections.abc import Callable, Iterator
from pathlib import Path

import click
import psutil

from benchmarks import compressed, crowd, gates, history_scale, hosts, indexing, live, real, shim_cost
from benchmarks.harness import Figure
from gatewatch.cli.output import print_table
from tests.support.scratch import REPOSITORY

PARTS: dict[str, Callable[[Path], Iterator[Figure]]] = {
    "cold": indexing.cold,
    "compressed": compressed.rollouts,
    "warm": indexing.warm,
    "dashboard": live.dashboard,
    "crowd": crowd.crowd,
    "hosts": hosts.fleet,
    "shim": shim_cost.shim,
    "history": history_scale.history,
    "gates": gates.gates,
    "large": indexing.large,
}


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(list(PARTS)))
@click.option(
    "--folder", type=Path, default=REPOSITORY / ".bench", help="Keeps the corpora: 17 GB, or 2 without `large`."
)
@click.option(
    "--transcripts",
    type=click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path),
    help="Index this config folder of Claude Code, beside ccusage. It is only read. Parts run only if you name them.",
)
def main(parts: tuple[str, ...], folder: Path, transcripts: Path | None) -> None:
    # An install compiles the package, and so must this, or every start would be timed with the compiler.
    for package in ("gatewatch", "collectors", "tui", "themes"):
        compileall.compile_dir(REPOSITORY / package, quiet=1)
    figures = list(real.index(folder.absolute(), transcripts)) if transcripts else []
    for part in parts or (() if transcripts else PARTS):
        click.echo(f"{part}...", err=True)
        figures += PARTS[part](folder.absolute())
    memory = psutil.virtual_memory().total / 2**30
    click.echo(
        f"{platform.platform()}, {psutil.cpu_count()} cores, {memory:.0f} GiB, Python {platform.python_version()}"
    )
    rows = ((*figure[:4], "" if figure.met else "MISSED") for figure in figures)
    print_table(("WHAT", "MEASURED", "BASELINE", "TARGET", ""), rows)


main()
