"""What the shim can do at a wrapped hook of one client. Each entry was measured on that client."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal, NamedTuple

from gatewatch.hook_events import Answer

Ability = Literal["opens", "ends", "hears", "explains"]
"""Skipping the hook lets the agent on; it can end the turn; a pass can carry a note; a refusal can."""


class Dialect(NamedTuple):
    script: Path
    """Its part of the shim."""
    events: Mapping[str, tuple[Answer | Ability, ...]]
    """The answers that the client heeds on each event, and what the shim can do there."""
    where: str
    """The key of a hook's entry that holds its command."""
    take_up: str
    """How the operator makes the client run a changed command, as sentences."""
    tells_subagents: bool = True
    """Whether a hook's input says which subagent calls."""
    tools: Mapping[str, str] = {}
    """The names that gatewatch shows, by those that a hook may be given."""

    def events_that(self, ability: Ability) -> list[str]:
        return [event for event, words in self.events.items() if ability in words]
