"""Logs each finding, death, outage, link and notice as it comes and as it goes."""

from collections.abc import Iterator

from gatewatch.alerts.message import on_host
from gatewatch.alerts.triggers import SessionsSeen, occurrence
from gatewatch.model.snapshot import Snapshot
from gatewatch.system.event_log import Detail, Log
from gatewatch.text import normalise

_Entry = tuple[str, str, dict[str, Detail]]


class ChangeLog:
    def __init__(self, log: Log) -> None:
        self._log = log
        self._seen = SessionsSeen()
        self._shown: dict[str, _Entry] = {}

    def observe(self, snapshot: Snapshot) -> None:
        silent = {state.name for state in snapshot.hosts if not state.reachable}
        # What was known of a host that does not answer stands until it does.
        entries = {
            key: entry for key, entry in self._shown.items() if entry[0] != "host" and entry[2]["host"] in silent
        }
        entries |= _links(snapshot)
        entries |= {key: entry for key, entry in self._entries(snapshot) if entry[2]["host"] not in silent}
        for key, (event, text, details) in entries.items():
            if key not in self._shown:
                self._log(event, text, **details)
        for key, (event, _, details) in self._shown.items():
            if key not in entries and event == "finding" and (session := snapshot.session(str(details["session"]))):
                # Not "cleared": a bypass or a new prompt also takes a finding away.
                text = f"{details['title']}{on_host(session.host)}: {details['kind']} is no longer found"
                self._log("gone", text, session=session.id, kind=details["kind"], host=session.host)
        self._shown = entries

    def _entries(self, snapshot: Snapshot) -> Iterator[tuple[str, _Entry]]:
        for session in self._seen.sessions(snapshot):
            if not session.findings and session.state != "died":
                continue
            title, host = session.title, session.host
            about: dict[str, Detail] = {"session": session.id, "title": title, "project": session.project, "host": host}
            for finding in session.findings:
                gates = session.gates_of(finding)
                details = about | {
                    "kind": finding.kind,
                    "severity": finding.severity,
                    "subagent": finding.subagent,
                    "gate": gates[0].label if gates else None,
                    "command": finding.command,
                }
                text = f"{title}{on_host(host)}: {finding.kind} ({finding.severity}): {finding.summary}"
                key, alias = (occurrence(session, finding, far) for far in (bool(host), not host))
                yield alias if alias in self._shown else key, ("finding", text, details)
            if session.state == "died":
                yield f"died/{session.id}", ("died", f"{title}{on_host(host)}: its process vanished mid-turn", about)
        for each in snapshot.supervisors:
            if each.health != "unknown":
                text = f"{each.name}{on_host(each.host)} is {each.health}"
                yield text, ("health", text, {"supervisor": each.name, "health": each.health, "host": each.host})
        for notice in snapshot.notices:
            key = normalise(notice.text) + on_host(notice.host)
            yield key, ("notice", notice.text, {"level": notice.level, "host": notice.host})


def _links(snapshot: Snapshot) -> Iterator[tuple[str, _Entry]]:
    for state in snapshot.hosts:
        if state.reachable or state.down:
            text = f"{state.name} answers" if state.reachable else f"{state.name} is down: {state.error}"
            details: dict[str, Detail] = {"host": state.name, "reachable": state.reachable}
            yield f"host/{state.name}/{state.reachable}", ("host", text, details)
