"""What the Refusals tab asks of the database. All of it runs off the UI thread."""

import sqlite3
from collections.abc import Sequence
from typing import Literal, TypeAlias

from msgspec import Struct

from gatewatch.history import outcomes, ranking, search
from gatewatch.history.filters import Filter
from gatewatch.history.lint import Grade, grade_cost, grade_refusal
from gatewatch.history.outcomes import EpisodeReport, Standing
from gatewatch.history.ranking import Cost
from gatewatch.history.search import Histogram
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


def load_page(db: sqlite3.Connection, question: Question, now: float, standing: Standing) -> Page:
    wanted = question.filter_at(now)
    rows: Sequence[Row]
    if question.grouping == "refusals":
        rows = search.refusals(db, wanted, question.limit + 1)
    elif question.grouping == "episodes":
        rows = outcomes.episodes(db, wanted, standing, question.limit + 1)
    else:
        rows = (ranking.by_message if question.grouping == "messages" else ranking.by_gate)(db, wanted)
    return Page(question, rows[: question.limit], len(rows) > question.limit)


def load_histogram(db: sqlite3.Connection, question: Question, now: float) -> Histogram:
    """Apart from the page, which need not wait for every match to be counted."""
    return search.histogram(db, question.filter_at(now), question.bars, now)


def load_background(db: sqlite3.Connection, row: Row, wanted: Filter, standing: Standing) -> Background:
    if isinstance(row, Cost):
        return Background(grade_cost(db, row, wanted))
    if isinstance(row, EpisodeReport):
        return Background(None, row, search.tries(db, row.episode.id, _MOST_TRIES))
    report = outcomes.episode(db, row.episode, standing)
    return Background(grade_refusal(row), report, search.tries(db, row.episode, _MOST_TRIES))
