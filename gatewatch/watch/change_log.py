"""Logs each finding, death, outage and notice as it comes and as it goes."""

from collections.abc import Iterator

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
        entries = dict(self._entries(snapshot))
        for key, (event, text, details) in entries.items():
            if key not in self._shown:
                self._log(event, text, **details)
        for key, (event, _, details) in self._shown.items():
            if key not in entries and event == "finding" and snapshot.session(str(details["session"])):
                # Not "cleared": a bypass or a new prompt also takes a finding away.
                text = f"{details['title']}: {details['kind']} is no longer found"
                self._log("gone", text, session=details["session"], kind=details["kind"])
        self._shown = entries

    def _entries(self, snapshot: Snapshot) -> Iterator[tuple[str, _Entry]]:
        for session in self._seen.sessions(snapshot):
            about: dict[str, Detail] = {"session": session.id, "title": session.title, "project": session.project}
            for finding in session.findings:
                gates = session.gates_of(finding)
                details = about | {
                    "kind": finding.kind,
                    "severity": finding.severity,
                    "subagent": finding.subagent,
                    "gate": gates[0].label if gates else None,
                    "command": finding.command,
                }
                text = f"{session.title}: {finding.kind} ({finding.severity}): {finding.summary}"
                yield occurrence(session, finding), ("finding", text, details)
            if session.state == "died":
                yield f"died/{session.id}", ("died", f"{session.title}: its process vanished mid-turn", about)
        for supervisor in snapshot.supervisors:
            if supervisor.health != "unknown":
                text = f"{supervisor.name} is {supervisor.health}"
                yield text, ("health", text, {"supervisor": supervisor.name, "health": supervisor.health})
        for notice in snapshot.notices:
            yield normalise(notice.text), ("notice", notice.text, {"level": notice.level})
