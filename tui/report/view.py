"""The morning report: the night's totals, its sessions, and the selected session's timeline."""

from functools import partial

from textual.app import ComposeResult
from textual.widget import Widget

from gatewatch.hosts.inquiry import Inquiry
from gatewatch.hosts.queries import NightReport, SessionNight
from gatewatch.model.hosts import host_label
from gatewatch.model.snapshot import Snapshot
from gatewatch.report import sections
from gatewatch.report.model import Report, SessionReport, TimelineEntry, last_evening
from gatewatch.tui.commands import Command, Keymap
from gatewatch.tui.hosts.history import PATIENCE, gap_lines, none_found, with_host
from gatewatch.tui.next_step import binding_of, label_of
from gatewatch.tui.paint import wrap
from gatewatch.tui.sessions.places import Places
from gatewatch.tui.spans import Grid, Hanging, Paragraph, Span, Tone, field, matches
from gatewatch.tui.view import View
from gatewatch.tui.widgets.bar import Bar
from gatewatch.tui.widgets.columns import Column
from gatewatch.tui.widgets.table import Table
from gatewatch.tui.widgets.text_pane import TextPane

_PERIODS = (None, 3600, 12 * 3600, 24 * 3600)
"""None is since last evening."""
_REFRESH = 5.0
_TONES: dict[str, Tone] = {"stuck": "stuck", "gave up": "stuck", "died": "stuck", "working": "plain", "finished": "ok"}


def _columns(places: Places, several_hosts: bool = False) -> list[Column[SessionReport]]:
    columns: list[Column[SessionReport]] = [
        Column("OUTCOME", lambda row: Span(row.outcome, _TONES.get(row.outcome, "attention")), 9),
        places.column(lambda row: (row.id, row.title)),
        Column("LOST", sections.lost, 11, right=True, sort=lambda row: row.seconds_lost),
        Column("WHY", lambda row: row.summary, 26, grow=3),
    ]
    return with_host(columns, lambda row: host_label(row.host)) if several_hosts else columns


