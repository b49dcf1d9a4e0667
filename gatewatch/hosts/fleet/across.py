"""Gates and incidents across hosts."""

from collections.abc import Collection

from msgspec.structs import replace

from gatewatch.detect.incidents import busiest_first, incident_rank, summary_of_many
from gatewatch.hosts.fleet.joining import Joiner
from gatewatch.hosts.fleet.share import Part, Share
from gatewatch.model.hosts import HostState
from gatewatch.model.snapshot import GateSummary, Incident
from gatewatch.text import plural
from gatewatch.times import local_time


class Across:
    def __init__(self) -> None:
        self._gates, self._incidents = Joiner(_one_gate), Joiner(_one_incident)
        self._down: list[HostState] = []
        self.gates: list[GateSummary] = []
        self.incidents: list[Incident] = []

    def update(self, shares: Collection[Share], hosts: list[HostState]) -> None:
        if self._gates.update([share.gates for share in shares]):
            self.gates = sorted((row for _, row in self._gates.joined.values()), key=busiest_first)
        down = [state for state in hosts if state.down]
        if self._incidents.update([share.incidents for share in shares]) or down != self._down:
            found = [(_host_down(state), True) for state in down]
            found += ((row, any(part.live for part in parts)) for parts, row in self._incidents.joined.values())
            self._down, self.incidents = down, [row for row, _ in sorted(found, key=lambda it: incident_rank(*it))]


def _host_down(state: HostState) -> Incident:
    """The error holds the cure, and no command of gatewatch's would reach the host."""
    summary = f"Host {state.name} is down since {local_time(state.since, '%H:%M')}: {state.error}"
    return Incident(f"host:{state.name}", "host-down", "attention", summary, state.since, [], host=state.name)


def _label(parts: list[Part[GateSummary]] | list[Part[Incident]]) -> str:
    """Without the rule, where the hosts met different ones."""
    return parts[0].label if all(part.label == parts[0].label for part in parts) else parts[0].hook_label


def _one_gate(key: str, parts: list[Part[GateSummary]]) -> GateSummary:
    rows = [part.row for part in parts]
    if len(rows) == 1:
        return replace(rows[0], key=key)
    blocking = [part for part in parts if part.row.blocks] or parts
    latest = max(rows, key=lambda row: (row.last_block, bool(row.message)))
    passes = [row.passes for row in rows if row.passes is not None]
    calls = sum(part.timed_calls for part in parts)
    return replace(
        rows[0],
        key=key,
        label=_label(blocking),
        members=[member for row in rows for member in row.members],
        holding=sum(row.holding for row in rows),
        expected=all(part.row.expected for part in blocking),
        blocks=sum(row.blocks for row in rows),
        max_streak=max(row.max_streak for row in rows),
        crashes=sum(row.crashes for row in rows),
        passes=sum(passes) if passes else None,
        mean_seconds=sum((it.row.mean_seconds or 0) * it.timed_calls for it in parts) / calls if calls else None,
        max_seconds=max((row.max_seconds for row in rows if row.max_seconds is not None), default=None),
        last_block=latest.last_block,
        message=latest.message,
    )


def _one_incident(key: str, parts: list[Part[Incident]]) -> Incident:
    if len(parts) == 1:
        host, row = parts[0].host, parts[0].row
        doubt = " This is as last seen; the host does not answer." * parts[0].stale
        return replace(row, key=key, summary=f"{host}: {row.summary}{doubt}" if host else row.summary)
    parts = sorted(parts, key=lambda part: (incident_rank(part.row, part.live)[:2], part.stale))
    worst, rows = parts[0], [part.row for part in parts]
    sessions, since = [session for row in rows for session in row.sessions], min(row.since for row in rows)
    whom = f"{plural(len(sessions), 'session')} on {len(parts)} hosts"
    summary = summary_of_many(worst.row.kind, _label(parts), whom, since, worst.live)
    if stale := [part.host for part in parts if part.stale]:
        silent = f"{stale[0]}, which does" if len(stale) == 1 else f"{len(stale)} hosts, which do"
        summary += f" This is as last seen on {silent} not answer."
    return replace(
        worst.row,
        key=key,
        summary=summary,
        since=since,
        sessions=sessions,
        gates=[gate for row in rows for gate in row.gates],
        # What helps a finished session, such as a resume, is no advice for the live ones.
        command=next((part.row.command for part in parts if part.row.command and part.live == worst.live), ""),
    )
