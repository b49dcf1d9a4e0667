"""The words of the header, the tab line and the footer. Each gives up detail, in order, until it fits."""

from collections.abc import Collection, Iterable, Sequence
from itertools import accumulate

from gatewatch.model.session import Session
from gatewatch.model.snapshot import Snapshot
from gatewatch.text import plural
from gatewatch.times import local_time, short_duration
from gatewatch.tui.app_base import AppBase
from gatewatch.tui.commands import Command
from gatewatch.tui.grants import RESULT_TONES, result_of, time_left
from gatewatch.tui.hosts.wording import short_name
from gatewatch.tui.next_step import label_of
from gatewatch.tui.paint import width_of
from gatewatch.tui.spans import Span, Tone, joined

Sides = tuple[list[Span], list[Span]]


def _first_that_fits(choices: Sequence[Sides], room: int) -> Sides:
    return next((sides for sides in choices if sum(map(width_of, sides)) + 2 <= room), choices[-1])


def header(dashboard: AppBase, room: int) -> Sides:
    snapshot = dashboard.snapshot
    name = [Span(" gatewatch ", "badge", "help"), Span("  ")]
    modes = [
        Span(word, "attention") for word, on in (("DEMO", dashboard.demo), ("read-only", dashboard.read_only)) if on
    ]
    counts = _counts(snapshot, dashboard.scope.notable.values())

    def sides(brief: bool, shown: int, named: bool = True) -> Sides:
        right = joined([_hosts(snapshot, brief), _supervisors(snapshot, brief), _grants(snapshot, brief), *modes], "  ")
        return [*(name if named else [Span(" ")]), *joined(counts[:shown])], right

    briefer = [sides(True, shown) for shown in (len(counts), 4, 3, 2)]
    return _first_that_fits([sides(False, len(counts)), *briefer, sides(True, 2, named=False)], room)


def _counts(snapshot: Snapshot, notable: Collection[Session]) -> list[Span]:
    if not snapshot.time:
        return [Span("looking for sessions…", "muted")]
    live = [session for session in notable if session.alive]
    troubled = [session for session in notable if session.findings]
    stuck = sum(session.stuck for session in troubled)
    unheard = any(not state.reachable for state in snapshot.hosts)
    others: list[tuple[int, str, Tone]] = [
        (sum(session.state == "waiting" for session in live), "waiting", "attention"),
        (sum(session.stale for session in snapshot.sessions) if unheard else 0, "stale", "attention"),
        (sum(session.gave_up for session in troubled), "gave up", "attention"),
        (sum(session.state == "died" for session in notable), "died", "attention"),
    ]
    return [
        # Trouble that was last seen on a lost host still counts, so that a cut link never looks like good news.
        Span(f"{sum(not session.stale for session in live)} live", "strong"),
        Span(f"{stuck} stuck", "stuck") if stuck else Span("0 known stuck" if unheard else "0 stuck", "muted"),
        *(Span(f"{count} {word}", tone) for count, word, tone in others if count),
    ]


def _hosts(snapshot: Snapshot, brief: bool) -> list[Span]:
    if not snapshot.hosts:
        return []
    count, unheard = len(snapshot.host_names), sum(not state.reachable for state in snapshot.hosts)
    tone: Tone = "stuck" if any(state.down for state in snapshot.hosts) else "attention" if unheard else "muted"
    if not snapshot.several_hosts:
        return [Span(f"on {short_name(snapshot.hosts[0].name, 16)}", tone, "hosts")]
    if brief:  # The banner has what matters.
        return []
    return [Span(f"{count - unheard}/{count} hosts" if unheard else f"{count} hosts", tone, "hosts")]


def _supervisors(snapshot: Snapshot, brief: bool) -> list[Span]:
    if not snapshot.supervisors:
        return []
    order = ("down", "hung", "unknown", "up")
    known = [("unknown" if each.stale else each.health, each) for each in snapshot.supervisors]
    health = min((health for health, _ in known), key=order.index)
    worst = [each for its, each in known if its == health]
    name = plural(len(worst), "supervisor") if len(worst) > 1 else "supervisor" if brief else worst[0].name
    if health in ("up", "unknown"):
        tone: Tone = "ok" if health == "up" else "muted"
        return [Span(f"{name} ", "muted", "view-supervisors"), Span(health, tone, "view-supervisors")]
    length = short_duration(snapshot.time - min(each.since for each in worst))
    return [Span(f"{name} {health.upper()} {length}", "stuck", "view-supervisors")]


