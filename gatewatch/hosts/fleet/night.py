"""The morning report of all hosts, and a session's timeline from its own."""

import time

from gatewatch.hosts import queries
from gatewatch.hosts.fleet.copies import once
from gatewatch.hosts.fleet.gathering import Gathering
from gatewatch.hosts.fleet.members import Name
from gatewatch.report.build import costliest_first, worst_first
from gatewatch.report.model import Report, TimelineEntry
from gatewatch.report.timeline import intervention_entry


def night_report(gathering: Gathering, query: queries.NightReport) -> Report:
    """Hosts that are not wanted are asked too, since a row that one of them shares may be its own."""
    shares = gathering.shares()

    def own(name: Name) -> Report:
        report = gathering.ask(name, queries.NightReport(query.since, shares[name]))
        if any(min(each.seconds_lost, each.tokens_lost) < 0 for each in report.sessions):
            raise ValueError("a session's loss is negative")
        return report

    parts = gathering.each(own, gathering.everyone).values()
    sessions = once(gathering, (row for part in parts for row in part.sessions), lambda it: it.id, lambda it: it.id)
    listed = {(session.id, session.host) for session in sessions}
    unchecked = (turn for part in parts for turn in part.unchecked if (turn.session, turn.host) in listed)
    interventions = once(
        gathering,
        (row for part in parts for row in part.interventions),
        lambda row: row.mark or id(row),
        lambda row: next(iter(row.sessions), ""),
    )
    outages = once(gathering, (row for it in parts for row in it.outages), lambda it: it.mark or id(it), lambda _: "")
    return Report(
        since=query.since,
        until=gathering.snapshot.time or time.time(),
        sessions=worst_first(sessions),
        unchecked=sorted(unchecked, key=lambda turn: turn.time),
        gates=costliest_first(gate for part in parts for gate in part.gates if gathering.wants(gate.host)),
        interventions=sorted(interventions, key=lambda row: row.time),
        outages=sorted(outages, key=lambda row: row.since),
        missing_hosts=gathering.gaps,
        several_hosts=len(gathering.members.names) > 1,
    )


def session_night(gathering: Gathering, query: queries.SessionNight) -> list[TimelineEntry]:
    """Its host gets back only what it said of that session. What other hosts recorded of it is added here."""
    report, session = query.report, gathering.snapshot.session(query.session)
    if session is None:  # A host's report may have one that its snapshot does not.
        return []
    host, done = session.host, [each for each in report.interventions if session.id in each.sessions]
    turns = [turn for turn in report.unchecked if (turn.session, turn.host) == (session.id, host)]
    outline = Report(report.since, report.until, [], turns, [], [each for each in done if each.host == host], [])
    found = gathering.each(lambda name: gathering.ask(name, queries.SessionNight(session.id, outline)), [host])
    elsewhere = (intervention_entry(each) for each in done if each.host != host)
    return sorted((*found.get(host, ()), *elsewhere), key=lambda entry: entry.time)
