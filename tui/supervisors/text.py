"""The columns and the details of the Supervisors tab."""

from collections.abc import Callable

from gatewatch.masking import mask
from gatewatch.model.hosts import host_label
from gatewatch.model.snapshot import Snapshot
from gatewatch.model.supervisors import Guarded, Suggestion, Supervisor
from gatewatch.supervisors import wording
from gatewatch.text import one_line, plural
from gatewatch.times import short_duration
from gatewatch.tui.hosts.scope import is_lost, state_of
from gatewatch.tui.hosts.wording import STALE, host_column, silence, stale_line
from gatewatch.tui.sessions.places import Places
from gatewatch.tui.spans import Line, Paragraph, Span, Tone, field, joined
from gatewatch.tui.widgets.columns import Column

Row = Supervisor | Suggestion

_HEALTH: dict[str, Span] = {
    "up": Span("up", "ok"),
    "down": Span("DOWN", "stuck"),
    "hung": Span("HUNG", "stuck"),
    "unknown": Span("unknown", "attention"),
}
_STATUS: dict[str, Span] = {
    "blocked": Span("BLOCKED", "stuck"),
    "gave up": Span("GAVE UP", "stuck"),
    "off": Span("OFF", "attention"),
    "guarded": Span("guarded", "ok"),
}


def row_name(row: Row) -> str:
    return row.name if isinstance(row, Supervisor) else row.label


def row_key(row: Row) -> tuple[str | None, str]:
    return row.host, row.name if isinstance(row, Supervisor) else row.block


def _held(row: Row) -> int:
    return len(row.blocked) + len(row.gave_up) if isinstance(row, Supervisor) else len(row.sessions)


def supervisor_columns(snapshot: Callable[[], Snapshot]) -> list[Column[Row]]:
    def known(cell: Callable[[Supervisor], Line], otherwise: Line = "-") -> Callable[[Row], Line]:
        return lambda row: cell(row) if isinstance(row, Supervisor) else otherwise

    def age(row: Row) -> float:
        return snapshot().time - row.since if isinstance(row, Supervisor) else 0

    def health(row: Row) -> Span:
        if is_lost(snapshot(), row.host):
            return STALE
        return _HEALTH[row.health] if isinstance(row, Supervisor) else Span("NO CONFIG", "attention")

    def lasting(row: Supervisor) -> Line:
        return silence(snapshot(), row.host) if row.stale else short_duration(age(row))

    def probe(row: Supervisor) -> str:
        return f"was {_HEALTH[row.health].text} {row.detail}" if row.stale else row.detail

    def outages(row: Row) -> int:
        return len(row.outages) if isinstance(row, Supervisor) else 0

    return [
        Column("HEALTH", health, 9),
        host_column(snapshot, lambda row: host_label(row.host)),
        Column("SUPERVISOR", row_name, 16, grow=1, most=32, claim=32),
        Column("FOR", known(lasting), 5, right=True, sort=age),
        Column("HOLDS", lambda row: str(_held(row)), 5, right=True, sort=_held),
        Column("OUTAGES", known(lambda row: str(outages(row))), 7, right=True, drop=1, sort=outages),
        Column("LAST PROBE", known(probe, "its gate says that it is unreachable"), 20, grow=2),
    ]


def session_columns(places: Places, short: Callable[[str], str], stale: Callable[[], bool]) -> list[Column[Guarded]]:
    return [
        Column("STATUS", lambda row: STALE if stale() else _STATUS[row.status], 9),
        places.column(lambda row: (row.session, row.title)),
        Column("MODE", lambda row: row.mode, 8),
        Column("PLUGIN AUTO-START", wording.auto_start, 17),
        Column("FROM", lambda row: Span(short(row.source), "muted"), 24, grow=2, drop=1),
    ]


def supervisor_details(supervisor: Supervisor, snapshot: Snapshot) -> list[Paragraph]:
    host = state_of(snapshot, supervisor.host)
    now = host.since if host and supervisor.stale else snapshot.time
    titles = {row.session: row.title for row in supervisor.sessions}
    pid = f"pid {supervisor.pid}" if supervisor.pid else ""
    since = f"since {wording.moment(supervisor.since, now)}"
    text: list[Paragraph] = [
        *([field("Stale", stale_line(snapshot, supervisor.host))] if supervisor.stale else []),
        field("Health", joined([[_HEALTH[supervisor.health], f" {since}"], supervisor.detail, pid])),
        *(field("Off", Span(wording.off_line(grant, titles, now), "attention")) for grant in supervisor.off),
        *(field("Warning", Span(warning, "attention")) for warning in supervisor.warnings),
    ]
    if start := supervisor.last_start:
        tone: Tone = "stuck" if start.result == "failed" else "plain"
        text.append(field("Start", Span(wording.start_line(start, now), tone)))
        text += [field("", Span(line, "muted")) for line in start.output.splitlines()[-5:] if start.result == "failed"]
    if supervisor.failing and any(row.mode == "settings" for row in supervisor.sessions):
        why = "A hook from a settings file gets no CLAUDE_PLUGIN_ROOT, so a plugin-only auto-start cannot run there."
        text.append(field("Mode", why))
    text += [field("Probe", supervisor.probe), field("Service", supervisor.unit or "none; restart starts it detached")]
    lines = [wording.outage_line(outage, now) for outage in supervisor.outages] or ["none seen"]
    return text + [field("" if number else "Outages", line) for number, line in enumerate(lines)]


def suggestion_details(draft: Suggestion, how: Line) -> list[Paragraph]:
    return [
        f"{draft.label} locks out {plural(len(draft.sessions), 'session')}: {one_line(mask(draft.reason))}",
        how,
        "",
        *(Span(line, "accent") for line in draft.block.splitlines()),
    ]


def nothing_configured(how: Line) -> list[Paragraph]:
    return [
        Span("No supervisor is configured", "strong"),
        "",
        "If a hook asks a daemon before each call, gatewatch can watch and restart it.",
        how,
        "",
        *(Span(line, "accent") for line in wording.EXAMPLE.splitlines()),
    ]
