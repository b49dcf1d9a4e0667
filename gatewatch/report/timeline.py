"""A session's night in a few lines: prompts, runs of refusals, interventions and endings.

Refusals and interventions cover the whole period, and prompts only the last few hundred records.
"""

import sqlite3
from bisect import bisect_left
from collections.abc import Iterator

from gatewatch.engine.transcripts.timeline import Timeline
from gatewatch.masking import safe
from gatewatch.model.session import UNCHECKED, Session
from gatewatch.report.build import gate_label
from gatewatch.report.model import Intervention, Report, TimelineEntry
from gatewatch.report.sections import tokens
from gatewatch.store import refusal_costs
from gatewatch.times import short_duration

_PAUSE = 900
"""A gate that was silent for this long starts a new run."""


def session_timeline(session: Session, report: Report, db: sqlite3.Connection) -> list[TimelineEntry]:
    landmarks = sorted(_landmarks(session, report), key=lambda entry: entry.time)
    runs = _runs(refusal_costs.in_session(db, session.id, report.since), [entry.time for entry in landmarks])
    entries = [*landmarks, *(_run_entry(session, run) for run in runs)]
    return sorted((entry for entry in entries if entry.time >= report.since), key=lambda entry: entry.time)


def intervention_entry(done: Intervention) -> TimelineEntry:
    return TimelineEntry(done.time, done.action, f"{done.target} by {done.actor}: {done.result}".strip())


def _landmarks(session: Session, report: Report) -> Iterator[TimelineEntry]:
    moments = [moment for moment in Timeline(session).read() if not moment.subagent]
    prompts = [moment for moment in moments if moment.kind == "prompt"]
    if not prompts or prompts[0].time > session.started + 60:
        yield TimelineEntry(session.started, "start", "the session began")
    for moment in moments:
        if moment.kind in ("prompt", "note"):
            yield TimelineEntry(moment.time, moment.kind, safe(moment.text, 160))
    for each in report.interventions:
        if session.id in each.sessions:
            yield intervention_entry(each)
    for turn in report.unchecked:
        if turn.session == session.id:
            yield TimelineEntry(turn.time, "unchecked", UNCHECKED[turn.cause])
    words = next((moment.text for moment in reversed(moments) if moment.kind == "prose"), "")
    yield TimelineEntry(session.last_activity, session.state, f"last words: {safe(words, 160)}" if words else "")


def _runs(refusals: list[refusal_costs.Blocked], landmarks: list[float]) -> list[list[refusal_costs.Blocked]]:
    """Each gate's refusals between two landmarks, so that gates which take turns make a line each."""
    runs: list[list[refusal_costs.Blocked]] = []
    latest: dict[object, list[refusal_costs.Blocked]] = {}
    for refusal in refusals:
        key = (refusal.kind, refusal.hook or refusal.gate, refusal.event, refusal.subagent)
        place = (key, bisect_left(landmarks, refusal.time))
        if place not in latest or refusal.time - latest[place][-1].time > _PAUSE:
            latest[place] = []
            runs.append(latest[place])
        latest[place].append(refusal)
    return runs


def _run_entry(session: Session, run: list[refusal_costs.Blocked]) -> TimelineEntry:
    first, labels = run[0], {gate.hook: gate.hook_label for gate in session.gates if gate.hook}
    who = first.kind
    if first.kind == "hook":
        who = f"{first.event} {gate_label(first.hook, '', labels) if first.hook else 'hook'}"
    if first.subagent:
        who += " in a subagent"
    if len(run) > 1:
        cost = short_duration(sum(each.seconds for each in run)), tokens(sum(each.tokens for each in run))
        who += f", {len(run)} times ({cost[0]}, {cost[1]})"
    return TimelineEntry(
        first.time, "blocked" if first.kind == "hook" else "refused", safe(f"{who}: {run[-1].message}", 240)
    )