class ReportView(View):
    def __init__(self) -> None:
        super().__init__()
        self._period = 0
        self._asked: float | None = None
        self._report: Report | None = None
        self._timeline_of: tuple[object, ...] | None = None
        self._places = Places()
        self._only, self._several_hosts = "", False
        self._gaps = Bar()
        self._table = Table(_columns(self._places), key=lambda row: row.id, title="Report")
        self._night = TextPane("Summary")
        self._timeline = TextPane("Timeline")

    def compose(self) -> ComposeResult:
        yield from (self._gaps, self._table)
        below = Widget(self._night, self._timeline, classes="split")
        below.styles.height = "5fr"
        yield below

    def commands(self) -> list[Command]:
        opening = [Command("open", self.on_table_opened, "session")] if self._table.selected else []
        return [*opening, Command("report-period", self._next_period, "period")]

    def show(self, snapshot: Snapshot) -> None:
        self._places.learn(self.dashboard.with_dismissed.sessions)
        only = self.dashboard.only_host
        if (only, snapshot.several_hosts) != (self._only, self._several_hosts):
            self._only, self._several_hosts, self._asked, self._report = only, snapshot.several_hosts, None, None
            self._table.set_columns(_columns(self._places, self._several_hosts))
            self._table.show([], [Span("Loading…", "muted")])
            self._night.show([])
            self._show_timeline()
        if self._asked is None or abs(snapshot.time - self._asked) >= _REFRESH:
            self._asked, span = snapshot.time, _PERIODS[self._period]
            since = snapshot.time - span if span else last_evening(snapshot.time)
            inquiry, topic = Inquiry(self.dashboard.host, only, PATIENCE), str(span)
            self.fetch(lambda _: inquiry.ask(NightReport(since), topic), partial(self._take, only), "report")
        self._show_sessions()

    def on_resize(self) -> None:
        self._show_sessions()

    def on_table_moved(self) -> None:
        self._show_timeline()

    def on_table_opened(self) -> None:
        if row := self._table.selected:
            self.jump(row.id)

    def _next_period(self) -> None:
        self._period, self._asked = (self._period + 1) % len(_PERIODS), None
        self.show(self.dashboard.snapshot)

    def _take(self, only: str, report: Report) -> None:
        if only != self._only:
            return
        self._report = report
        self._gaps.show(gap_lines(report.missing_hosts))
        self._table.set_title(sections.period(report))
        self._show_sessions()

    def _show_sessions(self) -> None:
        if report := self._report:
            rows = list(filter(self._matches, report.sessions))
            elsewhere = none_found("active sessions", self._only, report.missing_hosts)
            quiet: list[Paragraph] = [
                elsewhere or Span("No session was active in this period", "strong"),
                f"Searched {', '.join(self.dashboard.snapshot.searched)}.",
                self.dashboard.keymap.hint("report-period", "changes the period"),
            ]
            self._table.show(rows, empty=self.no_match() if report.sessions else quiet)
            self._night.show(_summary(report, self._night.room or self.size.width), subject=self._period)
            self._show_timeline()

    def _matches(self, row: SessionReport) -> bool:
        host = host_label(row.host) if self._several_hosts else ""
        return matches(self.filter_text, row.heading, row.task, row.outcome, row.summary, host)

    def _show_timeline(self) -> None:
        report, row = self._report, self._table.selected
        session = row and self.dashboard.with_dismissed.session(row.id)
        if not (report and row and session):
            self._timeline_of = None
            self._timeline.show([])
            return
        # It takes a read of the transcript, so it is made again only when something in it has changed.
        wanted = (row.id, row.last_activity, row.state, self._period, report.interventions, report.missing_hosts)
        inquiry = Inquiry(self.dashboard.host)

        def take(entries: list[TimelineEntry]) -> None:
            if wanted == self._timeline_of:
                step = [field("Fix", row.command)] if self.dashboard.read_only else _next(row, self.dashboard.keymap)
                lines = [*(step if row.command else ()), *(_line(report, entry) for entry in entries)]
                lacking = [field("Missing", Span(gap.why, "attention")) for gap in inquiry.gaps]
                self._timeline.show([*lacking, *lines], subject=row.id)

        if wanted != self._timeline_of:
            if row.host and not (self._timeline_of and self._timeline_of[0] == row.id):
                self._timeline.show([Span("Loading…", "muted")])  # Or another session's would stand here meanwhile.
            self._timeline_of = wanted
            # By host, so that a slow one holds back only its own.
            self.fetch(lambda _: inquiry.ask(SessionNight(row.id, report)), take, f"timeline {row.host}")


def _line(report: Report, entry: TimelineEntry) -> Paragraph:
    time, kind, text = sections.timeline_row(report, entry)
    tone: Tone = "attention" if kind in ("blocked", "refused", "unchecked", "died") else "strong"
    return Hanging([Span(f"{time} ", "muted"), Span(f"{kind:<9} ", tone)], text, most=3)


def _summary(report: Report, width: int) -> list[Paragraph]:
    _, headers, rows = sections.summary(report)
    across, *figures = zip(headers, *rows, strict=True)
    # Outcomes side by side take fewer lines, where they fit.
    sideways = Grid(("", *across[1:]), figures)
    fits = len(wrap(sideways, width)) == len(headers)
    paragraphs: list[Paragraph] = [sideways if fits else Grid(headers, rows)] if rows else [sections.headline(report)]
    for section in (*sections.night_sections(report), *sections.missing_hosts(report)):
        if section.rows:
            shown = [place for place, header in enumerate(section.headers) if header != "Id"]
            cells = [[row[place] for place in shown] for row in (section.headers, *section.rows)]
            paragraphs += ["", Span(section.title, "strong"), Grid(cells[0], cells[1:])]
    return paragraphs


def _next(row: SessionReport, keymap: Keymap) -> list[Paragraph]:
    """The keys that act are the session's."""
    if binding := binding_of(row.command):
        then = Span("".join(f"{key} " for key in keymap.shown(binding)[:1]), "key")
        return [field("Next", [*keymap.hint("open", "session"), ", then ", then, label_of(binding)])]
    return [field("Next", row.command)]
