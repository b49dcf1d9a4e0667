"""Each hook across sessions."""

from collections.abc import Callable

from msgspec.structs import replace
from textual.app import ComposeResult

from gatewatch.model.gate import Gate
from gatewatch.model.session import Session
from gatewatch.model.snapshot import GateSummary, Snapshot
from gatewatch.text import plural
from gatewatch.times import short_duration
from gatewatch.tui.actions.keys import gate_commands
from gatewatch.tui.actions.setting_up import config_commands
from gatewatch.tui.commands import Command
from gatewatch.tui.folding import folded
from gatewatch.tui.gates.detail import count, definition_lines, gate_state, timing_lines
from gatewatch.tui.sessions.filtering import work_text
from gatewatch.tui.spans import Line, Paragraph, Span, field, joined, matches
from gatewatch.tui.trial.keys import trial_commands
from gatewatch.tui.view import View
from gatewatch.tui.widgets.columns import Column
from gatewatch.tui.widgets.table import Table
from gatewatch.tui.widgets.text_pane import TextPane
from gatewatch.tui.wording import latency, running_for, source_of

_MOST_MEMBERS = 30
_KEPT_IN_VIEW = 5
"""Fields of the details: down to the first session."""


class GatesView(View):
    def compose(self) -> ComposeResult:
        self._table = Table(self._columns(), lambda summary: summary.key, "Gates")
        self._detail = TextPane(classes="detail")
        self._sessions: dict[str, Session] = {}
        yield from (self._table, self._detail)

    def _columns(self) -> list[Column[GateSummary]]:
        def timing(title: str, value: Callable[[GateSummary], float | None], drop: int) -> Column[GateSummary]:
            return Column(
                title, lambda row: latency(value(row)), 5, right=True, drop=drop, sort=lambda row: value(row) or 0
            )

        return [
            Column("EVENT", lambda row: Span(row.event, "muted"), 10, grow=1, most=18, claim=18),
            Column("HOOK", self._hook_cell, 15, grow=2, most=48, claim=48),
            count("HOLDS", lambda row: row.holding, 0, "stuck"),
            count("BLOCKS", lambda row: row.blocks, 0),
            count("LONGEST", lambda row: row.max_streak, 3),
            count("CRASHES", lambda row: row.crashes, 2, "attention"),
            count("PASSES", lambda row: row.passes, 4),
            timing("MEAN", lambda row: row.mean_seconds, 5),
            timing("MAX", lambda row: row.max_seconds, 6),
            Column("SOURCE", lambda row: Span(self._source(row), "muted"), 7, grow=3, drop=1, claim=16),
        ]

    def _source(self, summary: GateSummary) -> str:
        if summary.definition and self.size.width < 120:
            places = {session.place for session, _ in self._members(summary)}
            own = summary.definition.scope in ("project", "local") and len(places) == 1
            return places.pop() if own else summary.definition.scope
        return source_of(summary.definition, self.dashboard.paths.home)

    def _hook_cell(self, summary: GateSummary) -> Line:
        now = self.dashboard.snapshot.time
        seconds = max((running_for(gate, now) for _, gate in self._members(summary, live=True)), default=0)
        running = Span(f"RUNS {short_duration(seconds)} " if seconds else "", "attention")
        return [running, Span(summary.label, "strong"), Span(" (expected)" if summary.expected else "", "muted")]

    def _members(self, summary: GateSummary, live: bool = False) -> list[tuple[Session, Gate]]:
        """Those that it holds come first."""
        found = [
            (session, gate)
            for session_id, key in summary.members
            if (session := self._sessions.get(session_id))
            and (session.alive or not live)
            and (gate := session.gate(key))
        ]
        return sorted(found, key=lambda member: (not member[0].alive, -member[1].streak))

    def show(self, snapshot: Snapshot) -> None:
        self._sessions = {session.id: session for session in snapshot.sessions}
        rows = [
            row
            for row in snapshot.gates
            if not self.filter_text
            or matches(
                self.filter_text,
                row.event,
                row.label,
                row.hook,
                row.message,
                source_of(row.definition, self.dashboard.paths.home),
                *(f"{gate.search_text} {work_text(session)}" for session, gate in self._members(row)),
            )
        ]
        self._table.show(rows, self.no_match() if snapshot.gates else _no_gates(snapshot))
        self._table.set_title("Gates", f"{len(rows)} of {len(snapshot.gates)}" if self.filter_text else str(len(rows)))
        self.on_table_moved()

    def on_table_moved(self) -> None:
        summary = self._table.selected
        self._detail.display = summary is not None
        if summary:
            self._detail.set_title(f"{summary.event} {summary.label}")
            lines = self._describe(summary)
            self._detail.show(lines, summary.key, keep=_KEPT_IN_VIEW)

    def read_whole(self) -> None:
        if (summary := self._table.selected) is None:
            super().read_whole()
            return
        sessions = [session for session, _ in summary.members]
        self.read_refusal(
            self._detail.heading, sessions, summary.message, lambda text: self._describe(replace(summary, message=text))
        )

    def _describe(self, summary: GateSummary) -> list[Paragraph]:
        keys = self.keys
        known = definition_lines(summary.hook, summary.definition, self.dashboard.paths.home)
        lines: list[Paragraph] = [replace(each, most=3) for each in known]
        if summary.message:
            lines.append(folded(keys.keymap, "Refusal", summary.message, 10))
        lines += timing_lines(summary.passes, summary.mean_seconds, summary.max_seconds) or [
            field("Calls", keys.reword("Passes and latency need a hook log; `gatewatch install` adds one."))
        ]
        members = self._members(summary)
        for index, (session, gate) in enumerate(members[:_MOST_MEMBERS]):
            lines.append(field("" if index else "Sessions", self._member_line(session, gate)))
        if len(members) > _MOST_MEMBERS:
            lines.append(field("", Span(f"and {len(members) - _MOST_MEMBERS:,} more", "muted")))
        return lines

    def _member_line(self, session: Session, gate: Gate) -> Line:
        state = gate_state(gate, self.dashboard.snapshot.time) if session.alive else Span(session.state, "muted")
        streak = f"streak {gate.streak}" if gate.streak else ""
        return joined(
            [Span(session.title, "strong"), Span(session.branch, "accent"), state, streak, plural(gate.blocks, "block")]
        )

    def on_table_opened(self) -> None:
        members = self._members(self._table.selected) if self._table.selected else []
        self.choose("Open which session?", [(self._member_line(*each), each[0].id) for each in members], self.jump)

    def commands(self) -> list[Command]:
        summary = self._table.selected if self.is_mounted else None
        if summary is None:
            return []
        members = self._members(summary)
        return [
            Command("open", self.on_table_opened, "session"),
            *gate_commands(self, self._members(summary, live=True)),
            *(config_commands(self, members[0][0], [members[0][1]], in_footer=True) if members else []),
            *trial_commands(self.dashboard, members),
        ]


def _no_gates(snapshot: Snapshot) -> list[Paragraph]:
    return [
        Span("No hooks", "strong"),
        "",
        f"Searched the transcripts and the settings of {plural(len(snapshot.sessions), 'session')}. "
        "A hook appears here once a live or recent session has it. `gatewatch doctor` checks the set-up.",
    ]
