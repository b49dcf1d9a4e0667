"""Refusals, episodes and the values to filter by, from all hosts in one order."""

from itertools import chain

from gatewatch.hosts import queries
from gatewatch.hosts.fleet.gathering import Gathering
from gatewatch.hosts.fleet.members import Name
from gatewatch.hosts.fleet.paging import first_rows, reach
from gatewatch.model.history import EpisodeReport, Filter
from gatewatch.model.refusal import Refusal


def refusals(gathering: Gathering, query: queries.Refusals) -> list[Refusal]:
    count = query.offset + query.limit

    def newest(name: Name, wanted: Filter) -> list[Refusal]:
        return first_rows(gathering, name, queries.Refusals(wanted, count), count, lambda row: row.id)

    rows = chain(*gathering.each_matching(query.wanted, newest).values())
    return sorted(rows, key=lambda row: -row.time)[query.offset : count]


def episodes(gathering: Gathering, query: queries.Episodes) -> list[EpisodeReport]:
    """As on one host, a limit keeps those that were refused last, and they are listed by their start."""
    count = reach(query.limit, query.offset)

    def newest(name: Name, wanted: Filter) -> list[EpisodeReport]:
        return first_rows(gathering, name, queries.Episodes(wanted, count), count, lambda row: row.episode.id)

    rows = chain(*gathering.each_matching(query.wanted, newest).values())
    kept = sorted(rows, key=lambda row: -row.time)[query.offset : count]
    return sorted(kept, key=lambda row: (-row.episode.started, row.episode.id))


def episode_tries(gathering: Gathering, query: queries.EpisodeTries) -> tuple[EpisodeReport | None, list[Refusal]]:
    report, tries = gathering.each(lambda name: gathering.ask(name, query), [query.host]).get(query.host, (None, []))
    return report, tries[: query.limit]


def facet_values(gathering: Gathering, query: queries.FacetValues) -> list[str]:
    return sorted(set(chain(*gathering.each(lambda name: gathering.ask(name, query)).values())))


def latest_sessions(gathering: Gathering, query: queries.LatestSessions) -> list[tuple[str, str, float]]:
    shares = gathering.shares()

    def own(name: Name) -> list[tuple[str, str, float]]:
        listed = set(shares[name].sessions)
        return [row for row in gathering.ask(name, query) if (row[0] in listed) == shares[name].only]

    return sorted(chain(*gathering.each(own).values()), key=lambda row: -row[2])[: query.limit]


def store_notices(gathering: Gathering, query: queries.StoreNotices) -> list[str]:
    found = gathering.each(lambda name: gathering.ask(name, query)[:20])
    return [f"{name}: {notice}" if name else notice for name, notices in found.items() for notice in notices]
