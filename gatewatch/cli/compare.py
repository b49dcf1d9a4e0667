"""`gatewatch compare`."""

import sys
from statistics import fmean

import click
from msgspec.structs import asdict

from gatewatch.cli.output import json_option, print_json, print_table, say
from gatewatch.errors import UsageError
from gatewatch.history.compare import Group, read_group
from gatewatch.history.export import write_csv
from gatewatch.text import encodable, plural, short_count

_MEASURES = ("tool_calls", "refusals", "tokens")
_MOST_LISTED = 12


@click.command()
@click.argument("specs", metavar="GROUP...", nargs=-1, required=True)
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV, a run a row.")
@json_option
def compare(specs: tuple[str, ...], as_csv: bool, as_json: bool) -> None:
    """Compare tool calls and refusals per run between groups of runs.

    A GROUP is [NAME=]PATH[,PATH...]. A path is a transcript, a stream-json log, a folder of them or a quoted glob.
    The history is not touched.

    \b
    Example:
      gatewatch compare bare=runs/bare explained='runs/explained-*.jsonl'
    """
    if as_csv and as_json:
        raise UsageError("--csv and --json exclude each other; give one")
    groups = [read_group(spec) for spec in specs]
    for group in groups:
        _tell_of_gaps(group)
    if as_json:
        print_json({"groups": [_record(group) for group in groups]})
    elif as_csv:
        rows = ({"group": group.name, **asdict(run)} for group in groups for run in group.runs)
        write_csv(sys.stdout, ("group", "session", "file", *_MEASURES), rows)
    else:
        headers = ("GROUP", "RUNS", "TOOL CALLS", "MEAN", "REFUSALS", "MEAN", "MEAN TOKENS")
        print_table(headers, map(_cells, groups))


def _tell_of_gaps(group: Group) -> None:
    for file, lines in group.damaged.items():
        say(f"gatewatch: {file}: {plural(lines, 'damaged line')} skipped", err=True)
    if group.ignored:
        others = f", nor in {plural(len(group.ignored) - 1, 'other file')}" if group.ignored[1:] else ""
        say(f"gatewatch: no run in {group.ignored[0]}{others}", err=True)


def _values(group: Group, measure: str) -> list[int]:
    return [getattr(run, measure) for run in group.runs]


def _record(group: Group) -> dict[str, object]:
    runs = [asdict(run) | {"file": encodable(run.file), "session": encodable(run.session)} for run in group.runs]
    means = {measure: round(fmean(_values(group, measure)), 2) for measure in _MEASURES}
    return {"name": encodable(group.name), "runs": runs, "mean": means}


def _cells(group: Group) -> list[object]:
    cells: list[object] = [group.name, len(group.runs)]
    for measure in ("tool_calls", "refusals"):
        values = _values(group, measure)
        listed = ", ".join(map(str, values)) if len(values) <= _MOST_LISTED else f"{min(values)} to {max(values)}"
        cells += [listed, f"{fmean(values):.1f}"]
    return [*cells, short_count(fmean(_values(group, "tokens")))]
