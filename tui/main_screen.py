"""The frame around the views: header, tabs, banners, filter and footer."""

from functools import partial
from importlib import import_module

from textual.app import ComposeResult
from textual.screen import Screen
from textual.widget import Widget

from gatewatch.tui import header
from gatewatch.tui.actions.keys import fleet_commands
from gatewatch.tui.actions.upkeep import upkeep_commands
from gatewatch.tui.app_base import dashboard_of
from gatewatch.tui.banners import banners
from gatewatch.tui.commands import Command
from gatewatch.tui.sessions.view import SessionsView
from gatewatch.tui.spans import Span
from gatewatch.tui.view import View
from gatewatch.tui.widgets.bar import Bar
from gatewatch.tui.widgets.filter_line import FilterLine
from gatewatch.tui.widgets.message_line import MessageLine

VIEWS = ("sessions", "gates", "refusals", "supervisors", "audit", "report")


def _later_view(name: str) -> View:
    """Imported when it is first shown, since the first frame needs none of them."""
    view: View = getattr(import_module(f"gatewatch.tui.{name}.view"), f"{name.capitalize()}View")()
    return view


class MainScreen(Screen[None]):
    AUTO_FOCUS = None

    def __init__(self) -> None:
        super().__init__()
        self._sessions = SessionsView()
        self._views: dict[str, View] = {"sessions": self._sessions}
        self._current = "sessions"
        self._body = Widget(self._sessions, id="views")
        self._header, self._tabs, self._banners, self._footer = map(Bar, ("header", "tabs", "banners", "footer"))
        self._message_line = MessageLine()
        self._filter = FilterLine(self._apply_filter, self._enter_view)

    @property
    def view(self) -> View:
        return self._views[self._current]

    def compose(self) -> ComposeResult:
        yield from (self._header, self._tabs, self._banners, self._body)
        yield from (self._filter, self._message_line, self._footer)

    def on_mount(self) -> None:
        self.view.focus_pane()
        self.redraw()

    def on_resize(self) -> None:
        self.redraw()

    def on_descendant_focus(self) -> None:
        self.redraw()

    def on_screen_resume(self) -> None:
        self.draw_foot()

    def on_table_moved(self) -> None:
        self.draw_foot()

    def redraw(self) -> None:
        dashboard = dashboard_of(self)
        if not self._footer.is_mounted:
            return
        self._header.show([header.header(dashboard, self._header.room)])
        self._tabs.show([header.tabs(dashboard, VIEWS, self._current, self._tabs.room)])
        self._banners.show(banners(dashboard, 2 if self.app.size.height < 32 else 4))
        if self.view.is_mounted and dashboard.snapshot.time:
            self.view.show(dashboard.snapshot)
        self.restore_focus()
        if self.focused is not self._filter:
            self._filter.rest(self.view.filter_text)
        self.draw_foot()

    def restore_focus(self) -> None:
        if self.view.is_mounted and self.focused is None:
            self.view.focus_pane()

    def draw_foot(self) -> None:
        """The keys that the footer has no room for use the message line while it is free."""
        dashboard = dashboard_of(self)
        if not self._footer.is_mounted:
            return
        if self.focused is self._filter:
            keep = [Span("enter ", "key"), Span("keep  "), Span("esc ", "key"), Span("clear")]
            self._footer.show([(keep, Span("every word must match; !word must not", "muted"))])
            self._message_line.draw()
        else:
            sides, rest = header.footer(dashboard, dashboard.available(self), self.view.advised(), self._footer.room)
            self._footer.show([sides])
            self._message_line.draw(rest if dashboard.screen is self else "")

    def commands(self) -> list[Command]:
        return [
            *(Command(f"view-{name}", partial(self.switch_to, name)) for name in VIEWS),
            Command("read", self.view.read_whole, "whole"),
            Command("filter", self._filter.begin, "filter"),
            *([Command("back", self._clear_filter, "clear")] if self.view.filter_text else []),
            *fleet_commands(self.view),
            *upkeep_commands(self.view),
            Command("next-pane", self.focus_next),
            Command("notices", self._show_notices),
            *([Command("hosts", self._show_hosts, "hosts")] if dashboard_of(self).snapshot.hosts else []),
            Command("theme", self._choose_theme),
            Command("palette", self._show_palette, "menu"),
            Command("help", self._show_help, "help"),
        ]

    def switch_to(self, name: str) -> None:
        fresh = name not in self._views
        if fresh:
            self._views[name] = _later_view(name)
        self.set_focus(None)
        self.view.display, self._current = False, name
        self.view.display = True
        if fresh:
            dashboard_of(self).hold_keys_for(self._body.mount(self.view), self._enter_view)
        else:
            self._enter_view()

    def _enter_view(self) -> None:
        self.view.focus_pane()
        self.redraw()

    def jump(self, session_id: str) -> None:
        dashboard = dashboard_of(self)
        if (session := dashboard.scope.sessions.get(session_id)) and session.host not in dashboard.scope.hosts:
            dashboard.only_host = ""
        self.switch_to("sessions")
        self._sessions.open_session(session_id)
        self.redraw()

    def on_view_jump(self, message: View.Jump) -> None:
        self.jump(message.session_id)

    def _apply_filter(self, text: str) -> None:
        self.view.filter_text = text
        self.redraw()

    def _clear_filter(self) -> None:
        self.view.filter_text = ""

    def _show_palette(self) -> None:
        from gatewatch.tui.dialogs.palette import PaletteDialog
        from gatewatch.tui.palette import PaletteEntries

        dashboard_of(self).open(PaletteDialog(PaletteEntries(dashboard_of(self), self.jump)))

    def _show_notices(self) -> None:
        from gatewatch.tui.dialogs.notices import NoticesDialog

        dashboard_of(self).open(NoticesDialog())

    def _show_hosts(self) -> None:
        """It starts at the cure: of the selected row's host if that is down, or else of the first that is."""
        from gatewatch.tui.hosts.dialog import HostsDialog

        dashboard = dashboard_of(self)
        down = [state.name for state in dashboard.snapshot.hosts if state.down]
        first = [*(name for name in down if name in self.view.selected_hosts()), dashboard.only_host, *down]
        dashboard.open(HostsDialog(next(filter(None, first), "")))

    def _choose_theme(self) -> None:
        from gatewatch.tui.dialogs.themes import choose_theme

        choose_theme(dashboard_of(self))

    def _show_help(self) -> None:
        from gatewatch.tui.dialogs.help import help_text

        self.view.read("Help", help_text(dashboard_of(self), self.view.help_topic(self._current)))