def _grants(snapshot: Snapshot, brief: bool) -> list[Span]:
    grants = snapshot.grants
    if not grants:
        return []
    if all(grant.is_bypass for grant in grants):
        count = plural(len(grants), "bypass", "bypasses")
    else:
        count = plural(len(grants), grants[0].noun if len({grant.kind for grant in grants}) == 1 else "grant")
    left = time_left(max(grants, key=lambda grant: grant.expires), snapshot.time)
    line = [Span(f"{count} ({left.removesuffix(' left') if brief else left})", "attention", "notices")]
    results = {result_of(grant, snapshot) for grant in grants}
    for result in ("no effect", "unknown", "pending"):
        if result in results:
            return [*line, Span(f" {result}", RESULT_TONES[result], "notices")]
    return line


def tabs(dashboard: AppBase, names: Iterable[str], current: str, room: int) -> Sides:
    def sides(brief: bool, named: bool = True) -> Sides:
        line: list[Span] = []
        for name in names:
            binding, title = f"view-{name}", name.capitalize()
            key = "".join(f"{key} " for key in dashboard.keymap.shown(binding)[:1])
            if name == current:
                line.append(Span(f" {key}{title} ", "tab", binding))
            else:
                line.append(Span(f" {key}", "key", binding))
                line.append(Span(f"{title if named else title[:3]} ", "muted", binding))
        return line, _status(dashboard, brief)

    return _first_that_fits([sides(False), sides(True), sides(True, named=False)], room)


def _status(dashboard: AppBase, brief: bool) -> list[Span]:
    snapshot, parts = dashboard.snapshot, []
    if dashboard.running_plans:
        parts.append([Span("working…" if brief else f"{dashboard.running_plans[-1]}…", "attention")])
    if snapshot.progress:
        done, total = snapshot.progress
        share, cells = min(1.0, done / max(total, 1)), 6 if brief else 20
        filled = int(share * cells)
        bar = [Span("━" * filled, "key"), Span("┄" * (cells - filled), "muted")]
        parts.append([Span("" if brief else "Reading history ", "muted"), *bar, Span(f" {int(share * 100):>2}%")])
    lines, files = sum(snapshot.skipped.values()), len(snapshot.unreadable)
    problems = [
        (f"{lines:,} skipped" if brief else f"{plural(lines, 'line')} skipped") if lines else "",
        (f"{files:,} unreadable" if brief else f"{plural(files, 'file')} unreadable") if files else "",
        plural(len(snapshot.notices), "notice") if snapshot.notices else "",
    ]
    parts += [[Span(problem, "attention", "notices")] for problem in problems]
    if any(problems) and not brief:
        parts.append(dashboard.keymap.hint("notices", "list"))
    if snapshot.time and not brief:
        parts.append([Span(local_time(snapshot.time, "%H:%M"), "muted")])
    return joined(parts)


def footer(
    dashboard: AppBase, commands: Sequence[Command], advised: Sequence[str], room: int
) -> tuple[Sides, list[Span]]:
    """The footer, and a line of the keys that it has no room for. What is advised comes first; help and quit stay."""
    hints = {
        command.id: dashboard.keymap.hint(command.id, command.label or label_of(command.id))
        for command in commands
        if (command.label or command.id in advised) and not command.why_not
    }
    right = joined([hints.pop(name) for name in ("help", "quit") if name in hints], "  ")
    rest = [hints.pop(name) for name in (*advised, "back", "open") if name in hints] + list(hints.values())
    count = _how_many_fit(rest, room - width_of(right) - 2)
    left, rest = rest[:count], rest[count:]
    if _how_many_fit(rest, room) < len(rest) and hints.get("palette") in rest:
        rest.insert(0, rest.pop(rest.index(hints["palette"])))  # It has those that are left out.
    return (joined(left, "  "), right), joined(rest[: _how_many_fit(rest, room)], "  ")


def _how_many_fit(hints: list[list[Span]], room: int) -> int:
    return sum(width - 2 <= room for width in accumulate(width_of(hint) + 2 for hint in hints))
