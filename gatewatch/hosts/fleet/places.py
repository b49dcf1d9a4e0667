"""A listing of refusals that is too long to hold: first where they all are, then a few at a time."""

import threading
from collections import defaultdict
from itertools import chain

from gatewatch.hosts import queries
from gatewatch.hosts.fleet.gathering import Gathering
from gatewatch.hosts.fleet.members import Name
from gatewatch.hosts.fleet.paging import PAGES, first_rows
from gatewatch.model.history import Filter
from gatewatch.model.refusal import Refusal

_SEQS = 1 << 63


class Places:
    """A place in the fleet is a host's number and its own place, in one integer."""

    def __init__(self) -> None:
        self._numbers: dict[Name, int] = {}
        self._lock = threading.Lock()

    def find(self, gathering: Gathering, query: queries.RefusalPlaces) -> list[int]:
        def oldest_first(name: Name, wanted: Filter) -> list[tuple[float, int]]:
            with self._lock:
                base = self._numbers.setdefault(name, len(self._numbers)) * _SEQS
            places = first_rows(gathering, name, queries.TimedPlaces(wanted, None), query.limit, lambda row: row.seq)
            return [(place.time, base + _seq(place.seq)) for place in reversed(places)]

        found = sorted(chain(*gathering.each_matching(query.wanted, oldest_first).values()))
        return [place for _, place in (found if query.limit is None else found[-query.limit :])]

    def fetch(self, gathering: Gathering, query: queries.RefusalsAt) -> list[Refusal]:
        with self._lock:
            names = list(self._numbers)
        seqs: dict[Name, list[int]] = defaultdict(list)
        for place in query.places:
            number, seq = divmod(place, _SEQS)
            seqs[names[number]].append(seq)

        def rows(name: Name) -> list[Refusal]:
            size = PAGES[queries.Refusals]
            pages = (seqs[name][start : start + size] for start in range(0, len(seqs[name]), size))
            return [row for page in pages for row in gathering.ask(name, queries.RefusalsAt(page))[: len(page)]]

        return sorted(chain(*gathering.each(rows, seqs).values()), key=lambda row: row.time)


def _seq(text: str) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 20 and int(text) < _SEQS):
        raise ValueError("a refusal has no valid place")
    return int(text)
