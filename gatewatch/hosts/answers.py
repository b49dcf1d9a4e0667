"""Answers the queries that need only the database and the latest snapshot."""

from gatewatch.control.lookup import find_supervisor, session_by_id
from gatewatch.control.plan import Context
from gatewatch.errors import GatewatchError
from gatewatch.history import filters, outcomes, ranking, search
from gatewatch.history.on_purpose import OnPurpose
from gatewatch.hosts import queries
from gatewatch.model.gathered import Gathered
from gatewatch.model.history import Place
from gatewatch.model.hosts import LOCAL
from gatewatch.report.build import build_report
from gatewatch.report.timeline import session_timeline
from gatewatch.store import audit, database, search_index


def answer(context: Context, query: object) -> object:
    db, snapshot = context.db, context.snapshot
    match query:
        case queries.AtHost(None, inner):
            return answer(context, inner)
        case queries.Gather(inner, only):
            if only not in ("", LOCAL):
                raise GatewatchError(f"no host is called {only!r}")
            return Gathered(answer(context, inner))
        case queries.Checks(project):
            from gatewatch.doctor import diagnose

            return diagnose(context, project)
        case queries.Recipes(project):
            from gatewatch.hosts.recipe_list import list_recipes

            return list_recipes(context, project)
        case queries.Wrappings(agents, project):
            from gatewatch.control.shim.wrap_plan import wrappings

            return wrappings(context, agents, project)
        case queries.StopTest(session):
            from gatewatch.control.trial.plan import stop_test

            stop_test(session)
            return None
        case queries.PolicyWarnings():
            from gatewatch.control.policy_limits import preflight

            return preflight(context)
        case queries.SupervisorLogs(name, lines):
            from gatewatch.supervisors.logs import read_logs

            return read_logs(context.paths, db, find_supervisor(context.config, name), lines)
        case queries.NightReport(since, share):
            return build_report(snapshot, db, since, context.config, share)
        case queries.SessionNight(session, report):
            return session_timeline(session_by_id(snapshot, session), report, db)
        case queries.AuditTrail(since, session, text, limit, offset):
            return audit.entries(db, since=since, session=session, text=text, limit=limit, offset=offset)
        case queries.GrantResults(grants):
            return [row for grant in grants if (row := audit.made(db, grant))]
        case queries.LatestGrants(limit):
            return audit.latest_grants(db, limit)
        case queries.StoreNotices(check_index):
            if check_index:
                search_index.check(db)
            return database.notices(db)
        case queries.FacetValues(facet):
            return filters.facet_values(db, facet)
        case queries.LatestSessions(limit):
            return search.latest_sessions(db, limit)
        case queries.Refusals(wanted, limit, offset):
            return search.refusals(db, wanted, limit, offset)
        case queries.RefusalPlaces(wanted, limit):
            return search.places(db, wanted, limit)
        case queries.TimedPlaces(wanted, limit, offset):
            newest = reversed(search.places(db, wanted, limit, offset))
            return [Place(search_index.time_of(seq), str(seq)) for seq in newest]
        case queries.RefusalsAt(places):
            return search.at(db, places)
        case queries.HistoryExtent():
            return search.extent(db)
        case queries.RefusalsOverTime(wanted, bars, now, over):
            return search.histogram(db, wanted, bars, now, over)
        case queries.Episodes(wanted, limit, offset):
            return outcomes.episodes(db, wanted, outcomes.standing_of(snapshot), limit, offset)
        case queries.EpisodeTries(episode, limit):
            return outcomes.episode(db, episode, outcomes.standing_of(snapshot)), search.tries(db, episode, limit)
        case queries.Costs(wanted, by_gate, limit, offset):
            rank = ranking.by_gate if by_gate else ranking.by_message
            reach = None if limit is None else offset + limit
            return rank(db, wanted, OnPurpose(snapshot, context.config, db), reach)[offset:]
        case queries.CostGrade(cost, wanted):
            return ranking.grade_cost(db, cost, wanted)
    raise TypeError(f"{type(query).__name__} has no answer")
