"""The lines under the tabs: what is wrong with gatewatch itself, what is switched off, and the incidents."""

from gatewatch.model.snapshot import Incident, Snapshot
from gatewatch.text import one_line
from gatewatch.tui.app_base import AppBase
from gatewatch.tui.grants import time_left
from gatewatch.tui.hosts.banners import host_banners
from gatewatch.tui.hosts.scope import Scope
from gatewatch.tui.hosts.wording import on, placed
from gatewatch.tui.next_step import binding_of
from gatewatch.tui.paint import cut
from gatewatch.tui.spans import Line, Span, joined
from gatewatch.tui.wording import short_label

_LONGEST_NAME = 30


def shared_incidents(snapshot: Snapshot) -> list[Incident]:
    """Those that one row of the table does not tell: a supervisor's, or one that holds several sessions."""
    return [
        incident
        for incident in snapshot.incidents
        if incident.supervisor or (incident.gates and len(incident.sessions) > 1)
    ]


def banners(dashboard: AppBase, most: int) -> list[tuple[Line, Line]]:
    """Up to `most` lines; trouble, alarms and supervisors that are off are shown however many one host has.

    Those are shown for every host, whichever is picked.
    """
    snapshot, scope = dashboard.snapshot, dashboard.scope
    alarms = [dashboard.trouble, *(notice.text for notice in snapshot.notices if notice.level == "alarm")]
    alarms = [dashboard.with_keys(text) for text in alarms]
    lines: list[tuple[Line, Line]] = [
        ([Span(" ALARM ", "alarm"), Span(f" {text}", "stuck")], dashboard.keymap.hint("notices", "more"))
        for text in alarms
        if text
    ]
    lines = [*_few(dashboard, lines, most), *host_banners(dashboard), *_few(dashboard, _switched_off(dashboard), most)]
    incidents = shared_incidents(scope.snapshot)
    shown = incidents[: max(1, most - len(lines))]
    for incident in shown:
        hidden = len(incidents) - len(shown) if incident is shown[-1] else 0
        more = dashboard.keymap.hint("notices", f"+{hidden}") if hidden else ""
        mark = Span(" ! ", "alarm" if incident.severity == "stuck" else "attention")
        lines.append(
            (
                [mark, Span(f" {_told(incident, scope)}", "strong")],
                joined([_remedy(dashboard, incident), more], "  "),
            )
        )
    return lines


def _few(dashboard: AppBase, lines: list[tuple[Line, Line]], most: int) -> list[tuple[Line, Line]]:
    """One fault may be on every host of a fleet."""
    if not dashboard.snapshot.several_hosts or len(lines) <= most:
        return lines
    return [*lines[: most - 1], (lines[most - 1][0], dashboard.keymap.hint("notices", f"+{len(lines) - most}"))]


def _told(incident: Incident, scope: Scope) -> str:
    """A long name must leave room for what it does."""
    gates = (gate for each, key in incident.gates[:1] if (found := scope.session(each)) and (gate := found.gate(key)))
    name = incident.supervisor or next((gate.label for gate in gates), "")
    return placed(incident, scope).replace(name, short_label(name, _LONGEST_NAME), 1)


def _switched_off(dashboard: AppBase) -> list[tuple[Line, Line]]:
    snapshot = dashboard.snapshot
    grants = [grant for grant in snapshot.grants if grant.supervisor]
    lines: list[tuple[Line, Line]] = []
    for host, name in dict.fromkeys((grant.host, grant.supervisor) for grant in grants):
        own = [grant for grant in grants if (grant.host, grant.supervisor) == (host, name)]
        reached = {grant.session for grant in own}
        widest = min(own, key=lambda grant: grant.session is not None)
        where = snapshot.whom(widest) if len(reached) == 1 or None in reached else f"{len(reached)} sessions"
        left = time_left(max(own, key=lambda grant: grant.expires), snapshot.time)
        text = [
            Span(" OFF ", "alarm"),
            Span(f" {name}{on(snapshot, host)} is off in {cut(one_line(where), _LONGEST_NAME)}, {left}", "attention"),
        ]
        lines.append((text, "" if dashboard.read_only else dashboard.keymap.hint("revoke", "revoke")))
    return lines


def _remedy(dashboard: AppBase, incident: Incident) -> Line:
    if dashboard.read_only:
        return ""
    own = (each for each in dashboard.snapshot.supervisors if each.host == incident.host)
    if any(each.name == incident.supervisor and each.restart_command for each in own):
        return dashboard.keymap.hint("restart", "restart")
    if binding_of(incident.command) == "resume":  # Its gate works again, and needs no opening.
        return dashboard.keymap.hint("view-supervisors", "resume them")
    if any(set(draft.sessions) & set(incident.sessions) for draft in dashboard.snapshot.suggestions):
        return dashboard.keymap.hint("view-supervisors", "set up its daemon")
    return dashboard.keymap.hint("bypass-incident", "bypass all") if dashboard.scope.live_gates(incident) else ""
