"""The rows and columns of the session table."""

from collections.abc import Callable
from functools import lru_cache
from itertools import groupby

from msgspec.structs import replace

from gatewatch.detect.status_word import status_word, worst_first
from gatewatch.model.finding import Finding
from gatewatch.model.gate import Gate
from gatewatch.model.hosts import host_label
from gatewatch.model.session import Session, Subagent
from gatewatch.model.snapshot import Snapshot
from gatewatch.text import short_count
from gatewatch.times import short_duration
from gatewatch.tui.grants import reaches
from gatewatch.tui.hosts.wording import STALE, host_column, name_column, silence
from gatewatch.tui.sessions.places import WHOLE, Places
from gatewatch.tui.spans import Line, Span, Tone
from gatewatch.tui.widgets.columns import Column
from gatewatch.tui.wording import gate_name, number, running_for

_BARS = "▂▃▄▅▆▇"
_MINUTES = 30
_CELLS = 15
_STATE_WIDTH = 9


class Row:
    """A session, or one of its subagents. `thread` is that one alone, in a session's shape."""

    __slots__ = ("below", "session", "subagent", "thread")

    def __init__(self, session: Session, subagent: Subagent | None = None) -> None:
        self.session, self.subagent = session, subagent
        self.thread = session if subagent is None else _as_session(session, subagent)
        self.below = _rows_below(session) if session.subagents and subagent is None else ()

    @property
    def key(self) -> tuple[str, str]:
        return self.session.id, self.subagent.id if self.subagent else ""

    @property
    def finding(self) -> Finding | None:
        return self.thread.findings[0] if self.thread.findings else None

    @property
    def gate(self) -> Gate | None:
        """The one behind the worst finding, or else the one with the longest streak."""
        if self.finding and self.finding.severity != "hint":
            return self.thread.gate(self.finding.gates[0]) if self.finding.gates else None
        gates = self.thread.gates if self.thread.alive else ()
        return max((gate for gate in gates if gate.blocking), key=lambda gate: gate.streak, default=None)


def _rows_below(session: Session) -> tuple[Row, ...]:
    """Subagents that are running or in trouble."""
    return tuple(
        Row(session, subagent)
        for subagent in session.subagents
        if any(finding.severity != "hint" for finding in subagent.findings)
        or (session.alive and subagent.state in ("working", "waiting"))
    )


def is_settled(row: Row, now: float) -> bool:
    """The clock no longer moves it, in the order of any column."""
    return not (row.session.alive or row.session.stale) and now - row.session.last_activity > 60 * (_MINUTES + 1)


def _as_session(session: Session, subagent: Subagent) -> Session:
    return replace(
        session,
        state=subagent.state,
        gates=[gate for gate in session.gates if gate.subagent == subagent.id],
        cap=subagent.cap,
        turn=subagent.turn,
        findings=subagent.findings,
        last_activity=subagent.last_activity,
        activity=subagent.activity,
    )


def state_cell(session: Session) -> Span:
    if session.stale:
        return STALE
    word = status_word(session)
    doubt = "?" * bool(session.out_of_sight and session.alive and len(word) < _STATE_WIDTH)
    if word.isupper():
        return Span(word + doubt, "stuck" if session.stuck else "attention")
    tones: dict[str, Tone] = {"working": "ok", "waiting": "attention"}
    return Span(word + doubt, tones.get(word, "muted"))


def _host(row: Row) -> str:
    return "" if row.subagent else "/".join(filter(None, (host_label(row.session.host), row.session.container)))


def _place(row: Row, places: Places, width: int = WHOLE) -> Line:
    if row.subagent:
        return [Span("└ ", "muted"), row.subagent.title or row.subagent.id]
    return places.label(row.session.id, width, row.session.alive)


def _task(row: Row) -> Line:
    return "" if row.subagent else Span(row.session.task, "plain" if row.session.alive else "muted")


def _question(row: Row) -> str:
    """What it waits to be told, unless worse holds it."""
    if row.subagent or not row.session.alive or (row.finding and row.finding.severity == "stuck"):
        return ""
    if row.session.questions:
        return row.session.questions[0].words
    return row.finding.subject if row.finding and row.finding.kind == "waiting" else ""


