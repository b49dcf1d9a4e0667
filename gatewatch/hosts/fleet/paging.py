"""Fetches a long listing from a far host in pages, each of which fits one message."""

from collections.abc import Callable, Hashable
from typing import TypeVar

from msgspec.structs import replace

from gatewatch.errors import GatewatchError
from gatewatch.hosts.fleet.gathering import Gathering
from gatewatch.hosts.fleet.members import Name
from gatewatch.hosts.queries import AuditTrail, Costs, Episodes, Query, Refusals, TimedPlaces

Row = TypeVar("Row")
PAGES: dict[type, int] = {Refusals: 200, Costs: 1000, Episodes: 2000, AuditTrail: 1000, TimedPlaces: 20_000}
"""Rows in a page. A refusal's message and call may have 16,000 characters each."""
_MOST_PAGES = 500


def first_rows(
    gathering: Gathering, name: Name, query: Query[list[Row]], count: int | None, key: Callable[[Row], Hashable]
) -> list[Row]:
    """The query's own `limit` and `offset` are replaced. A row that new ones push into the next page counts once."""

    def page(limit: int | None, offset: int) -> list[Row]:
        bounds = {"limit": limit, "offset": offset}
        return gathering.ask(name, replace(query, **bounds))[:limit]

    if name is None:
        return page(count, 0)
    found: dict[Hashable, Row] = {}
    offset = 0
    for _ in range(_MOST_PAGES):
        size, before = PAGES[type(query)], len(found)
        size = size if count is None else min(size, count - before)
        rows = page(size, offset)
        found |= {key(row): row for row in rows}
        offset += size
        if len(rows) < size or len(found) == count:
            return list(found.values())
        if len(found) == before and size == PAGES[type(query)]:
            raise ValueError("a page repeats the one before")
    raise GatewatchError("the listing is too long to fetch; ask for less, as with --since or --limit")


def reach(limit: int | None, offset: int) -> int | None:
    """How many rows of each host may be among those that are asked for."""
    return None if limit is None else offset + limit
