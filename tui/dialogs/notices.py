"""All that the header and the banners only count: messages, incidents, grants, notices and skipped input."""

from collections.abc import Sequence

from gatewatch.text import plural
from gatewatch.times import local_time
from gatewatch.tui.dialogs.reader import Reader
from gatewatch.tui.grants import as_it_stands, whom
from gatewatch.tui.hosts.wording import placed
from gatewatch.tui.messages import Message
from gatewatch.tui.spans import Hanging, Line, Paragraph, Span

_MOST = 200


class NoticesDialog(Reader):
    def __init__(self) -> None:
        super().__init__("Messages, incidents, grants and notices", [])
        self._showing = self.dashboard.messages.current
        """They stay at the top, however long they take to read."""

    def on_mount(self) -> None:
        self.redraw()

    def redraw(self) -> None:
        dashboard, snapshot = self.dashboard, self.dashboard.snapshot
        notices = [
            self.dashboard.trouble,
            *(notice.text for notice in snapshot.notices),
            *self.dashboard.themes.problems,
        ]
        grants = [
            [Span(f"{whom(grant, snapshot)}: ", "strong"), *as_it_stands(grant, snapshot)] for grant in snapshot.grants
        ]
        skipped = [f"{plural(count, 'line')} of {file}" for file, count in snapshot.skipped.items()]
        messages = self.dashboard.messages
        earlier = [message for message in messages.latest if message not in self._showing]
        text = [
            *_section("MESSAGES", [*map(_told, self._showing)]),
            *_section("NOTICES", [dashboard.with_keys(each) for each in notices if each]),
            *_section("HOSTS THAT DO NOT ANSWER", [f"{it.name}: {it.error}" for it in snapshot.hosts if it.down]),
            *_section("GRANTS", grants),
            *_section("SKIPPED AS DAMAGED OR TOO LONG", skipped),
            *_section("UNREADABLE", [f"{file}: {cause}" for file, cause in snapshot.unreadable.items()]),
            *_section(
                "INCIDENTS", [placed(each, dashboard.scope) for each in snapshot.incidents if each.kind != "host-down"]
            ),
            *_section("EARLIER MESSAGES", [*map(_told, earlier)]),
            *_section("WATCHING", snapshot.searched),
        ]
        self.pane.show(text[:-1] or ["Nothing to tell."])


def _told(message: Message) -> Line:
    return [Span(f"{local_time(message.time)} ", "muted"), *message.line("\n")]


def _section(title: str, items: Sequence[Line]) -> list[Paragraph]:
    shown = [*items[:_MOST], *([f"and {len(items) - _MOST:,} more"] if len(items) > _MOST else [])]
    return [Span(title, "heading"), *(Hanging(Span("• ", "muted"), item) for item in shown), ""] if items else []
