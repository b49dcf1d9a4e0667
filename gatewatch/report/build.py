"""Gathers a period's report from a snapshot and the database.

Of the turns that a bypass or a failing hook let through, only each session's latest is listed as unchecked, and of
those with an evasion the latest six.
"""

import sqlite3
from collections import Counter
from collections.abc import Iterable
from typing import get_args

from gatewatch.config import Config
from gatewatch.detect.hook_names import hook_name
from gatewatch.detect.incidents import shared_key
from gatewatch.history.on_purpose import OnPurpose
from gatewatch.masking import safe
from gatewatch.model.audit import CALL, FOLLOW_UPS
from gatewatch.model.history import Share
from gatewatch.model.session import Session, short_id
from gatewatch.model.snapshot import Snapshot
from gatewatch.report.model import GateLoss, Intervention, OutageReport, Outcome, Report, SessionReport, UncheckedTurn
from gatewatch.report.outcomes import outcome_of
from gatewatch.store import audit, outages, refusal_costs
from gatewatch.store.marks import mark_of
from gatewatch.store.refusal_costs import Loss

_ORDER = get_args(Outcome)
_ALL = Share()


def build_report(
    snapshot: Snapshot, db: sqlite3.Connection, since: float, config: Config | None = None, share: Share = _ALL
) -> Report:
    """Without timelines, which take a read of each transcript."""
    sessions = [each for each in snapshot.sessions if each.last_activity >= since or _holds_on(each)]
    on_purpose = OnPurpose(snapshot, config or Config(), db)
    listed = set(share.sessions)
    losses = [
        loss
        for loss in refusal_costs.losses(db, since)
        if (loss.session in listed) == share.only
        and not on_purpose(loss.session, loss.event, loss.hook, loss.command, loss.gate)
    ]
    lost: dict[str, list[Loss]] = {}
    for loss in losses:
        lost.setdefault(loss.session, []).append(loss)
    reports = [_session_report(session, lost.get(session.id, [])) for session in sessions]
    unchecked = [
        UncheckedTurn(turn.time, session.id, safe(session.title), turn.cause)
        for session in sessions
        for turn in session.unchecked
        if turn.time >= since
    ]
    return Report(
        since=since,
        until=snapshot.time,
        sessions=worst_first(reports),
        unchecked=sorted(unchecked, key=lambda turn: turn.time),
        gates=_gates(snapshot, losses),
        interventions=_interventions(snapshot, db, since),
        outages=[
            OutageReport(name, each.health, each.since, each.until, safe(each.detail), mark=mark_of(name, each.since))
            for name, each in outages.outages_since(db, since)
        ],
    )


def worst_first(sessions: Iterable[SessionReport]) -> list[SessionReport]:
    return sorted(sessions, key=lambda session: (_ORDER.index(session.outcome), -session.last_activity))


def costliest_first(gates: Iterable[GateLoss]) -> list[GateLoss]:
    return sorted(gates, key=lambda gate: (-gate.seconds, -gate.refusals))


def _holds_on(session: Session) -> bool:
    """A live session that fell silent before the period is still worth a line, unless it is simply done."""
    return session.alive and outcome_of(session)[0] != "finished"


def _session_report(session: Session, lost: list[Loss]) -> SessionReport:
    outcome, summary = outcome_of(session)
    command = next((finding.command for finding in session.findings if finding.severity != "hint"), "")
    return SessionReport(
        session.id, safe(session.title), session.agent, safe(session.project), session.state, outcome,
        safe(summary), safe(command), session.last_activity,
        round(sum((loss.seconds for loss in lost), 0.0), 1), sum(loss.tokens for loss in lost),
        task=session.task or None, repository=safe(session.repository) or None, branch=session.branch or None,
    )  # fmt: skip


def _gates(snapshot: Snapshot, losses: list[Loss]) -> list[GateLoss]:
    """Costliest first. One command in two projects is one gate only if one file defines it as one script."""
    known = [(session, gate) for session in snapshot.sessions for gate in session.gates if gate.hook]
    labels = {(session.project, gate.event, gate.hook): gate.hook_label for session, gate in known}
    keys = {(session.project, gate.event, gate.hook): shared_key(gate, session) for session, gate in known}
    shared = {session.project: session.shared(session.project) for session in snapshot.sessions}
    groups: dict[object, list[Loss]] = {}
    for loss in losses:
        place = (loss.project, loss.event, loss.hook or loss.gate)
        groups.setdefault(keys.get(place, place), []).append(loss)
    gates = (
        _gate_loss(group, labels.get((group[0].project, group[0].event, group[0].hook)), shared)
        for group in groups.values()
    )
    return costliest_first(gates)


def _gate_loss(group: list[Loss], label: str | None, shared: dict[str, str]) -> GateLoss:
    first = group[0]
    return GateLoss(
        first.event, first.hook, safe(label or gate_label(first.hook, first.message, {}), 80),
        sum(loss.refusals for loss in group), len({loss.session for loss in group}),
        round(sum(loss.seconds for loss in group), 1), sum(loss.tokens for loss in group),
        sorted({safe(shared.get(loss.project, loss.project)) for loss in group}),
    )  # fmt: skip


def gate_label(hook: str | None, message: str, known: dict[str, str]) -> str:
    return known.get(hook) or hook_name(hook) if hook else f"unnamed: {message}"


def _interventions(snapshot: Snapshot, db: sqlite3.Connection, since: float) -> list[Intervention]:
    entries = audit.entries(db, since=since)[::-1]
    calls = Counter(entry.grant for entry in entries if entry.action == CALL)
    titles = {session.id: session.title for session in snapshot.sessions}
    return [
        Intervention(
            entry.time, safe(entry.actor), entry.action, entry.session.split(),
            safe(", ".join(titles.get(each, short_id(each)) for each in entry.session.split())),
            safe(entry.target), safe(entry.reason), entry.result, calls[entry.grant], mark=entry.mark,
        )
        for entry in entries
        if entry.action not in FOLLOW_UPS
    ]  # fmt: skip
