"""Deliberate loops, and what the `recipes` command shows."""

from zlib import crc32

from msgspec import Struct


class LoopFile(Struct, frozen=True):
    """A loop's state file, as it is now. What it does not say is 0 or empty."""

    round: int = 0
    limit: int = 0
    session: str = ""
    started: float = 0.0
    task: int = 0
    """The gist of what the gate feeds back."""


class LoopSeen(Struct, frozen=True):
    """What a loop was to one session. It is stored, since a loop deletes its file when it ends."""

    own: bool
    gates: tuple[int, ...]
    """The `gate_mark` of each name under which the session's refusals have it."""
    task: int
    starter: str = ""
    filed: bool = False
    """The state file showed it. Otherwise transcripts did, and can again."""
    until: float = 0.0
    """When the file was first found gone, or another loop's. Later blocks are not this loop's."""


def gate_mark(key: str) -> int:
    return crc32(key.encode(errors="replace"))


class RecipeMatch(Struct, frozen=True):
    event: str
    hook: str | None
    source: str
    sessions: list[str]


class RecipeReport(Struct, frozen=True):
    name: str
    about: str
    source: str
    accepted: bool
    ignored: bool
    loop_file: str | None
    remedy: str
    accepting: dict[str, str]
    """What it allows once accepted: any of `probe`, `start`, `stop`, `disable_env` and `token`."""
    overridden_by: str | None
    """The user's own `[[supervisor]]` for this gate."""
    matches: list[RecipeMatch]
