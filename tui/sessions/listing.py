"""The rows that the filter keeps. A long list is filtered a part at a time, so that no key waits for it."""

from itertools import compress, islice

from gatewatch.model.carrying import carried, gaps
from gatewatch.model.snapshot import Snapshot
from gatewatch.tui.sessions.filtering import is_wanted
from gatewatch.tui.sessions.rows import Row

AT_ONCE = 400
"""Sessions that are held against the filter in one step, which takes about a hundredth of a second."""


def _narrows(narrow: str, wide: str) -> bool:
    """Whether `wide` is sure to keep all that `narrow` keeps."""
    words = narrow.casefold().split()
    return all(
        any(each[0] == "!" != each and each[1:] in word[1:] for each in words)
        if word[0] == "!"
        else any(each[0] != "!" and word in each for each in words)
        for word in wide.casefold().split()
        if word != "!"
    )


class Listing:
    def __init__(self) -> None:
        self.rows: list[Row] = []
        self.complete = True
        self._snapshot, self._filter = Snapshot(0), ""
        self._all: list[Row | None] = []
        self._kept: list[bool | None] = []
        """For each session. None until it has been held against the filter."""

    def update(self, snapshot: Snapshot, filter_text: str, selected: str) -> None:
        """The session whose id is `selected` is looked at in the first step, so that it stays selected."""
        before, sessions = self._snapshot.sessions, snapshot.sessions
        same_hosts = snapshot.host_names == self._snapshot.host_names
        same_question = same_hosts and filter_text == self._filter
        if same_question and sessions is before:
            return
        rows = self._all = carried(before, self._all, sessions, None)
        for index in gaps(rows):
            rows[index] = Row(sessions[index])
        if not filter_text:
            self._kept = [True] * len(sessions)
        elif same_question:
            self._kept = carried(before, self._kept, sessions, None)
        elif same_hosts and _narrows(filter_text, self._filter):
            self._kept = [None if kept else kept for kept in carried(before, self._kept, sessions, None)]
        elif same_hosts and _narrows(self._filter, filter_text):
            self._kept = [kept or None for kept in carried(before, self._kept, sessions, None)]
        else:
            self._kept = [None] * len(sessions)
        self._snapshot, self._filter = snapshot, filter_text
        if selected and len(gaps(self._kept, AT_ONCE + 1)) > AT_ONCE:
            self._look_at(list(islice((index for index, each in enumerate(sessions) if each.id == selected), 1)))
        self.step()

    def step(self) -> None:
        unseen = gaps(self._kept, AT_ONCE + 1)
        self._look_at(unseen[:AT_ONCE])
        self.complete = len(unseen) <= AT_ONCE
        self.rows = list(filter(None, compress(self._all, self._kept)))

    def _look_at(self, indices: list[int]) -> None:
        for index in indices:
            self._kept[index] = is_wanted(self._snapshot.sessions[index], self._filter, self._snapshot)
