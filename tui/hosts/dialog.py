"""Every host with its health. Enter makes the selected one the host that the tabs show."""

from collections import defaultdict
from typing import NamedTuple

from textual.app import ComposeResult

from gatewatch import __version__
from gatewatch.model.hosts import LOCAL, HostState, host_label
from gatewatch.model.session import Session
from gatewatch.model.snapshot import Snapshot
from gatewatch.supervisors.wording import moment
from gatewatch.text import plural
from gatewatch.times import short_duration
from gatewatch.tui.commands import Command
from gatewatch.tui.dialogs.dialog import Dialog
from gatewatch.tui.dialogs.reader import Reader
from gatewatch.tui.folding import folded
from gatewatch.tui.hosts.wording import last_heard, short_name
from gatewatch.tui.spans import Line, Paragraph, Span, Tone, field, joined
from gatewatch.tui.widgets.columns import Column
from gatewatch.tui.widgets.table import Table
from gatewatch.tui.widgets.text_pane import TextPane
from gatewatch.tui.wording import number

_DETAIL_LINES = 8


class _Row(NamedTuple):
    name: str
    """Empty for all hosts."""
    state: HostState | None
    sessions: list[Session]

    def tally(self, what: str) -> int | None:
        """None where the host cannot tell."""
        if self.state and not self.state.reachable:
            return None
        return sum(getattr(session, what) and not session.stale for session in self.sessions)


def _rows(snapshot: Snapshot) -> list[_Row]:
    sessions = defaultdict(list)
    for session in snapshot.sessions:
        sessions[host_label(session.host)].append(session)
    return [
        *[_Row("", None, snapshot.sessions)] * snapshot.several_hosts,
        *[_Row(LOCAL, None, sessions[LOCAL])] * snapshot.has_local,
        *(_Row(each.name, each, sessions[each.name]) for each in sorted(snapshot.hosts, key=lambda it: not it.down)),
    ]


def _health(row: _Row) -> Span:
    if row.state is None or row.state.reachable:
        return Span("up" if row.name else "", "ok")
    return Span("DOWN", "stuck") if row.state.down else Span("connecting", "attention")


def _version(row: _Row) -> str:
    return row.state.version or "-" if row.state else __version__ * bool(row.name)


def _clock(row: _Row) -> str:
    ahead = row.state.clock_ahead if row.state else 0
    return f"{'+' if ahead > 0 else '-'}{short_duration(abs(ahead))}" if abs(ahead) >= 1 else ""


def _remarks(row: _Row) -> str:
    return " ".join(["read-only"] * row.state.read_only + ["NOTE"] * bool(row.state.note)) if row.state else ""


def _columns() -> list[Column[_Row]]:
    def count(title: str, what: str, tone: Tone) -> Column[_Row]:
        return Column(
            title, lambda row: number(row.tally(what), tone), 5, right=True, sort=lambda row: row.tally(what) or 0
        )

    return [
        Column(
            "HOST",
            lambda row: Span(row.name or "All hosts", "strong"),
            10,
            grow=1,
            squeeze=lambda row, width: Span(short_name(row.name, width), "strong"),
        ),
        Column("HEALTH", _health, 10),
        count("LIVE", "alive", "plain"),
        count("STUCK", "stuck", "stuck"),
        Column("VERSION", _version, 8),
        Column("CLOCK", _clock, 6, right=True, sort=lambda row: abs(row.state.clock_ahead) if row.state else 0),
        Column("", _remarks, 9),
    ]


def _details(row: _Row, snapshot: Snapshot) -> list[tuple[str, Line]]:
    state, now = row.state, snapshot.time
    if state is None and row.name:
        return [("Host", "This machine")]
    if state is None:
        down, up = sum(each.down for each in snapshot.hosts), sum(each.reachable for each in snapshot.hosts)
        counts = {"up": up + snapshot.has_local, "down": down, "connecting": len(snapshot.hosts) - up - down}
        return [("Hosts", joined(f"{count} {word}" for word, count in counts.items() if count))]
    if state.reachable:
        health = f"{state.name} has answered since {moment(state.since, now)}."
    else:
        stale = f" It has {plural(len(row.sessions), 'stale row')}." if row.sessions else ""
        health = f"{state.name} {last_heard(state, now)}.{stale}{' It is tried again by itself.' * state.down}"
    ahead = f"{_clock(row)[1:]} {'ahead' if state.clock_ahead > 0 else 'behind'}; its times are shown on this clock"
    lines: list[tuple[str, str, Tone]] = [
        ("Error", state.error, "attention"),
        ("Health", health, "plain"),
        ("Note", state.note, "attention"),
        ("Read-only", "It is served with --read-only, so no key acts there" * state.read_only, "plain"),
        ("Clock", ahead * bool(_clock(row)), "plain"),
        ("Version", f"{state.version}; here {__version__}" * (state.version not in ("", __version__)), "plain"),
        ("Via", state.via, "muted"),
    ]
    return [(label, Span(text, tone)) for label, text, tone in lines if text]


class HostsDialog(Dialog):
    def __init__(self, start_at: str) -> None:
        super().__init__()
        self._start_at = start_at
        self._table: Table[_Row] = Table(_columns(), key=lambda row: row.name)
        self._pane = TextPane(id="host-details")
        self._pane.can_focus = False

    def compose(self) -> ComposeResult:
        hint = self.dashboard.keymap.hint
        picking = [hint("open", "show on every tab")] * self.dashboard.snapshot.several_hosts
        yield self.frame("Hosts", self._table, self._pane, self.hints(*picking, hint("back", "close")))

    def on_mount(self) -> None:
        self.dashboard.feed.wake()  # A host that is down is tried again at once.
        self.redraw()
        self._table.select(self._start_at)

    def fit_panes(self, room: int) -> None:
        """The details keep one height, so that no row moves under the cursor."""
        self._pane.styles.height = details = min(_DETAIL_LINES, room // 2)
        self._table.styles.max_height = max(2, room - details)

    def redraw(self) -> None:
        self._table.show(_rows(self.dashboard.snapshot))
        self.on_table_moved()

    def _selected_details(self) -> list[tuple[str, Line]]:
        return _details(row, self.dashboard.snapshot) if (row := self._table.selected) else []

    def on_table_moved(self) -> None:
        lines: list[Paragraph] = [folded(self.dashboard.keymap, *each, 6) for each in self._selected_details()]
        self._pane.show(lines, self._table.selected and self._table.selected.name, keep=len(lines))

    def _read_whole(self) -> None:
        if row := self._table.selected:
            self.dashboard.open(Reader(row.name or "All hosts", [field(*each) for each in self._selected_details()]))

    def commands(self) -> list[Command]:
        return [
            *super().commands(),
            Command("open", self.on_table_opened),
            Command("read", self._read_whole),
            Command("hosts", self.action_close),
        ]

    def on_table_opened(self) -> None:
        dashboard = self.dashboard
        if (row := self._table.selected) and self.app.screen is self:
            self.action_close()
            dashboard.only_host = row.name if dashboard.snapshot.several_hosts else ""
            dashboard.redraw()
