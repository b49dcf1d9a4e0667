"""Looks across sessions: each hook's totals, and the incidents."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from zlib import crc32

from gatewatch.detect.first_gates import with_first_gates
from gatewatch.masking import mask
from gatewatch.model.finding import SEVERITY_RANK, Finding
from gatewatch.model.gate import Gate
from gatewatch.model.session import Session
from gatewatch.model.setup import SHIM_CHECK
from gatewatch.model.snapshot import GateSummary, Incident
from gatewatch.text import normalise, plural
from gatewatch.times import local_time

# While it holds a live session, and afterwards.
_ACROSS = {
    "stop-storm": ("{} keeps {} from stopping", "{} kept {} from stopping"),
    "lockout": ("{} locks out {}", "{} locked out {}"),
    "refusal-ladder": ("{} sends {} round a ladder of retries", "{} sent {} round a ladder of retries"),
    "cap-hit": ("{} was overridden in {}", "{} was overridden in {}"),
    "broken-hook": ("{} is broken in {}", "{} was broken in {}"),
    "gate-evaded": ("{} was evaded in {}", "{} was evaded in {}"),
    "refusal-loop": ("{} keeps refusing one call in {}", "{} kept refusing one call in {}"),
    "halted": ("{} halted {}", "{} halted {}"),
    "hook-recursion": ("{} starts clients without end in {}", "{} started clients without end in {}"),
    "stalled": ("{} hangs in {}", "{} hung in {}"),
    "api-error": ("{}{} ended on an API error", "{}{} ended on an API error"),
}
_ANY_KIND = ("{} troubles {}", "{} troubled {}")
"""A far host may tie a gate to any finding."""


def shared_key(gate: Gate, session: Session) -> str:
    """Across sessions a gate is its event, its defining file and its resolved command, in any worktree."""
    if hook := gate.definition:
        if hook.plugin:
            # A plugin's hook is one and the same in every project and version.
            return f"{gate.event} {hook.identity[1]} {masked_command(hook.command)}"
        return f"{gate.event} {session.shared(hook.source)} {masked_command(session.shared(hook.resolved))}"
    if gate.hook == SHIM_CHECK:
        return f"{gate.event} {session.config_dir} {SHIM_CHECK}"
    # With no definition at hand, one command text in two projects may be two scripts.
    name = gate.hook or f"? {normalise(gate.message or gate.crash_message)}"
    return f"{gate.event} {session.shared(session.project)} {session.shared(name)}"


@lru_cache(maxsize=4096)
def masked_command(command: str) -> str:
    """Masked, since keys are stored. Commands that differ only in a secret stay apart."""
    masked = mask(command)
    return command if masked == command else f"{masked} {crc32(command.encode()) & 0xFFFF:04x}"


def summarise_gates(sessions: Iterable[Session]) -> list[GateSummary]:
    summaries: dict[str, GateSummary] = {}
    timed: dict[str, list[tuple[float, int]]] = {}
    for session in sessions:
        for gate in session.gates:
            key = shared_key(gate, session)
            if (summary := summaries.get(key)) is None:
                summary = summaries[key] = GateSummary(key, gate.event, gate.hook, gate.label, gate.definition)
            if gate.blocks and gate.label != summary.label:
                summary.label = gate.hook_label if summary.blocks else gate.label  # Its sessions met different rules.
            summary.members.append((session.id, gate.key))
            summary.holding += gate.blocking and session.alive
            if gate.blocks or not summary.blocks:
                # A loop is wanted in the session that started it, and not in one that it has captured.
                summary.expected = gate.expected and (summary.expected or not summary.blocks)
            summary.blocks += gate.blocks
            summary.crashes += gate.crashes
            summary.max_streak = max(summary.max_streak, gate.max_streak)
            if gate.last_block > summary.last_block:
                summary.last_block, summary.message = gate.last_block, gate.message
            summary.message = summary.message or gate.crash_message
            if gate.passes is not None:
                summary.passes = (summary.passes or 0) + gate.passes
            if gate.mean_seconds is not None:
                timed.setdefault(key, []).append((gate.mean_seconds, max(1, (gate.passes or 0) + gate.blocks)))
                summary.max_seconds = max(summary.max_seconds or 0, gate.max_seconds or 0)
    for key, means in timed.items():
        summaries[key].mean_seconds = sum(mean * calls for mean, calls in means) / sum(calls for _, calls in means)
    return sorted(summaries.values(), key=busiest_first)


def busiest_first(gate: GateSummary) -> tuple[int, int, int, str]:
    return -gate.holding, -gate.blocks, -gate.crashes, gate.key


def find_incidents(sessions: Iterable[Session]) -> list[Incident]:
    incidents: dict[str, Incident] = {}
    live: set[str] = set()
    labels: dict[str, str] = {}
    for session in sessions:
        for key, finding, gate in _causes(session):
            incident = incidents.get(key)
            if incident is None:
                summary = f"{session.title}: {finding.summary}"
                incident = incidents[key] = Incident(key, finding.kind, finding.severity, summary, finding.since, [])
                incident.command = finding.command
            if session.id not in incident.sessions:
                incident.sessions.append(session.id)
            if gate and (session.id, gate.key) not in incident.gates:
                incident.gates.append((session.id, gate.key))
            incident.since = min(incident.since, finding.since)
            if session.alive:
                live.add(key)
            if gate and labels.setdefault(key, gate.label) != gate.label:
                labels[key] = gate.hook_label
            if len(incident.sessions) > 1:
                count = plural(len(incident.sessions), "session")
                incident.summary = summary_of_many(
                    incident.kind, labels.get(key, ""), count, incident.since, key in live
                )
    return sorted(incidents.values(), key=lambda incident: incident_rank(incident, incident.key in live))


def incident_rank(incident: Incident, live: bool) -> tuple[bool, int, int]:
    """Worst first, and those that hold a live session before those that are over."""
    return not live, SEVERITY_RANK[incident.severity], -len(incident.sessions)


def summary_of_many(kind: str, label: str, whom: str, since: float, live: bool) -> str:
    what = _ACROSS.get(kind, _ANY_KIND)[not live].format(label, whom)
    return f"{what} since {local_time(since, '%H:%M')}."


def _causes(session: Session) -> Iterator[tuple[str, Finding, Gate | None]]:
    for finding, gate in with_first_gates(session, session.findings):
        if finding.severity == "hint":
            continue
        if gate:
            # A gate's override in one session is not what holds another.
            cause = (
                "holds" if finding.severity == "stuck" or (gate.streak and finding.kind != "cap-hit") else finding.kind
            )
            yield f"{cause} {shared_key(gate, session)}", finding, gate
        elif finding.kind == "api-error":
            yield f"api-error {session.agent} {normalise(finding.subject)}", finding, None
        else:
            yield f"{finding.kind} {session.id}", finding, None
    if session.state == "died":
        summary = "Its process vanished in the middle of a turn."
        death = Finding("died", "attention", summary, "", "", session.command("resume"))
        death.since = session.last_activity
        yield f"died {session.id}", death, None
