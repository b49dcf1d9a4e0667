"""What one gate or message has cost on all hosts together, and its grade."""

from collections import defaultdict
from itertools import chain

from msgspec.structs import replace

from gatewatch.history.ranking import USES_EXAMINED, grade_uses, ranked
from gatewatch.hosts import queries
from gatewatch.hosts.fleet.gathering import Gathering
from gatewatch.hosts.fleet.members import Name
from gatewatch.hosts.fleet.paging import first_rows, reach
from gatewatch.model.history import Cost, Filter, Grade
from gatewatch.model.refusal import Refusal


def costs(gathering: Gathering, query: queries.Costs) -> list[Cost]:
    """Each host gives all of its own, since what is low on each may be the highest in sum."""

    def own(name: Name, wanted: Filter) -> list[Cost]:
        found = first_rows(gathering, name, queries.Costs(wanted, query.by_gate), None, lambda cost: cost.key)
        if not all(map(_is_possible, found)):
            raise ValueError("a cost is negative, or of no refusal")
        return found

    groups: dict[str, list[Cost]] = defaultdict(list)
    for cost in chain(*gathering.each_matching(query.wanted, own).values()):
        groups[cost.key].append(cost)
    return ranked(map(_sum, groups.values()), query.by_gate)[query.offset : reach(query.limit, query.offset)]


def _is_possible(cost: Cost) -> bool:
    counts = cost.refusals, cost.sessions, cost.episodes
    return min(counts) > 0 and min(cost.attempts, cost.most_attempts, cost.tokens, cost.seconds, cost.got_through) >= 0


def _sum(parts: list[Cost]) -> Cost:
    episodes = sum(part.episodes for part in parts)
    return replace(
        max(parts, key=lambda part: part.latest.time),
        refusals=sum(part.refusals for part in parts),
        sessions=sum(part.sessions for part in parts),
        episodes=episodes,
        attempts=sum(part.attempts * part.episodes for part in parts) / episodes,
        most_attempts=max(part.most_attempts for part in parts),
        tokens=sum(part.tokens for part in parts),
        seconds=sum(part.seconds for part in parts),
        got_through=sum(part.got_through for part in parts),
        hosts=tuple(part.latest.host for part in parts),
    )


def grade(gathering: Gathering, query: queries.CostGrade) -> Grade | None:
    """Graded here, so that no host gets the latest refusal of another. Only those that gave the wording get it."""
    cost, others = query.cost, query.wanted.without("wording")
    speaking = cost.hosts if cost.key == cost.wording else [cost.latest.host]

    def uses(name: Name) -> list[Refusal]:
        wanted = gathering.fit_for(name, others).having("wording", cost.wording)
        return gathering.ask(name, queries.Refusals(wanted, USES_EXAMINED))[:USES_EXAMINED]

    return grade_uses(cost, chain(*gathering.each(uses, speaking if cost.refusals > 1 else ()).values()))
