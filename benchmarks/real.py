"""A cold index of any folder of real transcripts, beside a program that only sums their tokens."""

from collections.abc import Iterator
from pathlib import Path

import click

from benchmarks.harness import Figure
from benchmarks.indexing import CHECK_ONLY, PLAIN_LOOP, STATUS, against, in_turns, memory
from tests.support.plain_read import both_readings
from tests.support.scratch import REPOSITORY

_CCUSAGE = REPOSITORY / ".clients/ccusage-20.0.24/node_modules/.bin/ccusage"


def index(folder: Path, config_dir: Path) -> Iterator[Figure]:
    paths = sorted(config_dir.glob("projects/**/*.jsonl"))
    if not paths:
        raise click.UsageError(f"{config_dir} has no transcripts under projects/")
    if not _CCUSAGE.exists():
        raise click.UsageError("ccusage is not installed; `make bench` installs it")
    counter = [str(_CCUSAGE), "claude", "session", "--offline", "--json"]
    ours, counted, looped, checked = in_turns(folder, config_dir, [STATUS, counter, PLAIN_LOOP, CHECK_ONLY], rounds=5)
    what = f"{sum(path.stat().st_size for path in paths) / 1e6:.0f} MB in {len(paths)} files"
    yield against(f"Cold index, {what}, beside ccusage", ours.seconds, counted.seconds, most=1)
    yield against("The same, beside an orjson loop", ours.seconds, looped.seconds, most=None)
    yield against("Only checking each line, in one process, beside ccusage", checked.seconds, counted.seconds, None)
    yield memory(f"{what}, beside ccusage", ours, counted)
    unlike = damaged = 0
    for skimmed, plain in map(both_readings, paths):
        unlike, damaged = unlike + (skimmed != plain), damaged + skimmed.cursor.damaged
    yield Figure(f"Files unlike a plain full read ({damaged} damaged lines)", str(unlike), "", "0", not unlike)
