"""The latest moments of the selected session, read off the UI thread as it moves on."""

from collections.abc import Iterator
from itertools import takewhile

from gatewatch.hosts.queries import Moments
from gatewatch.model.session import Session
from gatewatch.model.timeline import Moment
from gatewatch.text import one_line
from gatewatch.times import local_time
from gatewatch.tui.app_base import dashboard_of
from gatewatch.tui.paint import cut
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
        self._wanted: tuple[Session, str, str, bool] | None = None
        self._read: object = None
        self._reading: set[str | None] = set()
        """The hosts that are being asked. A slow one must not hold up the rows of another."""
        self._moments: list[Paragraph] = []
        self._showing: object = None

    def follow(self, session: Session, subagent: str, quoted: str, whole: bool) -> None:
        """`whole` keeps every moment, with a few lines each; otherwise the last few get one. The story has `quoted`."""
        self._wanted = (session, subagent, quoted, whole)
        if self._showing != (session.id, subagent):
            self._showing, self._read, self._moments = (session.id, subagent), None, []
            self.show([], self._showing)
        self._catch_up()

    def _catch_up(self) -> None:
        if self._wanted is None:
            return
        session, subagent, quoted, whole = self._wanted
        dashboard, subject = dashboard_of(self), self._showing
        if session.stale:
            self._read = None
            self.show(
                [*self._moments, Span(f"No more can be read until {session.host} answers.", "attention")], subject
            )
        if session.stale or session.host in self._reading:
            return
        # A record need not move `last_activity`, so a session that has just been active is read each second.
        lately = (
            int(dashboard.snapshot.time)
            if session.alive and dashboard.snapshot.time - session.last_activity < 30
            else 0
        )
        blocks = sum(gate.blocks for gate in session.gates)
        version = (subject, quoted, whole, session.last_activity, session.state, blocks, lately, len(session.files))
        if version == self._read:
            return
        self._read = version
        self._reading.add(session.host)
        left_out = [Span(f"Prompts and prose stay on {session.host}.", "muted")] if session.host else []

        def finish(lines: list[Paragraph]) -> None:
            self._reading.discard(session.host)
            if self.is_attached:
                if subject == self._showing:
                    self._moments = lines
                    self.show([*lines, *left_out] or [Span("Nothing recorded yet.", "muted")], subject)
                self._catch_up()

        dashboard.in_background(
            lambda: _lines(dashboard.host.ask(Moments(session.id)), subagent, quoted, whole),
            finish,
            lambda cause: finish([Span(f"The timeline could not be read: {cause}", "attention")]),
        )


def _lines(moments: list[Moment], subagent: str, quoted: str, whole: bool) -> list[Paragraph]:
    moments = [moment for moment in moments if not subagent or moment.subagent == subagent]
    told = _once(moments if whole else moments[-_GLIMPSE:], quoted)
    return [_line(moment, text, whole, not subagent) for moment, text in told]


def _once(moments: list[Moment], quoted: str) -> Iterator[tuple[Moment, Span]]:
    """A refusal that stands in the story or further up is not spelt out again."""
    first: dict[str, float] = {}
    quote = one_line(quoted, 2000).removesuffix("…")
    for moment in moments:
        text = Span(moment.text, _TONES[moment.kind][1])
        if moment.kind in ("refusal", "crash", "end") and moment.text:
            line = one_line(moment.text, 2000).removesuffix("…")
            cut_short = quoted.endswith("…") and line.startswith(quote)
            if quote and (cut_short or quote in (line, line.partition(": ")[2])):
                text = Span("(as quoted)", "muted")
            elif moment.kind != "end" and line in first:
                text = Span(f"(as at {local_time(first[line])})", "muted")
            elif moment.kind == "refusal":
                text = Span(_unlike(moment.text, quoted))
            first.setdefault(line, moment.time)
        yield moment, text


def _unlike(text: str, quoted: str) -> str:
    """From the first line in which it differs."""
    lines = text.splitlines()
    alike = len(list(takewhile(lambda pair: pair[0] == pair[1], zip(lines[:-1], quoted.splitlines(), strict=False))))
    return "… " * bool(alike) + "\n".join(lines[alike:])


def _line(moment: Moment, text: Span, whole: bool, mark_subagents: bool) -> Paragraph:
    label_tone = _TONES[moment.kind][0]
    label = [
        Span(f"{local_time(moment.time) if moment.time else '':8} ", "muted"),
        Span(f"{cut(moment.label, 16):<6} ", label_tone),
        Span("└ " if moment.subagent and mark_subagents else "", "muted"),
    ]
    return Hanging(label, text, wrap=whole, most=3)
