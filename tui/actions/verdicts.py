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

    def review(self) -> None:
        dashboard, snapshot = self._dashboard, self._dashboard.snapshot
        verdicts: list[Verdict] = []
        for grant in snapshot.grants:
            if grant.result == "pending":
                dashboard.awaited[grant.id] = snapshot.time
            elif dashboard.awaited.pop(grant.id, None) is not None:
                cause = f": {grant.cause}" if grant.cause else ""
                verdicts.append((grant.result, f"{name_of(grant)} in {snapshot.whom(grant)}{cause}"))
        self._tell(verdicts)
        closed = [grant for grant, seen in dashboard.awaited.items() if snapshot.time > seen + _LAG_SECONDS]
        for grant_id in closed:
            del dashboard.awaited[grant_id]
        if closed:
            dashboard.in_background(partial(_from_audit, dashboard.host, closed), self._tell)

    def _tell(self, verdicts: list[Verdict]) -> None:
        for result in ("applied", "no effect"):  # The worse one goes last, so that it is the one that stays.
            if lines := [line for each, line in verdicts if each == result]:
                self._dashboard.toast(
                    "\n".join(lines), result.capitalize(), "information" if result == "applied" else "error"
                )


def _from_audit(host: Host, grant_ids: list[str]) -> list[Verdict]:
    """A grant for one call closes as soon as it works, and then only the audit trail knows."""
    return [
        (entry.result, f"{entry.action} {entry.target}".strip() + (f": {entry.detail}" if entry.detail else ""))
        for entry in host.ask(GrantResults(grant_ids))
    ]
