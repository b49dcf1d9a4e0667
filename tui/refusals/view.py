"""The Refusals tab: a histogram, a table of refusals or of their groups, and the selected row in full."""

import time
from functools import partial
from typing import Any, get_args

from msgspec.structs import replace
from textual.app import ComposeResult
from textual.widget import Widget

from gatewatch.agents.registry import folder_flags
from gatewatch.hosts.inquiry import Inquiry
from gatewatch.model.gathered import Gathered
from gatewatch.model.history import LEFT_OUT, Cost, EpisodeReport, Filter, Histogram
from gatewatch.model.hosts import host_label
from gatewatch.model.refusal import Refusal
from gatewatch.model.snapshot import Snapshot
from gatewatch.text import plural
from gatewatch.tui.commands import Command
from gatewatch.tui.folding import refolded
from gatewatch.tui.hosts.history import PATIENCE, gap_lines, none_found
from gatewatch.tui.refusals import narrowing
from gatewatch.tui.refusals.chart import bars_that_fit, chart
from gatewatch.tui.refusals.clipboard import copy_on_desktop
from gatewatch.tui.refusals.columns import COLUMNS, columns_of, hosts_of, row_key
from gatewatch.tui.refusals.details import as_text, describe
from gatewatch.tui.refusals.loading import (
    PAGE,
    Background,
    Grouping,
    Page,
    Question,
    Row,
    load_background,
    load_histogram,
    load_page,
)
from gatewatch.tui.spans import Hanging, Line, Paragraph, Span, joined
from gatewatch.tui.view import View
from gatewatch.tui.widgets.bar import Bar
from gatewatch.tui.widgets.table import Table
from gatewatch.tui.widgets.text_pane import TextPane

_GROUPINGS: tuple[Grouping, ...] = get_args(Grouping)
_PANE_TITLES = {"refusals": ("Refusal", "Episode"), "episodes": ("Episode", "Tries")}
_KEPT_IN_VIEW = 4
"""Fields of the details: down to the gate."""
_REST_FACTOR = 20
"""After a query, news waits this many times as long as the query took."""
_RELOAD_ANYWAY = 30


