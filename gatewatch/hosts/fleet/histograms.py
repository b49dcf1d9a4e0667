"""The refusals of all hosts, counted into the same bars."""

from gatewatch.history.search import charted
from gatewatch.hosts import queries
from gatewatch.hosts.fleet.gathering import Gathering
from gatewatch.hosts.fleet.members import Name
from gatewatch.model.history import MOST_BARS, Filter, Histogram, Period


def over_time(gathering: Gathering, query: queries.RefusalsOverTime) -> Histogram:
    bars, period = max(1, min(query.bars, MOST_BARS)), query.over or _period(gathering, query)
    if period is None:
        return Histogram()

    def counted(name: Name, wanted: Filter) -> Histogram:
        part = gathering.ask(name, queries.RefusalsOverTime(wanted, bars, query.now, period))
        if part.bars and (len(part.bars) != bars or min(part.bars) < 0):
            raise ValueError("its histogram has other bars than were asked for")
        return part

    # A slow host's earlier answer fits only while the bars have hardly moved. Two seconds are for its clock.
    leeway, parts = (period.end - period.start) / bars + 2, []
    for name, part in gathering.each_matching(query.wanted, counted).items():
        if part.bars and max(abs(part.start - period.start), abs(part.end - period.end)) > leeway:
            gathering.leave_out(name, "its counts are for another period")
        elif part.bars:
            parts.append(part.bars)
    sums = tuple(map(sum, zip((0,) * bars, *parts, strict=True)))
    return Histogram(period.start, period.end, sums, sum(sums))


def _period(gathering: Gathering, query: queries.RefusalsOverTime) -> Period | None:
    if query.wanted.since:
        return charted(query.wanted, Period(query.wanted.since, query.now), query.now)
    found = gathering.each(lambda name: gathering.ask(name, queries.HistoryExtent()), first_step="extent")
    if not (extents := [each for each in found.values() if each]):
        return None
    whole = Period(min(each.start for each in extents), max(each.end for each in extents))
    return charted(query.wanted, whole, query.now)
