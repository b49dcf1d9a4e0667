"""What the Refusals tab asks of the host. All of it runs off the UI thread."""

from collections.abc import Sequence
from typing import Literal, TypeAlias

from msgspec import Struct

from gatewatch.history.lint import grade_refusal
from gatewatch.hosts.host import Host
from gatewatch.hosts.queries import CostGrade, Costs, Episodes, EpisodeTries, Refusals, RefusalsOverTime
from gatewatch.model.history import Cost, EpisodeReport, Filter, Grade, Histogram
from gatewatch.model.refusal import Refusal

Grouping = Literal["refusals", "episodes", "messages", "gates"]
Row: TypeAlias = Refusal | EpisodeReport | Cost
PAGE = 200
_MOST_TRIES = 40


class Question(Struct, frozen=True):
    grouping: Grouping = "refusals"
    wanted: Filter = Filter()
    period: int = 0
    """Seconds before now; 0 is all time."""
    limit: int = PAGE
    bars: int = 60

    def filter_at(self, now: float) -> Filter:
        return Filter(now - self.period if self.period else None, words=self.wanted.words, facets=self.wanted.facets)


class Page(Struct):
    question: Question
    rows: Sequence[Row]
    has_more: bool


class Background(Struct):
    """What the detail pane shows beyond the selected row."""

    grade: Grade | None = None
    report: EpisodeReport | None = None
    tries: list[Refusal] = []


def load_page(host: Host, question: Question, now: float) -> Page:
    wanted = question.filter_at(now)
    rows: Sequence[Row]
    if question.grouping == "refusals":
        rows = host.ask(Refusals(wanted, question.limit + 1))
    elif question.grouping == "episodes":
        rows = host.ask(Episodes(wanted, question.limit + 1))
    else:
        rows = host.ask(Costs(wanted, by_gate=question.grouping == "gates"))
    return Page(question, rows[: question.limit], len(rows) > question.limit)


def load_histogram(host: Host, question: Question, now: float) -> Histogram:
    """Apart from the page, which need not wait for every match to be counted."""
    return host.ask(RefusalsOverTime(question.filter_at(now), question.bars, now))


def load_background(host: Host, row: Row, wanted: Filter) -> Background:
    if isinstance(row, Cost):
        return Background(host.ask(CostGrade(row, wanted)))
    if isinstance(row, EpisodeReport):
        return Background(None, row, host.ask(EpisodeTries(row.episode.id, _MOST_TRIES))[1])
    return Background(grade_refusal(row), *host.ask(EpisodeTries(row.episode, _MOST_TRIES)))