class RefusalsView(View):
    def __init__(self) -> None:
        super().__init__()
        self._question = Question()
        self._asked: Question | None = None
        self._before_drilling: Question | None = None
        self._page: Page | None = None
        self._histogram = Gathered(Histogram())
        self._several_hosts = False
        self._background: tuple[Row, Background] | None = None
        self._news: object = None
        self._reached: list[tuple[str, bool]] = []
        self._asked_at = self._rest_until = 0.0
        self._top = Bar()
        self.table: Table[Any] = Table(COLUMNS["refusals"], row_key, "Refusals")
        self._first, self._second = TextPane("Refusal"), TextPane("Episode", classes="wide-only")

    def compose(self) -> ComposeResult:
        yield from (self._top, self.table, Widget(self._first, self._second, classes="detail split"))

    def show(self, snapshot: Snapshot) -> None:
        if self.filter_text != self._question.wanted.words:
            self._question = replace(self._question, limit=PAGE)
        wanted = replace(self._question.wanted, words=self.filter_text)
        only, reached = self.dashboard.only_host, [(host.name, host.reachable) for host in snapshot.hosts]
        self._question = replace(self._question, wanted=wanted, bars=bars_that_fit(self._top.room), only=only)
        if (self._asked and self._asked.only != only) or snapshot.several_hosts != self._several_hosts:
            self._several_hosts, self._histogram, self._asked = snapshot.several_hosts, Gathered(Histogram()), None
            self._clear(self._question.grouping)
        news = snapshot.progress, [(each.id, each.last_activity, each.state) for each in snapshot.sessions]
        now = time.monotonic()
        due = self._awaited or news != self._news or now - self._asked_at > _RELOAD_ANYWAY
        if (due and now > self._rest_until) or self._question != self._asked or reached != self._reached:
            self._reached = reached
            self._asked, self._news, self._asked_at, self._rest_until = self._question, news, now, now + _RELOAD_ANYWAY
            load = partial(load_page, question=self._question, now=snapshot.time)
            self.fetch(load, self._take_page, self._question.grouping)
            count = partial(load_histogram, question=self._question, now=snapshot.time)
            self.fetch(count, partial(self._take_histogram, only), "bars")
        self._draw_top()
        self._draw_details()

    @property
    def _awaited(self) -> bool:
        return self._histogram.awaited or bool(self._page and self._page.awaited)

    def commands(self) -> list[Command]:
        row = self.table.selected
        found = [
            Command("refusals-group", self._next_grouping, "group"),
            Command("refusals-narrow", self._choose_dimension, "narrow"),
            Command("refusals-period", self._choose_period),
        ]
        if row is not None:
            found.insert(0, Command("open", self.on_table_opened, "refusals" if isinstance(row, Cost) else "session"))
            found.append(Command("refusals-copy", self._copy, "copy"))
        if not self.filter_text and (self._question.wanted.facets or self._question.period):
            found.append(Command("back", self._widen, "back" if self._before_drilling else "clear"))
        return found

    def on_table_moved(self) -> None:
        page = self._page
        if (
            page
            and page.has_more
            and page.question == self._question
            and self.table.cursor > len(page.rows) - PAGE // 4
        ):
            self._ask(replace(self._question, limit=self._question.limit * 2))
        self._load_background()

    def on_table_opened(self) -> None:
        row = self.table.selected
        if isinstance(row, Cost):
            self._before_drilling = self._question
            wanted = narrowing.refusals_of(row, self._question.grouping, self._question.wanted)
            self._ask(replace(self._question, grouping="refusals", wanted=wanted, limit=PAGE))
        elif row is not None:
            self.jump(row.episode.session if isinstance(row, EpisodeReport) else row.session)

    def _ask(self, question: Question) -> None:
        if question.grouping != self._question.grouping:
            self._clear(question.grouping)
        self._question = question
        self.dashboard.redraw()

    def _clear(self, grouping: Grouping) -> None:
        self._page = None
        self.table.set_columns(columns_of(grouping, self._several_hosts))
        self.table.set_title(grouping.capitalize())
        self.table.show([], [Span("Loading…", "muted")])

    def _take_page(self, page: Page) -> None:
        now, before = time.monotonic(), self._page
        took = now - self._asked_at
        # A wait for another host counts only once, or a slow one would keep this machine's news off the screen.
        self._rest_until = now + max(1, took, (page.work if self._reached else took) * _REST_FACTOR)
        if (page.question.grouping, page.question.only) != (self._question.grouping, self._question.only):
            return
        self._page = page
        same_search = before and replace(before.question, limit=0, bars=0) == replace(page.question, limit=0, bars=0)
        stay_on_top = not same_search or not self.table.touched
        self.table.show(page.rows, self._why_empty(page))
        if stay_on_top:
            self.table.rewind()
        first = "newest" if page.question.grouping in _PANE_TITLES else "top"
        subtitle = f"{first} {len(page.rows):,}, more below" if page.has_more else f"{len(page.rows):,}"
        self.table.set_title(page.question.grouping.capitalize(), subtitle)
        self._load_background()
        self.dashboard.redraw()

    def _take_histogram(self, only: str, histogram: Gathered[Histogram]) -> None:
        if only != self._question.only:
            return
        self._histogram = histogram
        if self._page and not self._page.rows:
            self.table.show([], self._why_empty(self._page))
        self._draw_top()

    def _why_empty(self, page: Page) -> list[Paragraph]:
        question, elsewhere = page.question, none_found("refusals", page.question.only, page.gaps)
        if elsewhere and page.gaps:
            return [elsewhere]
        if question.grouping in LEFT_OUT and self._histogram.answer.total:
            return [Span("No refusal here is ranked", "strong"), "", LEFT_OUT[question.grouping]]
        if question.wanted.words:
            return self.no_match()
        if question.wanted.facets or question.period:
            return [
                Span("No refusal matches these filters", "strong"),
                "",
                self.dashboard.keymap.hint("back", "clears them"),
            ]
        if self.dashboard.snapshot.progress:
            return [Span("No refusals yet; the history is still being read", "strong")]
        if elsewhere:
            return [elsewhere]
        searched = ", ".join(self.dashboard.snapshot.searched) or "nothing"
        advice = f"They appear here as they happen. For agents' files kept elsewhere, use {folder_flags()}."
        return [Span("No refusals are recorded", "strong"), "", f"Searched: {searched}", advice]

    def _load_background(self) -> None:
        self._draw_details()
        if (row := self.table.selected) is None:
            return

        def take(background: Background) -> None:
            if (selected := self.table.selected) is not None and row_key(selected) == row_key(row):
                self._background = row, background
                self._draw_details()

        snapshot = self.dashboard.snapshot
        wanted = self._question.filter_at(snapshot.time)
        # By host, so that a slow one holds back only its own.
        self.fetch(partial(load_background, row=row, wanted=wanted), take, f"background {hosts_of(row)}")

    def _details(self) -> tuple[list[Paragraph], list[Paragraph]]:
        if (row := self.table.selected) is None:
            return [], []
        loaded = self._background
        known = loaded and type(loaded[0]) is type(row) and row_key(loaded[0]) == row_key(row)
        return describe(row, loaded[1] if loaded and known else Background(), self._several_hosts)

    def _draw_details(self) -> None:
        row, (first, second) = self.table.selected, self._details()
        subject = row and row_key(row)
        titles = _PANE_TITLES.get(self._question.grouping, ("Cost", "Wording"))
        self._first.set_title(titles[0])
        self._second.set_title(titles[1])
        first = [refolded(self.dashboard.keymap, each, 10) if isinstance(each, Hanging) else each for each in first]
        self._first.show(first if self.screen.has_class("-wide") else [*first, *second], subject, _KEPT_IN_VIEW)
        self._second.show(second, subject)

    def _draw_top(self) -> None:
        question, hint = self._question, self.dashboard.keymap.hint
        chosen: list[Line] = [
            hint("refusals-group", question.grouping),
            hint("refusals-period", narrowing.PERIODS[question.period]),
            hint("refusals-narrow", "" if question.wanted.facets else "everything"),
        ]
        line = [Span(" "), *joined(chosen, "   "), *joined(narrowing.chips(question.wanted))]
        height = 3 if self.screen.has_class("-tall") else 1
        histogram, gaps = self._histogram.answer, [*self._histogram.gaps, *(self._page.gaps if self._page else ())]
        total = plural(histogram.total, "refusal") if histogram.total else ""
        self._top.show([(line, total), *chart(histogram, height), *gap_lines(gaps)])

    def _next_grouping(self) -> None:
        following = _GROUPINGS[(_GROUPINGS.index(self._question.grouping) + 1) % len(_GROUPINGS)]
        self._ask(replace(self._question, grouping=following, limit=PAGE))

    def _choose_period(self) -> None:
        options = [(label, seconds) for seconds, label in narrowing.PERIODS.items()]
        self.choose("Period", options, lambda seconds: self._ask(replace(self._question, period=seconds, limit=PAGE)))

    def _choose_dimension(self) -> None:
        row = self.table.selected
        selected = row if isinstance(row, Refusal) else row.latest if isinstance(row, Cost) else None

        def narrow(wanted: Filter) -> None:
            self._ask(replace(self._question, wanted=wanted, limit=PAGE))

        def choose_value(dimension: str) -> None:
            wanted, snapshot = self._question.wanted, self.dashboard.snapshot
            inquiry = Inquiry(self.dashboard.host, self._question.only, PATIENCE)

            def offer(options: list[tuple[Line, Filter]]) -> None:
                lacking = ", ".join(host_label(gap.host) for gap in inquiry.gaps)
                self.choose(dimension.capitalize() + (lacking and f" (incomplete for {lacking})"), options, narrow)

            self.fetch(lambda _: narrowing.choices(inquiry, dimension, wanted, selected, snapshot), offer, "choices")

        self.choose("Narrow by", [(name, name) for name in narrowing.DIMENSIONS], choose_value)

    def _widen(self) -> None:
        earlier, self._before_drilling = self._before_drilling, None
        self._ask(earlier or Question(self._question.grouping))

    def _copy(self) -> None:
        first, second = self._details()
        text = as_text([*first, *second])
        self.app.copy_to_clipboard(text)
        self.dashboard.in_background(
            partial(copy_on_desktop, text), lambda _: self.dashboard.toast("Sent to the clipboard.")
        )
