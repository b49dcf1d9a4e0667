"""All that the header and the banners only count: incidents, grants, notices and skipped input."""

from collections.abc import Sequence

from gatewatch.text import plural
from gatewatch.tui.dialogs.reader import Reader
from gatewatch.tui.grants import describe
from gatewatch.tui.spans import Hanging, Line, Paragraph, Span

_MOST = 200


class NoticesDialog(Reader):
    def __init__(self) -> None:
        super().__init__("Incidents, grants and notices", [])

    def on_mount(self) -> None:
        self.redraw()

    def redraw(self) -> None:
        snapshot = self.dashboard.snapshot
        notices = [
            self.dashboard.trouble,
            *(notice.text for notice in snapshot.notices),
            *self.dashboard.themes.problems,
        ]
        grants = [
            [Span(f"{snapshot.whom(grant)}: ", "strong"), *describe(grant, snapshot.time)] for grant in snapshot.grants
        ]
        skipped = [f"{plural(count, 'line')} of {file}" for file, count in snapshot.skipped.items()]
        text = [
            *_section("NOTICES", [notice for notice in notices if notice]),
            *_section("GRANTS", grants),
            *_section("SKIPPED AS DAMAGED OR TOO LONG", skipped),
            *_section("UNREADABLE", [f"{file}: {cause}" for file, cause in snapshot.unreadable.items()]),
            *_section("INCIDENTS", [incident.summary for incident in snapshot.incidents]),
            *_section("WATCHING", snapshot.searched),
        ]
        self.pane.show(text[:-1] or ["Nothing to tell."])


def _section(title: str, items: Sequence[Line]) -> list[Paragraph]:
    shown = [*items[:_MOST], *([f"and {len(items) - _MOST:,} more"] if len(items) > _MOST else [])]
    return [Span(title, "heading"), *(Hanging(Span("• ", "muted"), item) for item in shown), ""] if items else []
