"""Each daemon behind a gate, the sessions under it, and its history."""

from collections.abc import Sequence

from textual.app import ComposeResult

from gatewatch.model.snapshot import Snapshot
from gatewatch.model.supervisors import Guarded, Suggestion, Supervisor
from gatewatch.tui.commands import Command
from gatewatch.tui.hosts.routing import held_to
from gatewatch.tui.hosts.scope import is_lost
from gatewatch.tui.hosts.wording import named
from gatewatch.tui.sessions.places import Places
from gatewatch.tui.spans import Line, matches
from gatewatch.tui.supervisors import actions, text
from gatewatch.tui.supervisors.setting_up import set_up_row
from gatewatch.tui.view import View
from gatewatch.tui.widgets.table import Table
from gatewatch.tui.widgets.text_pane import TextPane
from gatewatch.tui.wording import home_of, short_path

_TABLE_FRAME = 3  # two borders and the header


class SupervisorsView(View):
    def __init__(self) -> None:
        super().__init__()
        columns = text.supervisor_columns(lambda: self.dashboard.snapshot)
        self._daemons: Table[text.Row] = Table(columns, key=text.row_key, title="Supervisors")
        self._places = Places()
        self._sessions: Table[Guarded] = Table(
            text.session_columns(
                self._places,
                lambda path: short_path(path, home_of(self.dashboard.paths.home, self._host)),
                lambda: is_lost(self.dashboard.snapshot, self._host),
            ),
            key=lambda row: row.session,
            title="Sessions under its gate",
        )
        self._details = TextPane("Details")

    def compose(self) -> ComposeResult:
        yield from (self._daemons, self._sessions, self._details)

    def show(self, snapshot: Snapshot) -> None:
        scope = self.dashboard.scope
        snapshot = scope.snapshot
        self._places.learn(snapshot.sessions if snapshot.supervisors else ())
        supervisors = sorted(snapshot.supervisors, key=lambda each: not each.failing)
        known: list[text.Row] = [*supervisors, *snapshot.suggestions]
        rows = [row for row in known if self._wanted(row)]
        nothing = self.not_known("supervisors") or text.nothing_configured(self._how("a block like this", scope.hosts))
        self._daemons.show(rows, self.no_match() if known else nothing)
        self._daemons.styles.height = min(len(rows), 6) + _TABLE_FRAME if rows else "1fr"
        self._show_selected()

    @property
    def _host(self) -> str | None:
        return row.host if (row := self._daemons.selected) else None

    def selected_hosts(self) -> list[str | None]:
        return [self._host] if self._daemons.selected else []

    def _how(self, what: str, hosts: Sequence[str | None]) -> Line:
        file = short_path(str(self.dashboard.paths.config_file), self.dashboard.paths.home)
        if any(hosts):
            file = "a host's config" if hosts[1:] else f"the config on {hosts[0]}"
        if self.dashboard.read_only:
            return f"`gatewatch supervisor add` writes {what} to {file}:"
        return self.dashboard.keymap.hint("supervisor-set-up", f"opens a form, and writes {what} to {file}:")

    def _wanted(self, row: text.Row) -> bool:
        host = named(self.dashboard.snapshot, row.host)
        if isinstance(row, Suggestion):
            return matches(self.filter_text, host, row.label, row.reason)
        health = "stale" if row.stale else row.health
        return matches(self.filter_text, host, row.name, health, row.probe, *(each.title for each in row.sessions))

    def _show_selected(self) -> None:
        row = self._daemons.selected
        self._details.display, self._sessions.display = row is not None, isinstance(row, Supervisor)
        if isinstance(row, Supervisor):
            self._sessions.show(row.sessions, [self._why_no_sessions(row)])
            room = max(2, (self.size.height - 10) // 2)
            self._sessions.styles.height = min(len(row.sessions) or 2, room) + _TABLE_FRAME
            self._details.show(text.supervisor_details(row, self.dashboard.snapshot), subject=text.row_key(row))
        elif row:
            self._details.show(text.suggestion_details(row, self._how("this draft", [row.host])), text.row_key(row))

    def _why_no_sessions(self, supervisor: Supervisor) -> str:
        if supervisor.host:
            return f"No live session on {supervisor.host} {'ran' if supervisor.stale else 'runs'} its hook."
        match = next((each.match for each in self.dashboard.config.supervisor if each.name == supervisor.name), "")
        return f"No live session runs a hook with “{match}” in its command."

    def on_resize(self) -> None:
        self._show_selected()

    def on_table_moved(self) -> None:
        self._show_selected()

    def on_table_opened(self) -> None:
        row, session = self._daemons.selected, self._sessions.selected
        if isinstance(row, Suggestion):
            self.app.copy_to_clipboard(f"# For the config on {row.host}\n" * bool(row.host) + row.block)
            self.dashboard.toast("The block was sent to the terminal's clipboard.")
        elif self._sessions.has_focus and session:
            self.jump(session.session)
        elif row and row.sessions:
            self._sessions.focus()

    def commands(self) -> list[Command]:
        row = self._daemons.selected
        set_up = Command("supervisor-set-up", lambda: set_up_row(self, row), "set up", acts=True)
        snapshot = self.dashboard.snapshot
        if row is None:
            hosts = self.dashboard.scope.hosts
            return held_to(snapshot, hosts[0], [set_up]) if len(hosts) == 1 else [set_up]
        if isinstance(row, Suggestion):
            return [*held_to(snapshot, row.host, [set_up]), Command("open", self.on_table_opened, "copy block")]
        commands = [
            Command("restart", lambda: actions.restart(self, row), "restart", acts=True),
            Command("supervisor-disable", lambda: actions.disable(self, row, self._sessions.selected), "disable", True),
        ]
        if row.off or row.warnings:
            commands.append(Command("supervisor-enable", lambda: actions.enable(self, row), "enable", acts=True))
        if row.gave_up and (row.off or not row.failing):
            commands.append(Command("supervisor-resume", lambda: actions.resume(self, row), "resume", acts=True))
        commands += [Command("supervisor-logs", lambda: actions.show_logs(self, row), "log"), set_up]
        return held_to(snapshot, row.host, commands)
