"""Every session, worst first, with the selected one's story. Opening one swaps the list for its gates."""

from operator import attrgetter

from msgspec.structs import replace
from textual.app import ComposeResult
from textual.timer import Timer
from textual.widget import Widget

from gatewatch.agents.registry import folder_flags, titles
from gatewatch.detect.status_word import status_word
from gatewatch.model.gate import Gate
from gatewatch.model.session import short_id
from gatewatch.model.snapshot import Snapshot
from gatewatch.text import plural
from gatewatch.times import short_duration
from gatewatch.tui.actions.keys import session_commands
from gatewatch.tui.actions.setting_up import row_commands
from gatewatch.tui.actions.upkeep import doctor_command
from gatewatch.tui.app_base import PLAY_DEMO
from gatewatch.tui.commands import Command
from gatewatch.tui.gates.detail import gate_columns
from gatewatch.tui.hosts.wording import listed, named
from gatewatch.tui.sessions.listing import Listing
from gatewatch.tui.sessions.places import Places
from gatewatch.tui.sessions.rows import Row, columns, is_settled
from gatewatch.tui.sessions.story import Story, next_steps
from gatewatch.tui.sessions.timeline import TimelinePane
from gatewatch.tui.spans import Paragraph, Span, matches
from gatewatch.tui.view import View
from gatewatch.tui.widgets.table import Table
from gatewatch.tui.widgets.text_pane import TextPane
from gatewatch.tui.wording import home_of, short_path

_BREATH = 0.01
"""From one step of a long filtering to the next."""


