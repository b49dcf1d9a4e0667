"""Where each session works, as `shop@fix-dates`: in the room that there is, and unlike any other row."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from itertools import compress, pairwise, takewhile
from operator import attrgetter, is_not
from typing import NamedTuple

from rich.cells import cell_len

from gatewatch.model.carrying import same_end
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
_ID = attrgetter("id")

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
        self._start_again()

    def _start_again(self) -> None:
        self._listed: Sequence[Session] = ()
        self._sessions: dict[str, Session] = {}
        self._rivals: dict[int, list[str]] = {}
        """Ids, by the `_bucket` of their group. Only rows of one group can read alike."""
        self._branches: dict[str, Counter[str]] = {}
        """By a repository's initial, as are the starts that they share."""
        self._shared: dict[str, dict[str, int]] = {}
        self._parts: dict[str, dict[int, dict[str, Parts]]] = {}
        """By group, width and id. They are worked out for the rows that are drawn."""

    def learn(self, sessions: Sequence[Session]) -> None:
        """A session that has not changed is the same object, and costs nothing."""
        if 2 * len(sessions) < len(self._listed):
            self._start_again()
        before, self._listed = self._listed, sessions
        same, known = same_end(before, sessions), self._sessions
        now = sessions[: len(sessions) - same]
        for key in set(map(_ID, before[: len(before) - same])).difference(map(_ID, now)):
            self._forget(known.pop(key))
        for session in compress(now, map(is_not, now, map(known.get, map(_ID, now)))):
            old, known[session.id] = known.get(session.id), session
            if old is None or self._facts(old) != self._facts(session):
                if old:
                    self._forget(old)
                self._note(session)

    def _facts(self, session: Session) -> _Facts:
        return _Facts.of(session, self._beside_task)

    def _group(self, session: Session) -> str:
        """Little more than its initial is sure to be shown of a repository's name, and the start of a task."""
        return f"{session.place[:1]}\n{_start_of(session.task) if self._beside_task else ''}"

    def _note(self, session: Session) -> None:
        self._rivals.setdefault(_bucket(group := self._group(session)), []).append(session.id)
        self._count(group, session.branch, 1)

    def _forget(self, session: Session) -> None:
        self._rivals[_bucket(group := self._group(session))].remove(session.id)
        self._count(group, session.branch, -1)

    def _count(self, group: str, branch: str, change: int) -> None:
        self._parts.pop(group, None)
        if (branches := self._branches.get(initial := group[0])) is None:
            branches = self._branches[initial] = Counter()
        branches[branch] += change
        if branches[branch] == max(change, 0):  # The first on that branch has come, or the last has gone.
            self._shared.pop(initial, None)
            self._parts = {}

    def title(self, session: str) -> str:
        """Empty if it is not known."""
        return self._sessions[session].title if session in self._sessions else ""

    def column(self, whose: Callable[[Row], tuple[str, str]]) -> Column[Row]:
        """For another view's table. `whose` gives a session's id, and what to show if the snapshot lacks it."""

        def cell(row: Row, width: int = WHOLE) -> Line:
            session, otherwise = whose(row)
            return self.label(session, width) if session in self._sessions else otherwise

        return Column("SESSION", cell, 14, grow=2, most=60, claim=40, squeeze=cell)

    def label(self, session: str, width: int = WHOLE, alive: bool = True) -> list[Span]:
        by_width = self._parts.setdefault(group := self._group(self._sessions[session]), {})
        if width not in by_width:
            if (initial := group[0]) not in self._shared:
                self._shared[initial] = _shared_starts(+self._branches[initial])
            near = (self._sessions[key] for key in self._rivals[_bucket(group)])
            rivals = {each.id: self._facts(each) for each in near if self._group(each) == group}
            by_width[width] = _unlike(rivals, width, self._shared[initial])
        place, branch, name = by_width[width][session]
        return [
            Span(place, "strong" if alive else "plain"),
            Span("@" if branch else "", "muted"),
            Span(branch, "accent" if alive else "muted"),
            Span(" · " if name and (place or branch) else "", "muted"),
            Span(name, "plain" if alive else "muted"),
        ]


def _bucket(group: str) -> int:
    """Most groups have one session, and a list for each would cost megabytes."""
    return hash(group) % 4096


def _start_of(task: str) -> str:
    start = task[: _TASK_START + 1]
    return cut(start if start.isascii() and start.isprintable() else task, _TASK_START)  # Wide text is slow to measure.


def _unlike(rivals: dict[str, _Facts], width: int, shared: dict[str, int]) -> dict[str, Parts]:
    """Those whose rows would read alike get their names, and if that is not enough, their ids."""
    parts = {key: _fitted(each, width, "", shared[each.branch]) for key, each in rivals.items()}
    for by_name in (True, False):
        counts = Counter(parts.values())
        for key, each in rivals.items():
            if counts[parts[key]] > 1:
                parts[key] = _fitted(each, width, (by_name and each.name) or each.short_id, shared[each.branch])
    return parts


def _shared_starts(branches: Iterable[str]) -> dict[str, int]:
    """How much of each tells nothing: a folder such as `feature/`, or the words that another begins with too."""
    lengths = {branch: branch.rfind("/") + 1 for branch in branches}
    for pair in pairwise(sorted(lengths)):
        alike = takewhile(lambda letters: letters[0] == letters[1], zip(*pair, strict=False))
        common = len(_LAST_WORD.sub("", "".join(letter for letter, _ in alike)))
        lengths |= {branch: max(lengths[branch], common) for branch in pair}
    return lengths


@lru_cache(2048)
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
