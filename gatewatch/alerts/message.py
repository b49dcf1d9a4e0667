"""The words of an alert. Every alert is made here, so that every one is masked."""

from collections.abc import Iterable

from gatewatch.alerts.triggers import Trigger
from gatewatch.masking import safe
from gatewatch.model.alerts import Alert, Level
from gatewatch.model.gate import Gate
from gatewatch.model.hosts import HostState
from gatewatch.model.session import Session
from gatewatch.text import plural
from gatewatch.times import local_time, short_duration

_SESSIONS_NAMED = 8
_HOSTS_NAMED = 8
ENDINGS = {
    "cap": "the client overrode its gates, so the work was never checked",
    "operator": "the turn was ended through gatewatch, so the work was never checked",
    "interrupted": "the turn was interrupted",
    "halted": "a hook or a limit ended the turn",
    "api-error": "the turn ended on an API error",
    "refused": "a hook refused the prompt",
}


def make_alert(
    title: str,
    lines: list[str],
    level: Level,
    now: float,
    sessions: tuple[str, ...] = (),
    hosts: Iterable[str | None] = (),
) -> Alert:
    body, far = "\n".join(safe(line, 600) for line in lines).strip(), tuple(dict.fromkeys(filter(None, hosts)))
    return Alert(safe(title, 200), body, level, now, sessions, far)


def on_host(host: str | None) -> str:
    """Nothing for this machine."""
    return f" on {host}" if host else ""


def trouble(group: list[Trigger], now: float, reminder: bool) -> Alert:
    """One alert for the triggers of one incident."""
    by_session: dict[str, list[Trigger]] = {}
    for trigger in group:
        if trigger.session:
            by_session.setdefault(trigger.session.id, []).append(trigger)
    first = group[0]
    lines: list[str] = []
    if first.alarm:
        title, lines = f"Alarm: {safe(first.alarm).partition('. ')[0]}", [first.alarm]
    elif first.incident and (first.incident.supervisor or len(by_session) > 1):
        lines += [first.incident.summary, *_fix(first.incident.command), ""] if first.incident.supervisor else []
        title = first.incident.summary
    else:
        title = f"{first.kind} in {first.session.title}{on_host(first.host)}" if first.session else first.kind
    for own in list(by_session.values())[:_SESSIONS_NAMED]:
        lines += [*_session_lines(own, now), ""]
    if len(by_session) > _SESSIONS_NAMED:
        lines.append(f"And {len(by_session) - _SESSIONS_NAMED} more; see `gatewatch status`.")
    stuck = any(not trigger.session or (trigger.finding and trigger.finding.severity == "stuck") for trigger in group)
    prefix = "Reminder: " if reminder else ""
    hosts = (trigger.host for trigger in group)
    return make_alert(prefix + title, lines, "stuck" if stuck else "attention", now, tuple(by_session), hosts)


def cleared(passed: list[tuple[Session, list[Gate]]], others: int, now: float, unknown: int = 0) -> Alert:
    labels = ", ".join(dict.fromkeys(gate.label for _, gates in passed for gate in gates))
    sessions = {session.id: session for session, _ in passed}
    where = passed[0][0].title if len(sessions) == 1 else plural(len(sessions), "session")
    hosts = list(dict.fromkeys(session.host for session in sessions.values()))
    where += on_host(hosts[0]) if len(hosts) == 1 else f" on {len(hosts)} hosts"
    lines = [_session_line(session) for session in list(sessions.values())[:_SESSIONS_NAMED]]
    if others:
        lines.append(f"It has not passed in {plural(others, 'other session')}.")
    if unknown:
        lines.append(f"Nothing is known of {plural(unknown, 'other session')}, whose host does not answer.")
    return make_alert(f"Cleared: {labels} passed in {where}", lines, "cleared", now, tuple(sessions), hosts)


def hosts_down(states: list[HostState], now: float, again: bool = False, reminder: bool = False) -> Alert:
    names = [state.name for state in states]
    lines = [f"{each.name}, since {local_time(each.since, '%H:%M')}: {each.error}" for each in states[:_HOSTS_NAMED]]
    if rest := names[_HOSTS_NAMED:]:
        lines.append(f"And {len(rest)} more: {', '.join(rest)}")
    lines.append("No alert can come from the sessions there meanwhile.")
    if again:
        lines.append("The link keeps failing, so its return will be told only once it has held for a while.")
    title = f"{'Reminder: ' * reminder}{_hosts_are(names)} down{' again' * again}"
    return make_alert(title, lines, "stuck", now, hosts=names)


def hosts_back(names: list[str], still_down: int, now: float) -> Alert:
    lines = [f"Answering again: {', '.join(names)}"]
    if still_down:
        lines.append(f"Still down: {plural(still_down, 'host')}")
    return make_alert(f"{_hosts_are(names)} back", lines, "cleared", now, hosts=names)


def _hosts_are(names: list[str]) -> str:
    return f"Host {names[0]} is" if len(names) == 1 else f"{len(names)} hosts are"


def _session_line(session: Session) -> str:
    return f"Session: {session.title} ({session.id}){on_host(session.host)}"


def _session_lines(own: list[Trigger], now: float) -> list[str]:
    session, finding = own[0].session, own[0].finding
    assert session
    lines = [_session_line(session)]
    if session.task.rstrip(".") not in session.title:
        lines.append(f"Task: {session.task}")
    if session.branch:
        lines.append(f"Branch: {session.branch}")
    if finding is None:
        lines.append("Its process vanished in the middle of a turn.")
    lines += [trigger.finding.summary for trigger in own if trigger.finding]
    if finding is None:
        death = own[0].incident  # Its command names the host.
        return [*lines, *_fix(death.command if death and session.host else session.command("resume"))]
    for gate in own[0].gates[:3]:
        lines.append(f"Gate: {gate.event} {gate.label}" + (f", streak {gate.streak}" if gate.streak else ""))
        reason = gate.crash_message if finding.kind == "broken-hook" else ""
        lines.append(f"Reason: {safe(reason or gate.message) or 'it gives none'}")
    if not own[0].gates:
        evidence = finding.evidence[:1] if finding.kind == "dead-end" else finding.evidence[-2:]
        lines.append(f"Reason: {'; '.join(evidence) or finding.explanation}")
    if finding.diagnosis:
        lines.append(f"Diagnosis: {finding.diagnosis}")
    if own[0].over:
        ending = "the agent has given up" if session.gave_up else "the turn has ended"
        lines.append(f"State: {ENDINGS.get(session.turn.ending or '', ending)}")
    else:
        lines.append(f"State: {session.state}; this has lasted {short_duration(now - finding.since)}")
    return [*lines, f"Next: {finding.action}", *_fix(finding.command)]


def _fix(command: str) -> list[str]:
    return [f"Fix: {command}"] if command else []