class SessionsView(View):
    def __init__(self) -> None:
        super().__init__()
        self._places = Places(beside_task=True)
        shown = columns(lambda: self.dashboard.snapshot, self._places)
        self._list: Table[Row] = Table(
            shown, attrgetter("key"), "Sessions", below=attrgetter("below"), settled=self._is_settled, id="sessions"
        )
        of_gates = gate_columns(
            lambda: self.dashboard.snapshot.time, lambda: self._opened is not None and self._opened.session.stale
        )
        self._gates = Table(of_gates, lambda gate: gate.key, id="session-gates")
        self._story, self._timeline = TextPane(id="story"), TimelinePane()
        self._detail = Widget(self._story, self._timeline, classes="detail split")
        self._gates.display = self._detail.display = False
        self._listing = Listing()
        self._shown: tuple[Snapshot | None, list[Row]] = (None, [])
        self._filtering: Timer | None = None
        self._opened: Row | None = None
        self._list_filter = ""
        self._sought = ""

    def compose(self) -> ComposeResult:
        yield from (self._list, self._gates, self._detail)

    def show(self, snapshot: Snapshot) -> None:
        snapshot = self.dashboard.scope.snapshot
        if self._sought and (found := snapshot.session(self._sought)):
            self._open(Row(found))
        if self._opened:
            self._show_opened(snapshot, self._opened)
        else:
            self._show_list(snapshot)
        self._show_detail()

    def _show_list(self, snapshot: Snapshot) -> None:
        listing, selected = self._listing, self._list.selected
        self._places.learn(snapshot.sessions)
        listing.update(snapshot, self.filter_text, selected.session.id if selected else "")
        rows = listing.rows
        if not rows or self._shown[0] is not snapshot or self._shown[1] is not rows:
            self._shown = snapshot, rows
            self._list.show(rows, () if rows else self._empty(snapshot))
        if snapshot.progress and not self._list.touched:
            self._list.rewind()
        count = f"{len(rows):,}{'' if listing.complete else '+'}"
        count += f" of {len(snapshot.sessions):,}" if self.filter_text else ""
        older = f" · {snapshot.older:,} older" if snapshot.older and not self.dashboard.only_host else ""
        self._list.set_title("Sessions", count + older)
        if not (listing.complete or self._filtering):
            self._filtering = self.set_interval(_BREATH, self._filter_on)

    def _filter_on(self) -> None:
        """Until it is done, what it has found is drawn with each snapshot and key."""
        if self.dashboard.key_in_hand:
            return
        self._listing.step()
        if self._listing.complete and self._filtering:
            self._filtering.stop()
            self._filtering = None
            self.dashboard.redraw()

    def _is_settled(self, row: Row) -> bool:
        return is_settled(row, self.dashboard.snapshot.time)

    def _show_opened(self, snapshot: Snapshot, before: Row) -> None:
        session = snapshot.session(before.session.id)
        if session is None:
            self._close()
            self._show_list(snapshot)
            return
        row = self._opened = Row(session, next((each for each in session.subagents if each.id == before.key[1]), None))
        gates = sorted(row.thread.gates, key=lambda gate: (gate is not row.gate, -gate.streak, -gate.blocks))
        gates = [gate for gate in gates if matches(self.filter_text, gate.event, gate.search_text, gate.message)]
        self._gates.show(gates, self.no_match()[:1] if self.filter_text else [Span("No hook is known here.", "muted")])
        self._gates.set_title(self._title(row), plural(len(gates), "gate"))

    def _current(self) -> tuple[Row | None, Gate | None]:
        if self._opened:
            return self._opened, self._gates.selected
        row = self._list.selected
        return row, row.gate if row else None

    def _show_detail(self) -> None:
        row, gate = self._current()
        self._detail.display = row is not None
        self.set_class(row is None, "-empty")
        if row is None:
            return
        size, story = self.app.size, self._story_of(row, gate)
        brief = not self._opened and size.width < 120
        lead = story.lead(brief, roomy := size.height >= 32)
        word = f"{'stale, was ' * row.session.stale}{status_word(row.thread)}"
        self._story.set_title(*((word,) if self._opened else (self._title(row), word)))
        self._story.show(lead if brief else [*lead, *story.rest(roomy)], row.key, keep=len(lead))
        self._timeline.follow(row.session, row.key[1], story.quote, whole=self._opened is not None)

    def _story_of(self, row: Row, gate: Gate | None) -> Story:
        home = home_of(self.dashboard.paths.home, row.session.host)
        return Story(row.thread, gate, self.dashboard.snapshot, home, self.keys)

    def _title(self, row: Row) -> str:
        host = named(self.dashboard.snapshot, row.session.host)
        return f"{host}: {_title(row)}" if host else _title(row)

    def selected_hosts(self) -> list[str | None]:
        row, _ = self._current()
        return [row.session.host] if row else []

    def help_topic(self, name: str) -> str:
        return "session" if self._opened else name

    def advised(self) -> list[str]:
        row, _ = self._current()
        steps = next_steps(row.thread, self.dashboard.snapshot.grants) if row else []
        return self.keys.advised(steps[0], row.session) if row and steps else []

    def read_whole(self) -> None:
        row, gate = self._current()
        if row is None or self._timeline.has_focus:
            super().read_whole()
            return

        def told(message: str) -> list[Paragraph]:
            story = self._story_of(row, gate and replace(gate, message=message))
            return [*story.lead(), *story.rest(roomy=True)]

        self.read_refusal(self._title(row), [row.session.id], gate.message if gate else "", told)

    def _empty(self, snapshot: Snapshot) -> list[Paragraph]:
        dashboard = self.dashboard
        if snapshot.sessions:
            return self.no_match() if self._listing.complete else [Span("Filtering…", "muted")]
        if not_known := self.not_known("sessions"):
            return not_known
        if snapshot.progress:
            return [Span("No live sessions. Reading the history…", "muted")]
        if dashboard.only_host or not snapshot.has_local:  # What is recent, and where it is sought, is each host's own.
            older = [] if dashboard.feed.everything else [dashboard.keymap.hint("old-sessions", "show old ones too")]
            return [Span(f"No {'recent ' * bool(older)}sessions on {listed(dashboard.scope.hosts)}", "strong"), *older]
        period = "" if dashboard.feed.everything else f" in the last {short_duration(dashboard.config.detect.recent)}"
        far = tuple(f"{state.name}:" for state in snapshot.hosts)
        searched = [place for place in snapshot.searched if not place.startswith(far)]
        return [
            Span(f"No sessions{period}", "strong"),
            "",
            "Searched:",
            *(Span(f"  {short_path(place, dashboard.paths.home)}", "muted") for place in searched),
            *([Span(f"  and on {listed(state.name for state in snapshot.hosts)}", "muted")] if snapshot.hosts else []),
            "",
            f"Start {titles()} and it appears here.",
            f"For another folder, pass {folder_flags()}.",
            "",
            *(
                [dashboard.keymap.hint("old-sessions", f"show {plural(snapshot.older, 'older session')}")]
                * bool(snapshot.older)
            ),
            *(
                []
                if dashboard.demo
                else [dashboard.keymap.hint("demo", "play the demo: a simulated night with stuck gates")]
            ),
        ]

    def on_table_moved(self) -> None:
        self._show_detail()

    def on_table_opened(self) -> None:
        self.dashboard.run_command("open")

    def open_session(self, session_id: str) -> None:
        """An old session is fetched first, and opens when it arrives."""
        self._sought = session_id
        if self.dashboard.snapshot.session(session_id) is None:
            self.dashboard.feed.show_everything(True)
            self.dashboard.toast(
                f"Session {short_id(session_id)} is not recent. It opens if its transcript is still there."
            )

    def _open(self, row: Row) -> None:
        self._list.select(row.key)
        if self._opened is None:
            self._list_filter = self.filter_text
        self._opened, self._sought, self.filter_text = row, "", ""
        self._gates.show([])
        self._swap_tables()

    def _close(self) -> None:
        self._opened, self.filter_text = None, self._list_filter
        self._swap_tables()

    def _swap_tables(self) -> None:
        self._list.display, self._gates.display = self._opened is None, self._opened is not None
        self.set_class(self._opened is not None, "-opened")
        self.focus_pane()

    def commands(self) -> list[Command]:
        dashboard = self.dashboard
        row, gate = self._current()
        commands = session_commands(self, row.session, gate if self._opened or row.subagent else None) if row else []
        commands += [doctor_command(self, row.session)] if row else []
        commands += row_commands(self, row.session, gate if self._opened or row.subagent else None) if row else []
        if self._opened:
            return commands if self.filter_text else [Command("back", self._close, "back"), *commands]
        if row:
            commands.append(Command("open", lambda: self._open(row), "open"))
        elif not dashboard.snapshot.sessions and not dashboard.demo:
            commands.append(Command("demo", lambda: dashboard.exit(PLAY_DEMO), "demo"))
        everything = dashboard.feed.everything
        label = "hide old" if everything else "old" if dashboard.snapshot.older else ""
        return [*commands, Command("old-sessions", lambda: dashboard.feed.show_everything(not everything), label)]


def _title(row: Row) -> str:
    session = row.session
    title = (
        session.title.replace(session.place, f"{session.place}@{session.branch}", 1)
        if session.branch
        else session.title
    )
    return title + (f" └ {row.subagent.title or row.subagent.id}" if row.subagent else "")
