"""The morning report: the night's totals, its sessions, and the selected session's timeline."""

from textual.app import ComposeResult
from textual.widget import Widget

from gatewatch.hosts.queries import NightReport, SessionNight
from gatewatch.model.snapshot import Snapshot
from gatewatch.report import sections
from gatewatch.report.model import Report, SessionReport, TimelineEntry, last_evening
from gatewatch.tui.commands import Command
from gatewatch.tui.spans import Hanging, Paragraph, Span, Tone, field, joined, matches
from gatewatch.tui.view import View
from gatewatch.tui.widgets.columns import Column
from gatewatch.tui.widgets.table import Table
from gatewatch.tui.widgets.text_pane import TextPane

_PERIODS = (None, 3600, 12 * 3600, 24 * 3600)
"""None is since last evening."""
_REFRESH = 5.0
_TONES: dict[str, Tone] = {"stuck": "stuck", "gave up": "stuck", "died": "stuck", "working": "plain", "finished": "ok"}
_COLUMNS: list[Column[SessionReport]] = [
    Column("OUTCOME", lambda row: Span(row.outcome, _TONES.get(row.outcome, "attention")), 9),
    Column("SESSION", lambda row: row.title, 18, grow=1, most=40),
    Column("LOST", sections.lost, 11, right=True, drop=1, sort=lambda row: row.seconds_lost),
    Column("WHY", lambda row: row.summary, 20, grow=3),
]


class ReportView(View):
    def __init__(self) -> None:
        super().__init__()
        self._period = 0
        self._asked: float | None = None
        self._report: Report | None = None
        self._timeline_of: object = None
        self._table = Table(_COLUMNS, key=lambda row: row.id, title="Report")
        self._night = TextPane("Summary")
        self._timeline = TextPane("Timeline")

    def compose(self) -> ComposeResult:
        yield self._table
        below = Widget(self._night, self._timeline, classes="split")
        below.styles.height = "5fr"
        yield below

    def commands(self) -> list[Command]:
        opening = [Command("open", self.on_table_opened, "session")] if self._table.selected else []
        return [*opening, Command("report-period", self._next_period, "period")]

    def show(self, snapshot: Snapshot) -> None:
        if self._asked is None or abs(snapshot.time - self._asked) >= _REFRESH:
            self._asked, span = snapshot.time, _PERIODS[self._period]
            since = snapshot.time - span if span else last_evening(snapshot.time)
            self.fetch(lambda host: host.ask(NightReport(since)), self._take, "report")
        self._show_sessions()

    def on_table_moved(self) -> None:
        self._show_timeline()

    def on_table_opened(self) -> None:
        if row := self._table.selected:
            self.jump(row.id)

    def _next_period(self) -> None:
        self._period, self._asked = (self._period + 1) % len(_PERIODS), None
        self.show(self.dashboard.snapshot)

    def _take(self, report: Report) -> None:
        self._report = report
        self._table.set_title(sections.period(report))
        self._night.show(_summary(report), subject=self._period)
        self._show_sessions()

    def _show_sessions(self) -> None:
        if report := self._report:
            rows = [row for row in report.sessions if matches(self.filter_text, row.title, row.outcome, row.summary)]
            quiet: list[Paragraph] = [
                Span("No session was active in this period", "strong"),
                f"Searched {', '.join(self.dashboard.snapshot.searched)}.",
                self.dashboard.keymap.hint("report-period", "changes the period"),
            ]
            self._table.show(rows, empty=self.no_match() if report.sessions else quiet)
            self._show_timeline()

    def _show_timeline(self) -> None:
        report, row = self._report, self._table.selected
        session = row and self.dashboard.snapshot.session(row.id)
        if not (report and row and session):
            self._timeline_of = None
            self._timeline.show([])
            return
        # It takes a read of the transcript, so it is made again only when something in it has changed.
        wanted = (row.id, row.last_activity, row.state, self._period, report.interventions)

        def take(entries: list[TimelineEntry]) -> None:
            if wanted == self._timeline_of:
                fix = [field("Fix", row.command)] if row.command else []
                self._timeline.show([*(_line(report, entry) for entry in entries), *fix], subject=row.id)

        if wanted != self._timeline_of:
            self._timeline_of = wanted
            self.fetch(lambda host: host.ask(SessionNight(row.id, report)), take, "timeline")


def _line(report: Report, entry: TimelineEntry) -> Paragraph:
    time, kind, text = sections.timeline_row(report, entry)
    tone: Tone = "attention" if kind in ("blocked", "refused", "unchecked", "died") else "strong"
    return Hanging([Span(f"{time} ", "muted"), Span(f"{kind:<9} ", tone)], text)


def _summary(report: Report) -> list[Paragraph]:
    paragraphs: list[Paragraph] = [sections.headline(report)]
    for section in sections.night_sections(report):
        if section.rows:
            paragraphs.append(Span(section.title, "heading"))
            shown = [place for place, header in enumerate(section.headers) if header != "Id"]
            paragraphs += [Hanging("  ", joined(row[place] for place in shown)) for row in section.rows]
    return paragraphs
