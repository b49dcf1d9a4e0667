"""The table's columns for each grouping."""

from collections.abc import Callable, Sequence
from typing import Any

from gatewatch.history.export import gate_label
from gatewatch.history.lint import grade, has_message
from gatewatch.model.history import Cost, EpisodeReport
from gatewatch.model.hosts import host_label
from gatewatch.model.refusal import Outcome, Refusal
from gatewatch.model.session import short_id
from gatewatch.text import one_line, short_count
from gatewatch.times import local_time, short_duration
from gatewatch.tui.hosts.history import with_host
from gatewatch.tui.refusals.loading import Grouping, Row
from gatewatch.tui.spans import Line, Span, Tone
from gatewatch.tui.widgets.columns import Column
from gatewatch.tui.wording import placed_name

_TONES: dict[Outcome, Tone] = {
    "got-through": "stuck",
    "gave-up": "attention",
    "overridden": "attention",
    "alternative": "ok",
    "passed": "ok",
}


def row_key(row: Row) -> str:
    if isinstance(row, Cost):
        return row.key
    return f"{row.host} {row.id if isinstance(row, Refusal) else row.episode.id}"


def hosts_of(row: Row) -> str:
    return row.where if isinstance(row, Cost) else host_label(row.host)


def columns_of(grouping: Grouping, several_hosts: bool) -> Sequence[Column[Any]]:
    columns = COLUMNS[grouping]
    return with_host(columns, hosts_of, -1 if grouping == "messages" else 1) if several_hosts else columns


def folder_name(project: str) -> str:
    return project.rstrip("/").rpartition("/")[2] or project


def outcome_span(outcome: Outcome, text: str = "") -> Span:
    return Span(("! " if outcome == "got-through" else "") + (text or outcome), _TONES.get(outcome, "plain"))


def _when(time: float) -> Span:
    return Span(local_time(time, "%m-%d %H:%M"), "muted")


def _target(row: EpisodeReport) -> str:
    return one_line(row.episode.target.removeprefix(row.project + "/"))


def _count(
    title: str, value: Callable[[Any], float], width: int, drop: int = 0, show: Callable[[float], str] = short_count
) -> Column[Any]:
    return Column(title, lambda row: show(value(row)), width, right=True, drop=drop, sort=value)


def _gate_in(refusal: Refusal, width: int) -> Line:
    where, _, label = gate_label(refusal, by_tool=True).partition(" ")
    return placed_name(where, label, width) if label else where


def _session(refusal: Refusal) -> str:
    return one_line(refusal.names.task) or short_id(refusal.session)


def _gate_project(cost: Cost) -> Line:
    return folder_name(cost.project) or Span("any", "muted")


def _holes(cost: Cost) -> Line:
    return Span(f"! {cost.got_through}", "stuck") if cost.got_through else Span("-", "muted")


def _grade(cost: Cost) -> Line:
    mark = grade(cost.latest.message, project=cost.latest.project)
    if not (has_message(cost.latest) and mark.graded):
        return Span("-", "muted")
    return Span(f"{'! ' if mark.flags else ''}~{mark.score}/3", "ok" if mark.score == 3 else "attention")


_COST: list[Column[Cost]] = [
    Column("ATTEMPTS", lambda cost: f"{cost.attempts:.1f}", 8, right=True, sort=lambda cost: cost.attempts),
    _count("EPISODES", lambda row: row.episodes, 8),
    _count("REFUSALS", lambda row: row.refusals, 8, drop=1),
    _count("TOKENS", lambda row: row.tokens, 6, drop=2),
    _count("TIME", lambda row: row.seconds, 5, drop=4, show=short_duration),
    Column("HOLES", _holes, 5, right=True, drop=3, sort=lambda cost: cost.got_through),
]
COLUMNS: dict[Grouping, Sequence[Column[Any]]] = {
    "refusals": [
        Column("TIME", lambda row: _when(row.time), 11, sort=lambda row: row.time),
        Column("PROJECT", lambda row: folder_name(row.shared_project), 8, grow=1, most=16, claim=16),
        Column("SESSION", _session, 8, grow=1, most=28, drop=3),
        Column("GATE", lambda row: gate_label(row, by_tool=True), 16, grow=2, most=34, claim=34, squeeze=_gate_in),
        Column("TOOL", lambda row: row.tool or Span("-", "muted"), 6, drop=2),
        Column("CALL", lambda row: one_line(row.input) or Span("-", "muted"), 12, grow=3, most=50, claim=12),
        Column("MESSAGE", lambda row: one_line(row.message, 300), 16, grow=4),
    ],
    "episodes": [
        Column("STARTED", lambda row: _when(row.episode.started), 11, sort=lambda row: row.episode.started),
        Column("PROJECT", lambda row: folder_name(row.project), 8, grow=1, most=16, drop=1),
        Column("TARGET", _target, 16, grow=4, most=70),
        _count("TRIES", lambda row: row.episode.attempts, 5),
        _count("MSGS", lambda row: row.episode.messages, 4, drop=2),
        _count("PROBES", lambda row: row.episode.probes, 6, drop=3),
        _count("TOKENS", lambda row: row.tokens, 6),
        _count("TIME", lambda row: row.seconds, 5, show=short_duration),
        Column("OUTCOME", lambda row: outcome_span(row.episode.outcome), 13),
    ],
    "messages": [
        *_COST,
        Column("GRADE", _grade, 6, right=True),
        Column("MESSAGE", lambda cost: cost.wording or "(empty)", 36, grow=1),
    ],
    "gates": [
        Column("GATE", lambda cost: gate_label(cost.latest, with_rule=False), 24, grow=1, most=40, claim=40),
        Column("PROJECT", _gate_project, 8, grow=1, most=16, drop=1),
        *_COST,
        Column("LATEST MESSAGE", lambda cost: one_line(cost.latest.message, 300), 24, grow=3, drop=5),
    ],
}
