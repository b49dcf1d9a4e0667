"""The place for messages, at the foot of every screen. Its first line is always set aside, so it covers nothing."""

from msgspec.structs import replace

from gatewatch.tui.app_base import dashboard_of
from gatewatch.tui.messages import ALERTS
from gatewatch.tui.paint import width_of, wrap
from gatewatch.tui.spans import Hanging, Line
from gatewatch.tui.widgets.bar import Bar

_MOST_LINES = 3


class MessageLine(Bar):
    def __init__(self) -> None:
        super().__init__("message")
        self.height = 1

    def draw(self, otherwise: Line = "") -> None:
        """`otherwise` has the line while there is no message."""
        lines = self._message() or [(otherwise, "")]
        self.height = len(lines)
        self.show(lines)

    def _message(self) -> list[tuple[Line, Line]]:
        dashboard = dashboard_of(self)
        current = dashboard.messages.current
        if not current or dashboard.screen is not self.screen:
            return []
        message, others = current[0], len(current) - 1
        most = 1 if message.slot == ALERTS or self.app.size.height < 16 else _MOST_LINES
        paragraph = Hanging(message.mark, message.line(" | "))
        lines = wrap(paragraph, self.room)
        if len(lines) <= most and not others:
            return [(line, "") for line in lines]
        in_dialog = len(dashboard.screen_stack) > 1
        more = [] if in_dialog else dashboard.keymap.hint("notices", f"+{others}" if others else "more")
        *first, last = wrap(replace(paragraph, most=most), self.room - width_of(more) - 2)
        return [*((line, "") for line in first), (last, more)]
