"""The TUI's warnings that a hook has failed. An exit status that refuses draws the same warning as a crash."""

from collections.abc import Iterator

from msgspec import Struct

from gatewatch.events import HookCrashed
from gatewatch.masking import mask_start

_CAUSE = "It failed or timed out. Gemini CLI does not record how."
_MOST_KEPT = 64


class Failures(Struct):
    waiting: list[HookCrashed] = []
    """Until a later record shows whether they refused."""

    def add(self, time: float, event: str, names: str) -> None:
        self.waiting = [*self.waiting[-_MOST_KEPT:], HookCrashed(time, event, mask_start(names, 4000), _CAUSE)]

    def has(self, event: str) -> bool:
        return any(each.event == event for each in self.waiting)

    def take(self, event: str) -> list[HookCrashed]:
        taken = [each for each in self.waiting if each.event == event]
        self.waiting = [each for each in self.waiting if each.event != event]
        return taken

    def blamed(self, event: str, refusals: int = 1) -> str | None:
        """The one hook that failed once for each of these refusals. A warning joins several names with commas."""
        names = [each.hook or "" for each in self.take(event)]
        return names[0] if len(names) == refusals and len(set(names)) == 1 and ", " not in names[0] else None

    def crashes(self, *events: str) -> Iterator[HookCrashed]:
        """No refusal has followed."""
        return (crash for event in events for crash in self.take(event))
