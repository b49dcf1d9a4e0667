"""The trail of interventions, read a page at a time."""

from functools import partial

from textual.app import ComposeResult

from gatewatch.hook_events import HOOK_EVENTS
from gatewatch.hosts.host import Host
from gatewatch.hosts.inquiry import Inquiry
from gatewatch.hosts.queries import AuditTrail
from gatewatch.model.audit import CALL, CLOSE, AuditEntry
from gatewatch.model.gathered import Gathered
from gatewatch.model.hosts import host_label
from gatewatch.model.session import short_id
from gatewatch.model.snapshot import Snapshot
from gatewatch.times import local_time
from gatewatch.tui.commands import Command
from gatewatch.tui.grants import RESULT_TONES, as_it_stands
from gatewatch.tui.hosts.history import PATIENCE, gap_lines, none_found, with_host
from gatewatch.tui.sessions.places import Places
from gatewatch.tui.spans import Line, Paragraph, Span, field, matches
from gatewatch.tui.view import View
from gatewatch.tui.widgets.bar import Bar
from gatewatch.tui.widgets.columns import Column
from gatewatch.tui.widgets.table import Table
from gatewatch.tui.widgets.text_pane import TextPane
from gatewatch.tui.wording import placed_name

_PAGE = 300
_HOSTS_A_SECOND = 5
"""Each reading asks every host, so a large fleet is read less often."""


class AuditView(View):
    def compose(self) -> ComposeResult:
        self._limit = _PAGE
        self._asked: object = None
        self._places = Places()
        self._only, self._several_hosts = "", False
        self._gaps = Bar()
        self._table = Table(self._columns(), lambda entry: (entry.host, entry.id), "Audit")
        self._detail = TextPane(classes="detail")
        self._detail.display = False
        yield from (self._gaps, self._table, self._detail)

    def _columns(self) -> list[Column[AuditEntry]]:
        columns: list[Column[AuditEntry]] = [
            Column(
                "TIME",
                lambda entry: Span(local_time(entry.time, "%b %d %H:%M:%S"), "muted"),
                15,
                sort=lambda entry: entry.time,
            ),
            Column(
                "ACTION",
                lambda entry: Span(entry.action, "muted" if entry.action in (CALL, CLOSE) else "strong"),
                9,
                grow=1,
                most=18,
                claim=18,
            ),
            Column("RESULT", _result, 9, grow=1, most=12),
            self._places.column(lambda entry: (entry.session, self._sessions(entry))),
            Column("TARGET", lambda entry: entry.target, 12, grow=2, most=44, claim=36, squeeze=_target_in),
            Column("BY", lambda entry: Span(entry.actor, "muted"), 8, grow=1, most=20, drop=1),
            Column("REASON", lambda entry: entry.reason or Span(entry.detail, "muted"), 16, grow=4, drop=2),
        ]
        return with_host(columns, lambda entry: host_label(entry.host)) if self._several_hosts else columns

    def _sessions(self, entry: AuditEntry) -> str:
        return ", ".join(self._places.title(session) or short_id(session) for session in entry.session.split())

    def show(self, snapshot: Snapshot) -> None:
        self._places.learn(self.dashboard.with_dismissed.sessions)
        limit, wanted, only = self._limit, self.filter_text, self.dashboard.only_host
        if (only, snapshot.several_hosts) != (self._only, self._several_hosts):
            self._only, self._several_hosts, self._asked = only, snapshot.several_hosts, None
            self._table.set_columns(self._columns())
            self._table.set_title("Audit")
            self._table.show([], [Span("Loading…", "muted")])
            self._show_detail()
        asking = (snapshot.time // (1 + len(snapshot.hosts) // _HOSTS_A_SECOND), limit, wanted)
        if asking != self._asked:
            self._asked = asking
            self.fetch(lambda host: self._read(host, limit, wanted, only), partial(self._fill, only))

    def _read(self, host: Host, limit: int, wanted: str, only: str) -> Gathered[list[AuditEntry]]:
        """The filter also matches session titles, which the database does not hold."""
        inquiry, count = Inquiry(host, only, PATIENCE), max(limit, 5000) if wanted else limit
        while True:
            rows = inquiry.ask(AuditTrail(limit=count), topic=f"{count} {only}")
            found = [entry for entry in rows if not wanted or matches(wanted, self._searched(entry))]
            if len(found) >= limit or len(rows) < count:
                return Gathered(found[:limit], inquiry.gaps)
            count *= 8

    def _searched(self, entry: AuditEntry) -> str:
        own = (entry.action, entry.result, entry.target, entry.actor, entry.reason, entry.detail, entry.grant)
        return " ".join((*own, entry.session, self._sessions(entry), self._host_of(entry)))

    def _host_of(self, entry: AuditEntry) -> str:
        return host_label(entry.host) if self._several_hosts else ""

    def _fill(self, only: str, trail: Gathered[list[AuditEntry]]) -> None:
        if only != self._only:
            return
        entries = trail.answer
        nothing: list[Paragraph] = [
            Span("No interventions yet", "strong"),
            "",
            "The audit trail is empty. Each bypass, note, restart and refused try is listed here, "
            "with every call that it let through.",
        ]
        if elsewhere := none_found("interventions", only, trail.gaps):
            nothing = [elsewhere]
        self._gaps.show(gap_lines(trail.gaps))
        self._table.show(entries, self.no_match() if self.filter_text else nothing)
        self._table.set_title("Audit", f"{len(entries):,}{'+' if len(entries) >= self._limit else ''}")
        self._show_detail()

    def on_table_moved(self) -> None:
        if self._table.cursor >= self._limit - _PAGE // 4:
            self._limit += _PAGE
            self.show(self.dashboard.snapshot)
        self._show_detail()

    def _show_detail(self) -> None:
        entry, snapshot = self._table.selected, self.dashboard.snapshot
        self._detail.display = entry is not None
        if entry is None:
            return
        grant = next((grant for grant in snapshot.grants if grant.id == entry.grant), None)
        facts: dict[str, Line] = {
            "Result": [_result(entry), Span(f": {entry.detail}" if entry.detail else "")],
            "Reason": entry.reason,
            "Session": self._sessions(entry),
            "Host": self._host_of(entry),
            "By": f"{entry.actor}, {local_time(entry.time, '%Y-%m-%d %H:%M:%S')}",
            "Grant": [Span(f"{entry.grant}: "), *as_it_stands(grant, snapshot)] if grant else entry.grant,
        }
        self._detail.set_title(f"{entry.action} {entry.target}")
        self._detail.show([field(label, value) for label, value in facts.items() if value], (entry.host, entry.id))

    def on_table_opened(self) -> None:
        entry = self._table.selected
        sessions = entry.session.split() if entry else []
        self.choose("Open which session?", [(self._places.title(each) or each, each) for each in sessions], self.jump)

    def commands(self) -> list[Command]:
        entry = self._table.selected if self.is_mounted else None
        return [Command("open", self.on_table_opened, "session")] if entry and entry.session else []


def _target_in(entry: AuditEntry, width: int) -> Line:
    event, _, label = entry.target.partition(" ")
    return placed_name(event, label, width) if event in HOOK_EVENTS and label else entry.target


def _result(entry: AuditEntry) -> Span:
    return Span(entry.result, RESULT_TONES.get(entry.result, "muted"))
