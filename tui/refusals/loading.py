"""What the Refusals tab asks of the host. All of it runs off the UI thread."""

import time
from collections.abc import Sequence
from typing import Literal, TypeAlias

from msgspec import Struct

from gatewatch.history.lint import grade_refusal
from gatewatch.hosts.host import Host
from gatewatch.hosts.inquiry import Inquiry
from gatewatch.hosts.queries import CostGrade, Costs, Episodes, EpisodeTries, Refusals, RefusalsOverTime
from gatewatch.model.gathered import Gap, Gathered
from gatewatch.model.history import Cost, EpisodeReport, Filter, Grade, Histogram
from gatewatch.model.refusal import Refusal
from gatewatch.tui.hosts.history import PATIENCE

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
    only: str = ""
    """The label of one host."""

    def filter_at(self, now: float) -> Filter:
        return Filter(now - self.period if self.period else None, words=self.wanted.words, facets=self.wanted.facets)


class Page(Struct):
    question: Question
    rows: Sequence[Row]
    has_more: bool
    gaps: list[Gap] = []
    awaited: bool = False
    work: float = 0.0
    """Seconds of this machine's processor."""


class Background(Struct):
    """What the detail pane shows beyond the selected row."""

    grade: Grade | None = None
    report: EpisodeReport | None = None
    tries: list[Refusal] = []
    gaps: list[Gap] = []


def load_page(host: Host, question: Question, now: float) -> Page:
    wanted, inquiry, topic = question.filter_at(now), Inquiry(host, question.only, PATIENCE), repr(question)
    began = time.thread_time()
    rows: Sequence[Row]
    if question.grouping == "refusals":
        rows = inquiry.ask(Refusals(wanted, question.limit + 1), topic)
    elif question.grouping == "episodes":
        rows = inquiry.ask(Episodes(wanted, question.limit + 1), topic)
    else:
        rows = inquiry.ask(Costs(wanted, question.grouping == "gates", question.limit + 1), topic)
    work = time.thread_time() - began
    return Page(question, rows[: question.limit], len(rows) > question.limit, inquiry.gaps, inquiry.awaited, work)


def load_histogram(host: Host, question: Question, now: float) -> Gathered[Histogram]:
    """Apart from the page, which need not wait for every match to be counted."""
    inquiry = Inquiry(host, question.only, PATIENCE)
    histogram = inquiry.ask(RefusalsOverTime(question.filter_at(now), question.bars, now), repr(question))
    return Gathered(histogram, inquiry.gaps, inquiry.awaited)


def load_background(host: Host, row: Row, wanted: Filter) -> Background:
    inquiry = Inquiry(host, patience=PATIENCE if isinstance(row, Cost) else None)
    if isinstance(row, Cost):
        return Background(inquiry.ask(CostGrade(row, wanted)), gaps=inquiry.gaps)
    if isinstance(row, EpisodeReport):
        return Background(None, row, inquiry.ask(EpisodeTries(row.episode.id, _MOST_TRIES, row.host))[1], inquiry.gaps)
    return Background(grade_refusal(row), *inquiry.ask(EpisodeTries(row.episode, _MOST_TRIES, row.host)), inquiry.gaps)
