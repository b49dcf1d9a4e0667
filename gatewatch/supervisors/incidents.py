"""Makes one incident of a failing daemon and the lockouts that it causes."""

from msgspec.structs import replace

from gatewatch.model.finding import SEVERITY_RANK, Finding
from gatewatch.model.session import Session
from gatewatch.model.snapshot import Incident, Snapshot
from gatewatch.model.supervisors import Supervisor
from gatewatch.text import plural
from gatewatch.times import local_time

_SYMPTOMS = ("lockout", "stop-storm", "refusal-ladder", "refusal-loop", "broken-hook")

Held = set[tuple[str, str]]


def fold_in(snapshot: Snapshot, supervisor: Supervisor) -> None:
    held = {(row.session, key) for row in supervisor.sessions for key in row.gates}
    holding = {session for session, _ in held}
    snapshot.sessions = [_advised(s, supervisor, held) if s.id in holding else s for s in snapshot.sessions]
    if supervisor.failing:
        others = [rest for incident in snapshot.incidents if (rest := _without(incident, held))]
        snapshot.incidents = sorted(
            [_outage(supervisor, held), *others], key=lambda found: SEVERITY_RANK[found.severity]
        )
    elif supervisor.gave_up:
        snapshot.incidents = [_recovered(snapshot, incident, supervisor, held) for incident in snapshot.incidents]


def _outage(supervisor: Supervisor, held: Held) -> Incident:
    summary = f"{supervisor.name} is {supervisor.health} since {local_time(supervisor.since, '%H:%M')}"
    if supervisor.blocked:
        summary += f" and blocks {plural(len(supervisor.blocked), 'session')}"
    if supervisor.gave_up:
        summary += f"; {plural(len(supervisor.gave_up), 'session')} gave up"
    return Incident(
        key=f"supervisor:{supervisor.name}",
        kind="supervisor-down",
        severity="stuck" if supervisor.blocked or supervisor.gave_up else "attention",
        summary=f"{summary}. {supervisor.detail[:1].upper()}{supervisor.detail[1:]}.",
        since=supervisor.since,
        sessions=[row.session for row in supervisor.sessions if row.gates],
        gates=sorted(held),
        command=supervisor.restart_command,
        supervisor=supervisor.name,
    )


def _without(incident: Incident, held: Held) -> Incident | None:
    """What is left of an incident once the outage has taken its share."""
    if incident.kind not in _SYMPTOMS or held.isdisjoint(incident.gates):
        return incident
    gates = [pair for pair in incident.gates if pair not in held]
    sessions = list(dict.fromkeys(session for session, _ in gates))
    return replace(incident, gates=gates, sessions=sessions) if gates else None


def _recovered(snapshot: Snapshot, incident: Incident, supervisor: Supervisor, held: Held) -> Incident:
    if incident.kind not in _SYMPTOMS or not incident.gates or not held.issuperset(incident.gates):
        return incident
    if not set(supervisor.gave_up).issuperset(incident.sessions):
        return incident
    return replace(
        incident,
        summary=f"{supervisor.name} is up again, but {plural(len(incident.sessions), 'session')} gave up meanwhile.",
        command=next(each.command("resume") for each in snapshot.sessions if each.id == incident.sessions[0]),
    )


def _advised(session: Session, supervisor: Supervisor, held: Held) -> Session:
    """Opening the gate is the wrong first step when its daemon can be brought back."""
    if supervisor.failing:
        action = f"Restart {supervisor.name}, the daemon that this gate asks. It is {supervisor.health}."
        command = supervisor.restart_command
        action += "" if command else f" gatewatch cannot start it: {supervisor.why_not_restart}."
    elif session.id in supervisor.gave_up:
        action = f"{supervisor.name} is up again. Resume the session."
        command = session.command("resume")
    else:
        action, command = f"{supervisor.name} is up again, so the next call should pass.", ""

    def advise(finding: Finding) -> Finding:
        if finding.kind in _SYMPTOMS and finding.gates and (session.id, finding.gates[0]) in held:
            return replace(_diagnosed(finding, supervisor), action=action, command=command)
        return finding

    subagents = [replace(each, findings=list(map(advise, each.findings))) for each in session.subagents]
    return replace(session, findings=list(map(advise, session.findings)), subagents=subagents)


def _diagnosed(finding: Finding, supervisor: Supervisor) -> Finding:
    """A probe outweighs whatever the gate's refusals suggested."""
    outage = supervisor if supervisor.failing else next(iter(supervisor.outages), None)
    if outage is None:
        return finding
    tense = "is" if supervisor.failing else "was"
    since = f"{'since' if supervisor.failing else 'from'} {local_time(outage.since)}"
    explanation = f"It {tense} broken: {supervisor.name}, the daemon that it asks, {tense} {outage.health}."
    return replace(
        finding,
        diagnosis="broken",
        explanation=finding.explanation if finding.diagnosis == "broken" and supervisor.failing else explanation,
        evidence=[*finding.evidence, f"Probe: {supervisor.name} {outage.health} {since}: {outage.detail}"],
    )
