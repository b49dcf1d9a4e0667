"""`gatewatch status`."""

from collections import Counter

import click

from gatewatch.agents.registry import folder_flags
from gatewatch.cli.invocation import Invocation, pass_invocation
from gatewatch.cli.output import json_option, print_json_listing, print_table, say, with_hosts
from gatewatch.detect.status_word import status_word
from gatewatch.hosts.queries import StatusJson
from gatewatch.model.hosts import host_label
from gatewatch.model.session import Session
from gatewatch.model.snapshot import Snapshot
from gatewatch.text import encodable, one_line, plural, short_count
from gatewatch.times import iso, local_time, short_duration

_STUCK = 3
_MOST_EXPLAINED = 10
_MOST_EVIDENCE = 4


@click.command()
@click.option("--all", "everything", is_flag=True, help="Include sessions that are neither live nor recent.")
@click.option("--check", is_flag=True, help="Exit 3 if a session is stuck, or a host does not answer.")
@json_option
@pass_invocation
def status(invocation: Invocation, everything: bool, check: bool, as_json: bool) -> None:
    """List live and recent sessions, worst first."""
    if as_json:
        snapshot, sessions = invocation.host.ask(StatusJson(everything))
        print_json_listing("sessions", sessions, _context_json(snapshot))
    else:
        snapshot = invocation.look(everything)
        _print_sessions(snapshot if everything else snapshot.without_dismissed())
        _print_caveats(snapshot)
    if check and (any(each.stuck for each in snapshot.sessions) or any(host.down for host in snapshot.hosts)):
        raise click.exceptions.Exit(_STUCK)


def hosts_json(snapshot: Snapshot) -> list[dict[str, object]]:
    return [
        {
            "name": host.name,
            "reachable": host.reachable,
            "error": host.error or None,
            "version": host.version or None,
            "read_only": host.read_only,
            "clock_ahead": host.clock_ahead,
            "note": host.note or None,
        }
        for host in snapshot.hosts
    ]


def _context_json(snapshot: Snapshot) -> dict[str, object]:
    return {
        "hosts": hosts_json(snapshot),
        "incidents": [
            {
                "kind": incident.kind,
                "severity": incident.severity,
                "summary": incident.summary,
                "since": iso(incident.since),
                "sessions": incident.sessions,
                "supervisor": incident.supervisor or None,
                "host": incident.host,
                "command": incident.command or None,
            }
            for incident in snapshot.incidents
        ],
        "notices": [{"level": notice.level, "text": encodable(notice.text)} for notice in snapshot.notices],
        "skipped": {encodable(path): count for path, count in snapshot.skipped.items()},
        "unreadable": {encodable(path): cause for path, cause in snapshot.unreadable.items()},
    }


def _print_sessions(snapshot: Snapshot) -> None:
    if snapshot.sessions:
        headers = ("STATE", "ID", "SESSION", "BRANCH", "GATE", "STREAK", "CAP", "FAILS", "RETRY", "FOR")
        rows = [_row(session, snapshot.time) for session in snapshot.sessions]
        print_table(*with_hosts(headers, rows, [session.host for session in snapshot.sessions], snapshot, at=2))
    elif snapshot.searched:
        say(f"No {'live or recent ' if snapshot.older else ''}sessions in {', '.join(snapshot.searched)}.")
        if not snapshot.older:
            say(f"Start an agent, name another folder with {folder_flags()}, or try `gatewatch demo`.")
    for host in snapshot.hosts:
        if host.down:
            say(f"\nHOST DOWN  {host.name}, so its sessions are unknown: {host.error}")
    troubled = [s for s in snapshot.sessions if s.findings and s.findings[0].severity != "hint"]
    for session in troubled[:_MOST_EXPLAINED]:
        _explain(session, snapshot)
    for reason, count in Counter(s.out_of_sight for s in snapshot.sessions if s.out_of_sight and s.alive).items():
        say(f"\n{plural(count, 'session')} marked ?: {reason}")
    _print_inferences(snapshot.sessions)
    for session in (each for each in snapshot.sessions if each.id in snapshot.snoozed):
        say(f"\n{one_line(session.title)} is snoozed until {local_time(snapshot.snoozed[session.id], '%a %H:%M')}.")
    if snapshot.older:
        kind = "older or dismissed session" if snapshot.dismissed else "older session"
        say(f"\n{plural(snapshot.older, kind)} not shown; add --all.")


def _print_inferences(sessions: list[Session]) -> None:
    for words in dict.fromkeys(words for session in sessions for words in session.inferred.values()):
        ids = [session.short_id for session in sessions if words in session.inferred.values()]
        more = f" and {len(ids) - _MOST_EXPLAINED} more" if len(ids) > _MOST_EXPLAINED else ""
        say(f"\nInferred for {', '.join(ids[:_MOST_EXPLAINED])}{more}: {words}")


def _row(session: Session, now: float) -> tuple[object, ...]:
    finding = session.findings[0] if session.findings else None
    gate = session.gate(finding.gates[0]) if finding and finding.gates else None
    loop = next((each for each in session.gates if each.progress and each.expected and each.streak), None)
    subject = finding.subject if finding and finding.subject else f"{loop.label} ({loop.progress})" if loop else ""
    cap, since = session.cap, finding.since if finding else session.turn.started
    return (
        status_word(session) + "?" * bool(session.out_of_sight and session.alive),
        session.short_id,
        one_line(session.title.removesuffix(f" · {session.short_id}"), 50)
        + (f" [{one_line(session.container, 20)}]" if session.container else ""),
        one_line(session.branch, 24) or "-",
        one_line(subject, 40),
        gate.streak if gate and gate.streak else "-",
        f"{cap.count}/{cap.limit or 'none'}" if cap.count else "-",
        session.turn.failures,
        session.turn.retry_score,
        (short_duration(now - since) if since else "")
        if session.alive
        else f"{short_duration(now - session.last_activity)} ago",
    )


def _explain(session: Session, snapshot: Snapshot) -> None:
    finding = session.findings[0]
    cost = f" {short_count(finding.tokens)} tokens since it began." if finding.tokens else ""
    where = f", on {host_label(session.host)}" * snapshot.several_hosts
    say(f"\n{one_line(session.title)}{where}: {finding.summary}\n  {finding.explanation}{cost}")
    for line in finding.evidence[:_MOST_EVIDENCE]:
        say(f"  {line}")
    if finding.gates and (gate := session.gate(finding.gates[0])) and gate.definition:
        why = "it alone gave this refusal when tested" if gate.found_by_test else "no other is known to match"
        guess = f" (inferred: nothing names the hook, and {why})"
        guess = " (inferred: the client says only that this hook failed just then)" if gate.found_by_failure else guess
        say(f"  From {one_line(gate.definition.source)}{guess if gate.attribution == 'inferred' else ''}")
    say(f"  Next: {finding.action}" + (f"\n  $ {finding.command}" if finding.command else ""))


def _print_caveats(snapshot: Snapshot) -> None:
    for notice in snapshot.notices:
        say(f"{notice.level}: {notice.text}", err=True)
    for path, cause in snapshot.unreadable.items():
        say(f"warning: cannot read {path}: {cause}", err=True)
    if snapshot.skipped:
        lines, files = sum(snapshot.skipped.values()), len(snapshot.skipped)
        where = next(iter(snapshot.skipped)) if files == 1 else f"{plural(files, 'file')}; --json lists them"
        say(f"warning: skipped {plural(lines, 'damaged line')} in {where}", err=True)
