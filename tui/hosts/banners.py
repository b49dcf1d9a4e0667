"""The banners about hosts: one for all that are down or connecting, and one for what a pick hides."""

from gatewatch.model.hosts import host_label
from gatewatch.text import one_line, plural
from gatewatch.times import short_duration
from gatewatch.tui.app_base import AppBase
from gatewatch.tui.hosts.scope import Scope, needs_operator
from gatewatch.tui.hosts.wording import listed, short_name
from gatewatch.tui.spans import Line, Span, joined


def host_banners(dashboard: AppBase) -> list[tuple[Line, Line]]:
    lines = [(_unheard(dashboard), "why"), (_picked(dashboard.scope), "hosts")]
    return [(line, dashboard.keymap.hint("hosts", label)) for line, label in lines if line]


def _unheard(dashboard: AppBase) -> list[Span]:
    snapshot = dashboard.snapshot
    down = [state for state in snapshot.hosts if state.down]
    connecting = [state.name for state in snapshot.hosts if state.connecting and not state.reachable]
    most = 2 if dashboard.size.width < 120 else 5
    if not down:
        words = f" Connecting to {listed(connecting, most)}; what runs there is not known yet"
        return [Span(" … ", "attention"), Span(words, "attention")] if connecting else []
    if len(down) > 1:
        told = [Span(f" {len(down)} hosts do not answer: {listed((state.name for state in down), most)}", "stuck")]
    else:
        silence = f" for {short_duration(snapshot.time - down[0].since)}" if down[0].version else ""
        told = [Span(f" {short_name(down[0].name)} has not answered{silence}", "stuck")]
    cause = one_line(down[0].error) if len(down) == 1 else ""
    return [Span(" DOWN ", "alarm"), *joined([told, f"{len(connecting)} connecting" if connecting else "", cause])]


def _picked(scope: Scope) -> list[Span]:
    if not scope.only_host:
        return []
    whole, name = scope.whole, scope.only_host
    hidden = [session for session in whole.sessions if host_label(session.host) != name]
    stuck = sum(session.stuck for session in hidden)
    troubled = sum(needs_operator(session) for session in hidden) - stuck
    failing = sum(each.failing and host_label(each.host) != name for each in whole.supervisors)
    counts = [
        Span(f"{stuck} stuck" if stuck else "", "stuck"),
        Span(f"{troubled} in trouble" if troubled else "", "attention"),
        Span(plural(failing, "outage") if failing else "", "stuck"),
    ]
    rest = joined(counts, ", ") or [Span(plural(len(hidden), "session"), "muted")]
    return [Span(" ONLY ", "badge"), Span(f" {short_name(name, 16)}", "strong"), Span(" · hidden: "), *rest]
