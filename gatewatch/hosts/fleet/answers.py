"""Answers a query from the hosts that it concerns."""

from typing import Any

from gatewatch.control.lookup import host_of_supervisor, session_by_id
from gatewatch.errors import GatewatchError
from gatewatch.hosts import queries
from gatewatch.hosts.fleet.calls import Calls
from gatewatch.hosts.fleet.gathering import Gathering
from gatewatch.hosts.fleet.holdings import Holdings
from gatewatch.hosts.fleet.members import Members, Name
from gatewatch.hosts.fleet.places import Places
from gatewatch.hosts.fleet.trail import audit_trail, grant_results
from gatewatch.model.gathered import Gathered
from gatewatch.model.hosts import host_label
from gatewatch.model.snapshot import Snapshot


class Answers:
    def __init__(self, members: Members) -> None:
        self._members, self._calls, self._holdings, self._places = members, Calls(), Holdings(members), Places()

    def answer(self, query: queries.Query[Any], snapshot: Snapshot) -> object:
        members, usual = self._members, self._members.choice.usual
        if isinstance(query, queries.HistoryQuery):
            return _whole(self._gather(queries.Gather(query), snapshot))
        match query:
            case queries.Gather():
                return self._gather(query, snapshot)
            case queries.AtHost(host, inner):
                return self._from(host, inner)
            case queries.Moments(session) | queries.StopTest(session):
                return self._from(session_by_id(snapshot, session).host, query)
            case queries.SupervisorLogs(name):
                return self._from(host_of_supervisor(snapshot, name, usual), query)
            case queries.GrantResults(grants):
                return grant_results(members, snapshot, grants)
            case queries.PolicyWarnings():
                return members.local.ask(query)
        return self._from(usual, query)

    def _from(self, name: Name, query: queries.Query[Any]) -> Any:
        return self._members.named(name).ask(query)

    def _gather(self, asked: queries.Gather, snapshot: Snapshot) -> Gathered[Any]:
        from gatewatch.hosts.fleet import costs, histograms, listings, night  # `status` should not pay for these.

        joiners: dict[type, Any] = {
            queries.NightReport: night.night_report,
            queries.SessionNight: night.session_night,
            queries.AuditTrail: audit_trail,
            queries.StoreNotices: listings.store_notices,
            queries.FacetValues: listings.facet_values,
            queries.LatestSessions: listings.latest_sessions,
            queries.Refusals: listings.refusals,
            queries.RefusalPlaces: self._places.find,
            queries.RefusalsAt: self._places.fetch,
            queries.RefusalsOverTime: histograms.over_time,
            queries.Episodes: listings.episodes,
            queries.EpisodeTries: listings.episode_tries,
            queries.Costs: costs.costs,
            queries.CostGrade: costs.grade,
        }
        gathering = Gathering(asked, snapshot, self._members, self._calls, self._holdings)
        answer = joiners[type(asked.query)](gathering, asked.query)
        return Gathered(answer, gathering.gaps, gathering.awaited)


def _whole(gathered: Gathered[Any]) -> object:
    """For a caller that could not say what is missing."""
    if gathered.gaps:
        raise GatewatchError("\n".join(f"{host_label(gap.host)}: {gap.why}" for gap in gathered.gaps))
    return gathered.answer
