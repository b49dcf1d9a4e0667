"""`gatewatch refusals`."""

import os
import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import click

from gatewatch.agents.registry import folder_flags
from gatewatch.cli.history_options import filter_options, is_filtered, read_history, tell_notices
from gatewatch.cli.invocation import Invocation, pass_invocation
from gatewatch.cli.output import json_option, print_table, say, with_hosts
from gatewatch.errors import UsageError
from gatewatch.history import export
from gatewatch.hosts.inquiry import Inquiry
from gatewatch.hosts.queries import Costs, Episodes, RefusalPlaces, RefusalsAt
from gatewatch.model.history import LEFT_OUT, Cost, EpisodeReport, Filter
from gatewatch.model.refusal import Refusal
from gatewatch.model.session import short_id
from gatewatch.model.snapshot import Snapshot
from gatewatch.text import one_line, plural, short_count
from gatewatch.times import local_time, short_duration

_BATCH = 500
_DAY_AND_TIME = "%Y-%m-%d %H:%M:%S"
_COST_HEADERS = ("ATTEMPTS", "MAX", "EPISODES", "REFUSALS", "TOKENS", "TIME", "HOLES")
_ATTEMPTS_NOTE = "ATTEMPTS is the mean number of tries from that refusal on, over EPISODES episodes."


@click.command()
@filter_options
@click.option("--by", type=click.Choice(["gate", "message", "episode"]), help="Group the refusals, with their cost.")
@click.option(
    "--limit", type=click.IntRange(1, 10**9), metavar="N", help="Only the newest N, or the top N of a ranking."
)
@click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
@json_option
@pass_invocation
def refusals(
    invocation: Invocation, /, by: str | None, limit: int | None, as_csv: bool, as_json: bool, **options: Any
) -> None:
    """List what was refused, and what it cost. All history by default.

    The filters combine, and a time with no zone is local. With --search, each word must begin a word of the refusal and
    no !word may; case and accents are ignored.

    The rankings leave out people's own rejections, and rank git hooks only by gate, unless --kind names them.
    """
    if as_csv and as_json:
        raise UsageError("--csv and --json exclude each other; give one")
    history, wanted = read_history(invocation, options)
    snapshot = history.snapshot
    name, to_record, print_rows = _LISTINGS[by]
    rows = _rows(history, by, wanted, limit)
    if as_json:
        export.write_json(sys.stdout, name, map(to_record, rows))
    elif as_csv:
        export.write_csv(sys.stdout, export.KEYS[name], map(to_record, rows))
    elif listed := list(rows):
        print_rows(listed, snapshot)
    elif name in LEFT_OUT and history.ask(RefusalPlaces(wanted, 1)):
        say(f"Nothing to rank. {LEFT_OUT[name]} Add --kind to rank them all the same.")
    elif history.gaps:
        say("No refusal was found on the hosts that answered.")
    elif is_filtered(options):
        say("No refusal matches. Drop a filter, or run `gatewatch refusals` for all history.")
    else:
        say(f"No refusals are recorded. Searched: {', '.join(snapshot.searched) or 'nothing'}.")
        say(f"If your agents keep their files elsewhere, name the folder with {folder_flags()}.")
    tell_notices(history)


def _rows(history: Inquiry, by: str | None, wanted: Filter, limit: int | None) -> Iterator[Any]:
    if by == "episode":
        yield from reversed(history.ask(Episodes(wanted, limit)))
    elif by:
        yield from history.ask(Costs(wanted, by == "gate", limit))
    else:
        places = history.ask(RefusalPlaces(wanted, limit))
        for start in range(0, len(places), _BATCH):
            yield from history.ask(RefusalsAt(places[start : start + _BATCH]))


def _print_refusals(rows: Sequence[Refusal], snapshot: Snapshot) -> None:
    def cells(row: Refusal) -> Sequence[object]:
        when = local_time(row.time, _DAY_AND_TIME)
        call = row.input if row.tool == "Bash" and row.input else f"{row.tool or '-'} {row.input}"
        return when, short_id(row.session), export.gate_label(row), one_line(call, 50), row.message or "(empty)"

    headers = ("TIME", "SESSION", "GATE", "CALL", "MESSAGE")
    print_table(*with_hosts(headers, map(cells, rows), (row.host for row in rows), snapshot, at=1))


def _print_episodes(rows: Sequence[EpisodeReport], snapshot: Snapshot) -> None:
    def cells(row: EpisodeReport) -> Sequence[object]:
        episode = row.episode
        counts = episode.attempts, episode.messages, episode.probes, short_count(row.tokens)
        outcome = ("! " if episode.outcome == "got-through" else "") + episode.outcome
        when = local_time(episode.started, "%m-%d %H:%M")
        return when, short_id(episode.session), *counts, short_duration(row.seconds), outcome, episode.target

    headers = ("STARTED", "SESSION", "TRIES", "MSGS", "PROBES", "TOKENS", "TIME", "OUTCOME", "TARGET")
    print_table(*with_hosts(headers, map(cells, rows), (row.host for row in rows), snapshot, at=1))
    if holes := [row.episode for row in rows if row.episode.outcome == "got-through"]:
        say(f"\n! {plural(len(holes), 'episode')} got through by another spelling, which shows a hole in a rule:")
        for hole in holes:
            say(f"  {hole.target}: {hole.ending}")


def _cost_cells(cost: Cost) -> Sequence[object]:
    counts = f"{cost.attempts:.1f}", cost.most_attempts, cost.episodes, cost.refusals
    return *counts, short_count(cost.tokens), short_duration(cost.seconds), cost.got_through or "-"


def _print_messages(rows: Sequence[Cost], snapshot: Snapshot) -> None:
    cells = ((*_cost_cells(row), row.wording or "(empty)") for row in rows)
    print_table(*with_hosts((*_COST_HEADERS, "MESSAGE"), cells, (row.where for row in rows), snapshot, at=-1))
    say(f"\n{_ATTEMPTS_NOTE}\n`gatewatch lint` says what each message lacks.")


def _gate_labels(rows: Sequence[Cost]) -> Iterator[str]:
    """Gates that would read alike are told apart by their project."""
    labels = [export.gate_label(row.latest, with_rule=False) for row in rows]
    uses = Counter(labels)
    for label, row in zip(labels, rows, strict=True):
        yield f"{label} ({os.path.basename(row.project)})" if uses[label] > 1 and row.project else label


def _print_gates(rows: Sequence[Cost], snapshot: Snapshot) -> None:
    headers = ("GATE", *_COST_HEADERS, "LATEST MESSAGE")
    cells = (
        (label, *_cost_cells(row), row.latest.message) for label, row in zip(_gate_labels(rows), rows, strict=True)
    )
    print_table(*with_hosts(headers, cells, (row.where for row in rows), snapshot, at=1))
    say(f"\n{_ATTEMPTS_NOTE}")


_LISTINGS: dict[str | None, tuple[str, Callable[[Any], export.Record], Callable[[Sequence[Any], Snapshot], None]]] = {
    None: ("refusals", export.refusal_record, _print_refusals),
    "episode": ("episodes", export.episode_record, _print_episodes),
    "message": ("messages", export.message_record, _print_messages),
    "gate": ("gates", export.gate_record, _print_gates),
}
