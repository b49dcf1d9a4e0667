"""Where each session works, as `shop@fix-dates`: in the room that there is, and unlike any other row."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from functools import lru_cache
from itertools import pairwise, takewhile
from typing import NamedTuple

from rich.cells import cell_len

from gatewatch.model.session import Session
from gatewatch.text import one_line
from gatewatch.tui.paint import cut, share
from gatewatch.tui.spans import Line, Span
from gatewatch.tui.widgets.columns import Column, Row

WHOLE = 1000
_TASK_START = 12
"""Cells of a task that are shown at 80 columns, at the least."""
_USUAL = ("main", "master")
"""Branches that say less than a name does."""
_LAST_WORD = re.compile(r"[^/_.-]*$")

Parts = tuple[str, str, str]
"""Repository, branch and name."""


class _Facts(NamedTuple):
    place: str
    branch: str
    name: str
    made_up: bool
    short_id: str
    task: str

    @classmethod
    def of(cls, session: Session, beside_task: bool) -> "_Facts":
        if not beside_task:
            called = session.title.removeprefix(f"{session.place} · ")
            return cls(session.place, session.branch, called, False, session.short_id, "")
        return cls(session.place, session.branch, session.name, session.name_is_made_up, session.short_id, session.task)


class Places:
    def __init__(self, beside_task: bool = False) -> None:
        """Without a column for the task, it takes the place of a name."""
        self._beside_task = beside_task
        self._known: dict[str, _Facts] = {}
        self._sessions: dict[str, Session] = {}
        self._parts: dict[tuple[str, int], dict[_Facts, Parts]] = {}

    def learn(self, sessions: Iterable[Session]) -> None:
        """A session that has not changed is the same object, and costs nothing."""
        before, self._sessions = self._sessions, {session.id: session for session in sessions}
        known = {
            key: self._known[key] if before.get(key) is session else _Facts.of(session, self._beside_task)
            for key, session in self._sessions.items()
        }
        if known != self._known:
            self._known, self._parts = known, {}

    def column(self, whose: Callable[[Row], tuple[str, str]]) -> Column[Row]:
        """For another view's table. `whose` gives a session's id, and what to show if the snapshot lacks it."""

        def cell(row: Row, width: int = WHOLE) -> Line:
            session, otherwise = whose(row)
            return self.label(session, width) if session in self._known else otherwise

        return Column("SESSION", cell, 14, grow=2, most=60, claim=40, squeeze=cell)

    def label(self, session: str, width: int = WHOLE, alive: bool = True) -> list[Span]:
        facts = self._known[session]
        initial = facts.place[:1]  # Little more of a repository's name is sure to be shown.
        if (initial, width) not in self._parts:
            rivals = [each for each in self._known.values() if each.place[:1] == initial]
            self._parts[initial, width] = _unlike(rivals, width)
        place, branch, name = self._parts[initial, width][facts]
        return [
            Span(place, "strong" if alive else "plain"),
            Span("@" if branch else "", "muted"),
            Span(branch, "accent" if alive else "muted"),
            Span(" · " if name and (place or branch) else "", "muted"),
            Span(name, "plain" if alive else "muted"),
        ]


def _unlike(rivals: list[_Facts], width: int) -> dict[_Facts, Parts]:
    """Those whose rows would read alike get their names, and if that is not enough, their ids."""
    shared = _shared_starts(each.branch for each in rivals)
    parts = {each: _fitted(each, width, "", shared[each.branch]) for each in rivals}
    tasks = {each: cut(each.task, _TASK_START) for each in rivals}
    for by_name in (True, False):
        counts = Counter((parts[each], tasks[each]) for each in rivals)
        for each in [each for each in rivals if counts[parts[each], tasks[each]] > 1]:
            parts[each] = _fitted(each, width, (by_name and each.name) or each.short_id, shared[each.branch])
    return parts


def _shared_starts(branches: Iterable[str]) -> dict[str, int]:
    """How much of each tells nothing: a folder such as `feature/`, or the words that another begins with too."""
    lengths = {branch: branch.rfind("/") + 1 for branch in branches}
    for pair in pairwise(sorted(lengths)):
        alike = takewhile(lambda letters: letters[0] == letters[1], zip(*pair, strict=False))
        common = len(_LAST_WORD.sub("", "".join(letter for letter, _ in alike)))
        lengths |= {branch: max(lengths[branch], common) for branch in pair}
    return lengths


@lru_cache(16_384)
def _fitted(facts: _Facts, width: int, needed: str, shared: int) -> Parts:
    unsaid = facts.task and (facts.made_up or not facts.name)
    name = one_line(needed or ("" if unsaid else facts.name or facts.short_id))
    place, branch = one_line(facts.place), one_line(facts.branch)

    def room() -> int:
        return width - bool(branch) - 3 * bool(name)

    if cell_len(place + branch + name) <= room():
        return place, branch, name
    if name and branch in _USUAL:
        branch = ""
    elif branch and not needed and room() - cell_len(place + branch) < _TASK_START:
        name = ""
    if facts.made_up and name == facts.name:
        name = name.rpartition("-")[2]  # Of `shop-92`.
    if shared and cell_len(place + branch + name) > room():
        branch = f"…{branch[shared:]}"
    if name == facts.short_id and needed:  # The last resort, which must not be cut.
        first, second = share([cell_len(place), cell_len(branch)], room() - len(name), (1, 2))
        return cut(place, first), cut(branch, second), name
    first, second, third = share([cell_len(place), cell_len(branch), cell_len(name)], room(), (1, 2, 2))
    return cut(place, first), cut(branch, second), cut(name, third, tail=third // 2 if needed else 0)