def _gate(row: Row, snapshot: Snapshot, width: int = WHOLE) -> Line:
    if row.session.stale:
        cause = _question(row) or (row.gate.label if row.gate else row.finding.subject if row.finding else "")
        return [Span(f"was {status_word(row.thread)} "), Span(cause, "muted")]
    if question := _question(row):
        return question
    for gate in row.thread.gates if row.thread.alive else ():
        if seconds := running_for(gate, snapshot.time):
            return [Span(f"running {short_duration(seconds)} ", "attention"), gate.label]
    if row.gate:
        note = f" ({row.gate.progress or 'expected'})" if row.gate.expected else ""
        return [*gate_name(row.gate, width - len(note) if len(note) < width // 2 else width), Span(note, "muted")]
    if row.finding and row.finding.severity != "hint":
        return row.finding.subject
    for grant in () if row.subagent else snapshot.grants:
        if reaches(grant, row.session) and grant.is_bypass:
            return [Span("bypass ", "attention"), grant.label]
    return Span(row.finding.subject, "muted") if row.finding else ""


def _streak(row: Row) -> int:
    return row.gate.streak if row.gate else 0


def _cap(row: Row) -> Span:
    holder = row.gate.subagent if row.gate else None
    cap = next((each.cap for each in row.session.subagents if each.id == holder), row.thread.cap)
    if not (cap.count or cap.hit or (row.gate and row.gate.streak and row.gate.event.endswith("Stop"))):
        return Span("-", "muted")
    return Span(f"{cap.count}/{cap.limit or '∞'}", "attention" if cap.hit else "plain")


def _hinted(row: Row, kind: str, value: int) -> Span:
    return number(value, "attention" if any(finding.kind == kind for finding in row.thread.findings) else "plain")


def _counts(row: Row, now: float, cells: int) -> list[int]:
    first, step = int(now // 60) - _MINUTES + 1, _MINUTES // cells
    counts = [0] * cells
    for minute, count in row.thread.activity.items():
        if 0 <= minute - first < _MINUTES:
            counts[(minute - first) // step] += count
    return counts


def _sparkline(row: Row, now: float, cells: int) -> Line:
    if row.session.stale:  # Its minutes without news would look idle.
        return ""
    counts = _counts(row, now, cells)
    return _bars(tuple(counts), "stuck" if row.thread.stuck else "accent") if row.thread.alive or any(counts) else ""


@lru_cache(256)
def _bars(counts: tuple[int, ...], tone: Tone) -> Line:
    tallest = max(*counts, len(_BARS))
    signs = (_BARS[(count * len(_BARS) - 1) // tallest] if count else "▁" for count in counts)
    return [Span("".join(run), "faint" if empty else tone) for empty, run in groupby(signs, lambda sign: sign == "▁")]


def _since(row: Row) -> float:
    finding = row.finding
    return finding.since if finding and finding.severity != "hint" and finding.since else row.thread.last_activity


def _lasting(row: Row, snapshot: Snapshot) -> Line:
    now = snapshot.time
    if row.session.stale:
        return silence(snapshot, row.session.host)
    troubled = row.finding is not None and row.finding.severity != "hint"
    if not _since(row) or (row.thread.state == "working" and not troubled):
        return ""
    seconds = now - _since(row)
    # Only trouble counts in seconds, so that quiet rows need no repaint.
    return (
        Span(short_duration(seconds)) if troubled else Span(short_duration(seconds) if seconds >= 60 else "", "muted")
    )


def _cpu(row: Row) -> int | None:
    process = None if row.subagent or row.session.stale else row.session.process
    return None if process is None or process.cpu is None else round(process.cpu)


def _memory(row: Row) -> int:
    return row.session.process.memory if row.session.process and not (row.subagent or row.session.stale) else 0


def columns(snapshot: Callable[[], Snapshot], places: Places) -> list[Column[Row]]:
    def figure(
        title: str, width: int, drop: int, value: Callable[[Row], float], cell: Callable[[Row], Line]
    ) -> Column[Row]:
        return Column(title, cell, width, right=True, drop=drop, sort=value)

    return [
        Column("STATE", lambda row: state_cell(row.thread), _STATE_WIDTH, sort=lambda row: worst_first(row.session)),
        host_column(snapshot, _host),
        name_column("CONTAINER", lambda row: row.session.container, lambda: not snapshot().several_hosts),
        Column(
            "SESSION",
            lambda row: _place(row, places),
            12,
            grow=1,
            most=36,
            claim=36,
            squeeze=lambda row, width: _place(row, places, width),
            spill=lambda row: "GATE" if row.subagent else "",
            sort=lambda row: f"{row.session.place} {row.session.branch} {row.session.chosen_name}".casefold(),
        ),
        Column("TASK", _task, 0, grow=1, most=60, claim=40),
        Column(
            "GATE",
            lambda row: _gate(row, snapshot()),
            12,
            grow=1,
            claim=34,
            squeeze=lambda row, width: _gate(row, snapshot(), width),
            spill=lambda row: "FOR" if row.session.stale or _question(row) else "",
        ),
        figure(
            "STREAK", 6, 0, _streak, lambda row: number(_streak(row) or None, "stuck" if row.thread.stuck else "plain")
        ),
        figure("CAP", 4, 1, lambda row: row.thread.cap.count, _cap),
        figure(
            "FAILS",
            5,
            2,
            lambda row: row.thread.turn.failures,
            lambda row: _hinted(row, "failure-pileup", row.thread.turn.failures),
        ),
        figure(
            "RETRY",
            5,
            3,
            lambda row: row.thread.turn.retry_score,
            lambda row: _hinted(row, "retry-narration", row.thread.turn.retry_score),
        ),
        Column(
            "LAST 30 MIN",
            lambda row: _sparkline(row, snapshot().time, _CELLS),
            _CELLS,
            drop=4,
            sort=lambda row: -sum(_counts(row, snapshot().time, 1)),
        ),
        figure(
            "TOKENS",
            6,
            5,
            lambda row: row.thread.turn.tokens,
            lambda row: Span(short_count(row.thread.turn.tokens), "muted"),
        ),
        figure(
            "CPU",
            4,
            6,
            lambda row: _cpu(row) or 0,
            lambda row: Span("" if _cpu(row) is None else f"{_cpu(row)}%", "muted"),
        ),
        figure("MEM", 4, 7, _memory, lambda row: Span(short_count(_memory(row)) if _memory(row) else "", "muted")),
        figure("FOR", 5, 0, lambda row: -_since(row), lambda row: _lasting(row, snapshot())),
    ]
