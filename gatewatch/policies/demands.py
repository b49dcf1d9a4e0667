"""What a snapshot asks of a policy. Pure."""

from collections.abc import Iterator
from dataclasses import dataclass

from gatewatch.alerts.triggers import occurrence, streak_of
from gatewatch.config.overnight import PolicyConfig
from gatewatch.control.requests import Bypass, ByPolicy, EndTurn, Note, Relaunch, Restart
from gatewatch.model.finding import Finding
from gatewatch.model.gate import Gate
from gatewatch.model.grants import DEFAULT_SECONDS
from gatewatch.model.session import Session
from gatewatch.model.snapshot import Snapshot

_AFTER_THE_RESET = 5.0
"""The two clocks may differ."""
_CARRY_ON = "The usage limit has reset, and a policy of the operator's has started this run again. Continue the task."


@dataclass(frozen=True)
class Demand:
    subject: str
    """Runs are counted by this."""
    why: str
    session: Session | None = None
    gate: Gate | None = None
    supervisor: str = ""

    @property
    def where(self) -> str:
        return self.session.title if self.session else self.supervisor


def demands(policy: PolicyConfig, snapshot: Snapshot) -> Iterator[Demand]:
    if policy.action == "restart":
        yield from _restarts(policy, snapshot)
        return
    if policy.action == "resume":
        yield from _resumes(policy, snapshot)
        return
    for session, finding, gates in _triggers(policy, snapshot):
        if session.turn.ending is not None and not _subagent_runs(session, finding):
            continue
        subject = occurrence(session, finding)
        if policy.action == "bypass":
            yield from (Demand(f"{subject}/{gate.key}", finding.summary, session, gate) for gate in gates)
        else:
            yield Demand(subject, finding.summary, session, next((gate for gate in gates if gate.streak), None))


def _subagent_runs(session: Session, finding: Finding) -> bool:
    return any(each.id == finding.subagent and each.state == "working" for each in session.subagents)


def _triggers(policy: PolicyConfig, snapshot: Snapshot) -> Iterator[tuple[Session, Finding, list[Gate]]]:
    for session in snapshot.sessions:
        for finding in session.findings if session.alive and policy.project in session.project else ():
            if finding.kind != policy.finding:
                continue
            gates = session.gates_of(finding)
            if policy.gate:
                if gates := [gate for gate in gates if _reached(policy, gate)]:
                    yield session, finding, gates
            elif streak_of(session, finding) >= policy.streak:
                yield session, finding, gates


def _reached(policy: PolicyConfig, gate: Gate) -> bool:
    # The command as written, since the resolved one holds the project's name too.
    command = gate.definition.command if gate.definition else gate.hook or ""
    return policy.names(command) and max(gate.streak, gate.crash_streak) >= policy.streak


def _resumes(policy: PolicyConfig, snapshot: Snapshot) -> Iterator[Demand]:
    """Only headless runs are offered a start in the background."""
    for session in snapshot.sessions:
        resets = session.turn.limit_resets
        due = 0 < resets <= snapshot.time - _AFTER_THE_RESET and session.state == "ended"
        if due and session.can("resume-background") and policy.project in session.project:
            yield Demand(f"{session.id}/{resets:.0f}", "Its usage limit has reset.", session)


def _restarts(policy: PolicyConfig, snapshot: Snapshot) -> Iterator[Demand]:
    locked_out = {session.id for session, _, _ in _triggers(policy, snapshot)}
    for supervisor in snapshot.supervisors:
        wanted = policy.finding == "supervisor-down" or locked_out & {*supervisor.blocked, *supervisor.gave_up}
        if wanted and supervisor.failing and policy.supervisor in ("", supervisor.name):
            why = f"{supervisor.name} is {supervisor.health}. {supervisor.detail}".strip()
            # A dry run mends nothing, so it speaks once for each outage.
            subject = f"{supervisor.name}/{supervisor.since:.3f}" if policy.dry_run else supervisor.name
            yield Demand(subject, why, supervisor=supervisor.name)


def request_for(policy: PolicyConfig, demand: Demand) -> ByPolicy:
    """What the operator's own command would ask."""
    request: Bypass | EndTurn | Note | Restart | Relaunch
    if demand.session is None:
        request = Restart(demand.supervisor, reason=demand.why)
    elif policy.action == "bypass" and demand.gate:
        targets = [(demand.session.id, demand.gate.key)]
        request = Bypass(targets, float(policy.duration or DEFAULT_SECONDS), not policy.duration, demand.why)
    elif policy.action == "resume":
        request = Relaunch(demand.session.id, policy.text.strip() or _CARRY_ON)
    elif policy.action == "note":
        request = Note(demand.session.id, policy.text)
    else:
        request = EndTurn(demand.session.id, demand.why)
    return ByPolicy(policy.title, request, policy.dry_run)
