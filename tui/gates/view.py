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
from gatewatch.tui.actions.setting_up import shared_gate_commands
from gatewatch.tui.commands import Command
from gatewatch.tui.folding import folded
from gatewatch.tui.gates.detail import count, definition_lines, gate_state, timing_lines
from gatewatch.tui.hosts.scope import Scope
from gatewatch.tui.hosts.wording import STALE, host_column, listed, silence, title_of
from gatewatch.tui.sessions.filtering import host_text, work_text
from gatewatch.tui.spans import Line, Paragraph, Span, field, joined, matches
from gatewatch.tui.trial.keys import trial_commands
from gatewatch.tui.view import View
from gatewatch.tui.widgets.columns import Column
from gatewatch.tui.widgets.table import Table
from gatewatch.tui.widgets.text_pane import TextPane
from gatewatch.tui.wording import Home, home_of, latency, running_for, source_of

_MOST_MEMBERS = 30
_MOST_HOSTS = 8
_KEPT_IN_VIEW = 5
"""Fields of the details: down to the first session."""


class GatesView(View):
    def compose(self) -> ComposeResult:
        self._table = Table(self._columns(), lambda summary: summary.key, "Gates")
        self._detail = TextPane(classes="detail")
        self._known_members: dict[int, tuple[GateSummary, list[tuple[Session, Gate]]]] = {}
        """By the summary's identity, until the next snapshot. One gate may be in a thousand sessions."""
        self._offered: tuple[GateSummary, Scope, list[Command]] | None = None
        yield from (self._table, self._detail)

    def _columns(self) -> list[Column[GateSummary]]:
        def timing(title: str, value: Callable[[GateSummary], float | None], drop: int) -> Column[GateSummary]:
            return Column(
                title, lambda row: latency(value(row)), 5, right=True, drop=drop, sort=lambda row: value(row) or 0
            )

        return [
            Column("EVENT", lambda row: Span(row.event, "muted"), 10, grow=1, most=18, claim=18),
            Column("HOOK", self._hook_cell, 15, grow=2, most=48, claim=48),
            host_column(lambda: self.dashboard.snapshot, self._host_cell),
            count("HOLDS", lambda row: row.holding, 0, "stuck"),
            count("BLOCKS", lambda row: row.blocks, 0),
            count("LONGEST", lambda row: row.max_streak, 3),
            count("CRASHES", lambda row: row.crashes, 2, "attention"),
            count("PASSES", lambda row: row.passes, 4),
            timing("MEAN", lambda row: row.mean_seconds, 5),
            timing("MAX", lambda row: row.max_seconds, 6),
            Column("SOURCE", lambda row: Span(self._source(row), "muted"), 7, grow=3, drop=1, claim=16),
        ]

    def _hosts(self, summary: GateSummary) -> list[str | None]:
        return list(dict.fromkeys(session.host for session, _ in self._members(summary)))

    def _host_cell(self, summary: GateSummary) -> str:
        hosts = self._hosts(summary)
        return f"{len(hosts)} hosts" if hosts[1:] else listed(hosts)

    def selected_hosts(self) -> list[str | None]:
        summary = self._table.selected if self.is_mounted else None
        return self._hosts(summary) if summary else []

    def _home(self, summary: GateSummary) -> Home:
        """Of a session that has the very definition that the summary shows."""
        members = self._members(summary)
        owner = next((each for each, gate in members if gate.definition == summary.definition), None)
        owner = owner or next((each for each, _ in members), None)
        own = self.dashboard.paths.home
        return home_of(own, owner.host) if owner else own

    def _source(self, summary: GateSummary) -> str:
        if not summary.definition:
            return self._met_in(summary)
        if self.size.width < 120:
            places = {session.place for session, _ in self._members(summary)}
            own = summary.definition.scope in ("project", "local") and len(places) == 1
            return places.pop() if own else summary.definition.scope
        return source_of(summary.definition, self._home(summary))

    def _met_in(self, summary: GateSummary) -> str:
        """A gate with no definition has a row for each project, and nothing else tells those apart."""
        session = next((session for session, _ in self._members(summary) if session.project), None)
        return f"met in {session.place}" if session else ""

    def _hook_cell(self, summary: GateSummary) -> Line:
        now = self.dashboard.snapshot.time
        members = self._members(summary)
        running_in = (gate for each, gate in members if gate.running and each.alive and not each.stale)
        seconds = max((running_for(gate, now) for gate in running_in), default=0)
        stale = sum(each.stale for each, _ in members)
        mark = "" if not stale else "stale " if stale == len(members) else f"{stale} stale "
        running = Span(mark + (f"RUNS {short_duration(seconds)} " if seconds else ""), "attention")
        return [running, Span(summary.label, "strong"), Span(" (expected)" if summary.expected else "", "muted")]

    def _members(self, summary: GateSummary, live: bool = False) -> list[tuple[Session, Gate]]:
        """Those that it holds come first."""
        if id(summary) not in self._known_members:
            sessions = self.dashboard.scope.sessions
            found = [
                (each, gate) for id_, key in summary.members if (each := sessions.get(id_)) and (gate := each.gate(key))
            ]
            found.sort(key=lambda member: (not member[0].alive, -member[1].streak))
            self._known_members[id(summary)] = summary, found
        members = self._known_members[id(summary)][1]
        return [member for member in members if member[0].alive] if live else members

    def show(self, snapshot: Snapshot) -> None:
        snapshot, self._known_members = self.dashboard.scope.snapshot, {}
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
                source_of(row.definition, self._home(row)),
                *(f"{gate.search_text} {work_text(it)} {host_text(it, snapshot)}" for it, gate in self._members(row)),
            )
        ]
        self._table.show(rows, self.no_match() if snapshot.gates else self.not_known("hooks") or _no_gates(snapshot))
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
        known = definition_lines(summary.hook, summary.definition, self._home(summary))
        lines: list[Paragraph] = [replace(each, most=3) for each in known]
        if summary.message:
            lines.append(folded(keys.keymap, "Refusal", summary.message, 10))
        lines += timing_lines(summary.passes, summary.mean_seconds, summary.max_seconds) or [
            field("Calls", keys.reword("Passes and latency need the shim's log; see `gatewatch install` or `wrap`."))
        ]
        members = self._members(summary)
        if (hosts := self._hosts(summary))[1:]:
            lines.append(field("Hosts", listed(hosts, _MOST_HOSTS)))
        for index, (session, gate) in enumerate(members[:_MOST_MEMBERS]):
            lines.append(field("" if index else "Sessions", self._member_line(session, gate)))
        if len(members) > _MOST_MEMBERS:
            lines.append(field("", Span(f"and {len(members) - _MOST_MEMBERS:,} more", "muted")))
        return lines

    def _member_line(self, session: Session, gate: Gate) -> Line:
        snapshot = self.dashboard.snapshot
        state: Line = gate_state(gate, snapshot.time) if session.alive else Span(session.state, "muted")
        if session.stale:
            state = [STALE, " for ", silence(snapshot, session.host)]
        streak = f"streak {gate.streak}" if gate.streak else ""
        title = Span(title_of(snapshot, session), "strong")
        return joined([title, Span(session.branch, "accent"), state, streak, plural(gate.blocks, "block")])

    def on_table_opened(self) -> None:
        members = self._members(self._table.selected) if self._table.selected else []
        self.choose("Open which session?", [(self._member_line(*each), each[0].id) for each in members], self.jump)

    def commands(self) -> list[Command]:
        summary = self._table.selected if self.is_mounted else None
        if summary is None:
            return []
        scope = self.dashboard.scope
        if not (self._offered and self._offered[0] is summary and self._offered[1] is scope):
            self._offered = summary, scope, self._commands_for(summary)
        return self._offered[2]

    def _commands_for(self, summary: GateSummary) -> list[Command]:
        members = self._members(summary)
        return [
            Command("open", self.on_table_opened, "session"),
            *gate_commands(self, self._members(summary, live=True)),
            *shared_gate_commands(self, members),
            *trial_commands(self.dashboard, members),
        ]


def _no_gates(snapshot: Snapshot) -> list[Paragraph]:
    return [
        Span("No hooks", "strong"),
        "",
        f"Searched the transcripts and the settings of {plural(len(snapshot.sessions), 'session')}. "
        "A hook appears here once a live or recent session has it. `gatewatch doctor` checks the set-up.",
    ]
