"""The latest moments of the selected session, read off the UI thread as it moves on."""

from gatewatch.hosts.queries import Moments
from gatewatch.model.session import Session
from gatewatch.model.timeline import Moment
from gatewatch.times import local_time
from gatewatch.tui.app_base import dashboard_of
from gatewatch.tui.spans import Hanging, Paragraph, Span, Tone
from gatewatch.tui.widgets.text_pane import TextPane

_TONES: dict[str, tuple[Tone, Tone]] = {
    "prompt": ("key", "strong"),
    "prose": ("muted", "muted"),
    "call": ("accent", "plain"),
    "failure": ("attention", "plain"),
    "crash": ("attention", "plain"),
    "refusal": ("stuck", "plain"),
    "note": ("key", "plain"),
    "end": ("ok", "muted"),
}
_GLIMPSE = 50


class TimelinePane(TextPane):
    def __init__(self) -> None:
        super().__init__("Timeline", follow=True, id="timeline")
        self._wanted: tuple[Session, str, bool] | None = None
        self._read: object = None
        self._reading = False
        self._showing: object = None

    def follow(self, session: Session, subagent: str, whole: bool) -> None:
        """`whole` wraps long moments and keeps them all; otherwise the last few get a line each."""
        self._wanted = (session, subagent, whole)
        if self._showing != (session.id, subagent):
            self._showing, self._read = (session.id, subagent), None
            self.show([], self._showing)
        self._catch_up()

    def _catch_up(self) -> None:
        if self._wanted is None or self._reading:
            return
        session, subagent, whole = self._wanted
        dashboard, subject = dashboard_of(self), self._showing
        # A record need not move `last_activity`, so a session that has just been active is read each second.
        lately = (
            int(dashboard.snapshot.time)
            if session.alive and dashboard.snapshot.time - session.last_activity < 30
            else 0
        )
        blocks = sum(gate.blocks for gate in session.gates)
        version = (subject, whole, session.last_activity, session.state, blocks, lately, len(session.files))
        if version == self._read:
            return
        self._read, self._reading = version, True

        def finish(lines: list[Paragraph]) -> None:
            self._reading = False
            if self.is_attached:
                if subject == self._showing:
                    self.show(lines or [Span("Nothing recorded yet.", "muted")], subject)
                self._catch_up()

        dashboard.in_background(
            lambda: _lines(dashboard.host.ask(Moments(session.id)), subagent, whole),
            finish,
            lambda cause: finish([Span(f"The timeline could not be read: {cause}", "attention")]),
        )


def _lines(moments: list[Moment], subagent: str, whole: bool) -> list[Paragraph]:
    moments = [moment for moment in moments if not subagent or moment.subagent == subagent]
    return [_line(moment, whole, not subagent) for moment in (moments if whole else moments[-_GLIMPSE:])]


def _line(moment: Moment, whole: bool, mark_subagents: bool) -> Paragraph:
    label_tone, text_tone = _TONES[moment.kind]
    label = [
        Span(f"{local_time(moment.time) if moment.time else '':8} ", "muted"),
        Span(f"{moment.label[:14]:<6} ", label_tone),
        Span("└ " if moment.subagent and mark_subagents else "", "muted"),
    ]
    return Hanging(label, Span(moment.text[:600], text_tone), wrap=whole)
