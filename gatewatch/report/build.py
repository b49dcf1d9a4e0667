"""Gathers a period's report from a snapshot and the database."""

import sqlite3
from collections import Counter
from collections.abc import Iterator
from typing import get_args

from gatewatch.alerts.message import ENDINGS
from gatewatch.detect.incidents import shared_key
from gatewatch.detect.labels import hook_label
from gatewatch.events import STOP_EVENTS
from gatewatch.masking import safe
from gatewatch.model.audit import CALL, FOLLOW_UPS
from gatewatch.model.session import Session, short_id
from gatewatch.model.snapshot import Snapshot
from gatewatch.report.model import GateLoss, Intervention, OutageReport, Outcome, Report, SessionReport, UncheckedTurn
from gatewatch.store import audit, bypass_windows, outages, refusal_costs
from gatewatch.store.bypass_windows import BypassWindow

_ORDER = get_args(Outcome)


def build_report(snapshot: Snapshot, db: sqlite3.Connection, since: float) -> Report:
    """Without timelines, which take a read of each transcript."""
    sessions = [each for each in snapshot.sessions if each.last_activity >= since or _holds_on(each)]
    opened = [*bypass_windows.in_force(snapshot.grants), *bypass_windows.ended_since(db, since)]
    lost = refusal_costs.by_session(db, since)
    reports = [_session_report(session, opened, *lost.get(session.id, (0.0, 0))) for session in sessions]
    unchecked = [turn for session in sessions for turn in _unchecked(session, opened) if turn.time >= since]
    return Report(
        since=since,
        until=snapshot.time,
        sessions=sorted(reports, key=lambda report: (_ORDER.index(report.outcome), -report.last_activity)),
        unchecked=sorted(unchecked, key=lambda turn: turn.time),
        gates=_gates(snapshot, db, since),
        interventions=_interventions(snapshot, db, since),
        outages=[
            OutageReport(name, outage.health, outage.since, outage.until, safe(outage.detail))
            for name, outage in outages.outages_since(db, since)
        ],
    )


def _holds_on(session: Session) -> bool:
    """A live session that fell silent before the period is still worth a line, unless it is simply done."""
    return session.alive and _outcome(session, [])[0] != "finished"


def _session_report(session: Session, opened: list[BypassWindow], seconds: float, tokens: int) -> SessionReport:
    outcome, summary = _outcome(session, opened)
    command = next((finding.command for finding in session.findings if finding.severity != "hint"), "")
    return SessionReport(
        session.id, safe(session.title), session.agent, safe(session.project), session.state, outcome,
        safe(summary), safe(command), session.last_activity, round(seconds, 1), tokens,
    )  # fmt: skip


def _outcome(session: Session, opened: list[BypassWindow]) -> tuple[Outcome, str]:
    worst = next((finding.summary for finding in session.findings if finding.severity != "hint"), "")
    ending = session.turn.ending
    if session.state == "died":
        return "died", f"its process vanished mid-turn{worst and ': '}{worst}"
    if ending in ("cap", "operator"):
        return "unchecked", ENDINGS[ending]
    if session.blocked:
        return "gave up" if session.gave_up or not session.alive else "stuck", worst
    if ending and any(turn.time >= session.turn.started for turn in _bypassed(session, opened)):
        return "unchecked", "a bypass let the stop through, so the work was never checked"
    if worst:
        return "attention", worst
    if ending and ending != "done":
        return "stopped", ENDINGS[ending]
    if session.state in ("working", "waiting"):
        return "working", ""
    return "finished", ""


def _unchecked(session: Session, opened: list[BypassWindow]) -> Iterator[UncheckedTurn]:
    for turn in session.unchecked:
        yield UncheckedTurn(turn.time, session.id, safe(session.title), turn.cause)
    if session.turn.ending not in (None, "cap", "operator"):
        yield from _bypassed(session, opened)


def _bypassed(session: Session, opened: list[BypassWindow]) -> list[UncheckedTurn]:
    """The last stop that a bypass let through, unless its gate has passed since."""
    stops = [gate for gate in session.gates if gate.event in STOP_EVENTS and not gate.subagent]
    times = [gate.last_bypass for gate in stops if gate.last_bypass > gate.last_pass]
    # No log shows a stop that met no hook, so the time of the stop must tell.
    ends = [gate.last_pass for gate in stops] + [session.last_activity] * (session.turn.ending == "done")
    own = [window for window in opened if session.id in window.sessions]
    times = times or [end for end in ends if any(window.covers("Stop", end) for window in own)]
    return [UncheckedTurn(max(times), session.id, safe(session.title), "bypass")] if times else []


def _gates(snapshot: Snapshot, db: sqlite3.Connection, since: float) -> list[GateLoss]:
    """Costliest first. One command in two projects is one gate only if one file defines it as one script."""
    known = [(session, gate) for session in snapshot.sessions for gate in session.gates if gate.hook]
    labels = {gate.hook: gate.label for _, gate in known if gate.hook}
    keys = {(session.project, gate.event, gate.hook): shared_key(gate, session) for session, gate in known}
    groups: dict[object, list[refusal_costs.Loss]] = {}
    for loss in refusal_costs.by_gate(db, since):
        groups.setdefault(keys.get((loss.project, loss.event, loss.hook), loss), []).append(loss)
    return sorted((_gate_loss(group, labels) for group in groups.values()), key=lambda g: (-g.seconds, -g.refusals))


def _gate_loss(group: list[refusal_costs.Loss], labels: dict[str, str]) -> GateLoss:
    first = group[0]
    return GateLoss(
        first.event, first.hook, safe(gate_label(first.hook, first.message, labels), 80),
        sum(loss.refusals for loss in group), sum(loss.sessions for loss in group),
        round(sum(loss.seconds for loss in group), 1), sum(loss.tokens for loss in group),
        sorted(safe(loss.project) for loss in group),
    )  # fmt: skip


def gate_label(hook: str | None, message: str, known: dict[str, str]) -> str:
    return known.get(hook) or hook_label(hook) if hook else f"unnamed: {message}"


def _interventions(snapshot: Snapshot, db: sqlite3.Connection, since: float) -> list[Intervention]:
    entries = audit.entries(db, since=since)[::-1]
    calls = Counter(entry.grant for entry in entries if entry.action == CALL)
    titles = {session.id: session.title for session in snapshot.sessions}
    return [
        Intervention(
            entry.time, safe(entry.actor), entry.action, entry.session.split(),
            safe(", ".join(titles.get(each, short_id(each)) for each in entry.session.split())),
            safe(entry.target), safe(entry.reason), entry.result, calls[entry.grant],
        )
        for entry in entries
        if entry.action not in FOLLOW_UPS
    ]  # fmt: skip
