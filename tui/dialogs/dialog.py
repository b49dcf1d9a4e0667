"""The base of every dialog."""

from functools import cached_property

from textual import events
from textual.screen import ModalScreen
from textual.widget import Widget

from gatewatch.tui.app_base import AppBase, dashboard_of
from gatewatch.tui.commands import Command
from gatewatch.tui.messages import KEYS
from gatewatch.tui.paint import content
from gatewatch.tui.spans import Line, joined
from gatewatch.tui.widgets.bar import Bar
from gatewatch.tui.widgets.message_line import MessageLine


class Dialog(ModalScreen[None]):
    AUTO_FOCUS = "Pane"
    BINDINGS = [("escape", "cancel")]  # It works whatever the keymap says.
    CHROME = 6
    """Lines that the pane must leave to the rest."""
    ASKS = False
    """It waits for a decision, so leaving it is a cancel, and is acknowledged."""
    CANCELLED = "Nothing was changed."

    @property
    def dashboard(self) -> AppBase:
        return dashboard_of(self)

    def frame(self, title: str, *children: Widget) -> Widget:
        box = Widget(*children, id="frame")
        box.border_title = content(title)
        return box

    def hints(self, *hints: Line) -> Bar:
        bar = Bar("hints")
        bar.show([("", ""), (joined(hints, "   "), "")])
        return bar

    @cached_property
    def _message_line(self) -> MessageLine:
        return MessageLine()

    async def mount_composed_widgets(self, widgets: list[Widget]) -> None:
        await super().mount_composed_widgets([*widgets, self._message_line])

    def on_screen_resume(self) -> None:
        self.dashboard.draw_messages()

    def draw_foot(self) -> None:
        if self._message_line.is_mounted:
            self._message_line.draw()
            self.on_resize()

    def on_resize(self) -> None:
        self.fit_panes(max(3, self.size.height - self.CHROME - self._message_line.height + 1))

    def fit_panes(self, room: int) -> None:
        # Inside a box of automatic height, Textual obeys only a limit that is given in cells.
        for pane in self.query("Pane"):
            pane.styles.max_height = room

    def restore_focus(self) -> None:
        """Textual drops the focus at a click that meets no widget, as one does before the first layout."""
        if self.focused is None:
            self.set_focus(next(iter(self.query(self.AUTO_FOCUS)), None))

    def redraw(self) -> None:
        """Called with each snapshot while the dialog is in front."""

    def commands(self) -> list[Command]:
        return [Command("back", self.action_cancel), Command("quit", self.action_cancel)]

    def action_cancel(self) -> None:
        if self.ASKS and self.app.screen is self:
            self.dashboard.toast(self.CANCELLED, "Cancelled", slot=KEYS)
        self.action_close()

    def action_close(self) -> None:
        if self.app.screen is self:
            self.app.pop_screen()

    def on_click(self, event: events.Click) -> None:
        if event.widget is self and self.app.screen is self:
            self.dashboard.run_command("back")
