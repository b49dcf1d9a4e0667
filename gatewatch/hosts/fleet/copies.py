"""Rows that several hosts give, because they share a home or are one machine, count once."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Protocol, TypeVar

from gatewatch.hosts.fleet.gathering import Gathering
from gatewatch.hosts.fleet.holdings import speaker, speakers_of


class _Hosted(Protocol):
    host: str | None


Row = TypeVar("Row", bound=_Hosted)


def once(
    gathering: Gathering, rows: Iterable[Row], key: Callable[[Row], object], session: Callable[[Row], str]
) -> list[Row]:
    """Each under the host that speaks for its session, and only if that host is wanted."""
    copies: dict[object, dict[str | None, Row]] = defaultdict(dict)
    for row in rows:
        copies[key(row)][row.host] = row
    speakers = speakers_of(gathering.snapshot)
    kept = (each[speaker(list(each), session(next(iter(each.values()))), speakers)] for each in copies.values())
    return [row for row in kept if gathering.wants(row.host)]
