"""Tells the operator what came of each pending grant: applied, or no effect and why."""

from functools import partial

from gatewatch.hosts.host import Host
from gatewatch.hosts.queries import GrantResults
from gatewatch.tui.app_base import AppBase
from gatewatch.tui.grants import name_of

Verdict = tuple[str, str]
"""A result, and a line about it."""

# A snapshot that was under way while a grant was made does not list it yet.
_LAG_SECONDS = 1.0


class Verdicts:
    def __init__(self, dashboard: AppBase) -> None:
        self._dashboard = dashboard
        self._failed: dict[str, float] = {}
        """Grants that were told to have had no effect, and may yet have one. As `awaited`."""

    def review(self) -> None:
        dashboard, snapshot = self._dashboard, self._dashboard.snapshot
        verdicts: list[Verdict] = []
        for grant in snapshot.grants:
            if grant.result == "pending":
                dashboard.awaited[grant.id] = snapshot.time
                continue
            awaited = dashboard.awaited.pop(grant.id, None) is not None
            failed = self._failed.pop(grant.id, None) is not None
            if awaited or (failed and grant.result == "applied"):
                cause = f": {grant.cause}. It is still in force" if grant.cause else ""
                verdicts.append((grant.result, f"{name_of(grant)} in {snapshot.whom(grant)}{cause}"))
            if (awaited or failed) and grant.result == "no effect":
                self._failed[grant.id] = snapshot.time
        self._tell(verdicts)
        unheard, heard = (_take_closed(seen, snapshot.time) for seen in (dashboard.awaited, self._failed))
        if unheard or heard:
            dashboard.in_background(partial(_from_audit, dashboard.host, unheard, heard), self._tell)

    def _tell(self, verdicts: list[Verdict]) -> None:
        for result in ("applied", "no effect"):  # The worse one goes last, so that it is the one that stays.
            if lines := [line for each, line in verdicts if each == result]:
                self._dashboard.toast(
                    "\n".join(lines), result.capitalize(), "information" if result == "applied" else "error"
                )


def _take_closed(seen: dict[str, float], now: float) -> list[str]:
    closed = [grant for grant, time in seen.items() if now > time + _LAG_SECONDS]
    for grant in closed:
        del seen[grant]
    return closed


def _from_audit(host: Host, unheard: list[str], failed: list[str]) -> list[Verdict]:
    """A grant for one call closes as soon as it works, and then only the audit trail knows."""
    return [
        (entry.result, f"{entry.action} {entry.target}".strip() + (f": {entry.detail}" if entry.detail else ""))
        for entry in host.ask(GrantResults([*unheard, *failed]))
        if entry.grant in unheard or entry.result == "applied"
    ]
