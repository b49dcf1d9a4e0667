"""Tells the operator what came of each pending grant: applied, no effect and why, or that it is not known."""

from functools import partial

from gatewatch.hosts.queries import GrantResults
from gatewatch.model.audit import AuditEntry
from gatewatch.tui.app_base import AppBase
from gatewatch.tui.grants import name_of, whom
from gatewatch.tui.hosts.scope import is_lost
from gatewatch.tui.hosts.wording import on
from gatewatch.tui.messages import Level

Verdict = tuple[str, str]
"""A result, and a line about it."""

# A snapshot that was under way while a grant was made does not list it yet.
_LAG_SECONDS = 1.0
_LEVELS: dict[str, Level] = {"applied": "information", "unknown": "warning", "no effect": "error"}
"""The worst goes last, so that it is the one that stays."""


class Verdicts:
    def __init__(self, dashboard: AppBase) -> None:
        self._dashboard = dashboard
        self._failed: dict[str, float] = {}
        """Grants that were told to have had no effect, and may yet have one. As `awaited`."""
        self._lost: set[str] = set()
        """Awaited grants of which the operator has been told that nothing is known."""
        self._unanswered: list[str] = []
        """Grants that have left the snapshot, and of which no host has told. They wait for a host to come back."""
        self._reachable: set[str] = set()

    def review(self) -> None:
        dashboard, snapshot = self._dashboard, self._dashboard.snapshot
        verdicts: list[Verdict] = []
        for grant in snapshot.grants:
            if grant.id in self._unanswered:
                self._unanswered.remove(grant.id)
                dashboard.awaited[grant.id] = snapshot.time
            if grant.result == "pending":
                dashboard.awaited[grant.id] = snapshot.time
                if is_lost(snapshot, grant.host) and grant.id not in self._lost:
                    self._lost.add(grant.id)
                    words = f"{name_of(grant)} in {whom(grant, snapshot)}; its host was lost before it told the effect"
                    verdicts.append(("unknown", words))
                continue
            awaited = dashboard.awaited.pop(grant.id, None) is not None
            failed = self._failed.pop(grant.id, None) is not None
            if awaited or (failed and grant.result == "applied"):
                cause = f": {grant.cause}. It is still in force" if grant.cause else ""
                verdicts.append((grant.result, f"{name_of(grant)} in {whom(grant, snapshot)}{cause}"))
            if (awaited or failed) and grant.result == "no effect":
                self._failed[grant.id] = snapshot.time
        self._tell(verdicts)
        unheard, heard = (_take_closed(seen, snapshot.time) for seen in (dashboard.awaited, self._failed))
        before, self._reachable = self._reachable, {state.name for state in snapshot.hosts if state.reachable}
        if self._reachable - before:
            unheard, self._unanswered = [*unheard, *self._unanswered], []
        if unheard or heard:
            # A grant for one call closes as soon as it works, and then only the audit trail knows.
            ask, answered = partial(dashboard.host.ask, GrantResults([*unheard, *heard])), partial(self._read, unheard)
            dashboard.in_background(ask, answered, (lambda _: answered([])) if snapshot.hosts else None)

    def _read(self, unheard: list[str], entries: list[AuditEntry]) -> None:
        snapshot = self._dashboard.snapshot
        verdicts: list[Verdict] = [
            (entry.result, f"{entry.action} {entry.target}".strip() + on(snapshot, entry.host) + _detail(entry))
            for entry in entries
            if entry.grant in unheard or entry.result == "applied"
        ]
        told = {entry.grant for entry in entries}
        for grant in (each for each in unheard if each not in told and snapshot.hosts):
            self._unanswered.append(grant)
            if grant not in self._lost:
                self._lost.add(grant)
                verdicts.append(("unknown", f"grant {grant}: its host has not told the effect"))
        self._tell(verdicts)

    def _tell(self, verdicts: list[Verdict]) -> None:
        for result, level in _LEVELS.items():
            if lines := [line for each, line in verdicts if each == result]:
                self._dashboard.toast("\n".join(lines), result.capitalize(), level)


def _take_closed(seen: dict[str, float], now: float) -> list[str]:
    closed = [grant for grant, time in seen.items() if now > time + _LAG_SECONDS]
    for grant in closed:
        del seen[grant]
    return closed


def _detail(entry: AuditEntry) -> str:
    return f": {entry.detail}" if entry.detail else ""
