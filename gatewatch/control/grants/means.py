"""How a grant opens a gate: the shim, a bypass file, or an entry taken out of settings."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence

from msgspec import Struct

from gatewatch.agents.registry import AGENTS
from gatewatch.control.grants.journal import Entry
from gatewatch.control.grants.moves import whereabouts
from gatewatch.control.plan import Context, Plan
from gatewatch.model.session import Session
from gatewatch.paths import Paths


class Call(Struct):
    time: float
    outcome: str
    """`begun`, and later `passed`, `refused`, `ended` or `noted`."""
    pid: str
    session: str
    subagent: str
    event: str
    tool: str
    call: str


class Means(ABC):
    sees_calls = False
    """It acts at each call of the hook, so it records them, and ends on time with no help."""
    wraps = False
    """As `Entry.wrapped`."""

    def __init__(self, paths: Paths) -> None:
        self.paths = paths

    @abstractmethod
    def made(self, entry: Entry) -> bool:
        """Whether a stored grant is one of its own."""

    @abstractmethod
    def open(self, entry: Entry) -> None: ...

    @abstractmethod
    def undo(self, entry: Entry, projects: Iterable[str] = ()) -> None:
        """Safe to repeat. `projects` are where a moved file may be."""

    def prepare(self, context: Context, sessions: Sequence[Session]) -> Plan | None:
        """What has to be set up before it can open a gate in these sessions."""
        return None

    def finish_opening(self, entry: Entry) -> None:  # noqa: B027
        """Whatever may take seconds, and so must not hold the journal's lock."""

    def has_lapsed(self, entry: Entry) -> bool:
        """Whether the gate has shut by itself, so that the timer is to `open` it again."""
        return False

    def obstacle(self, entry: Entry, session: Session) -> str:
        """What is known to keep it from working, once the gate has blocked again."""
        return ""

    def likely_cause(self, entry: Entry, session: Session) -> str:
        """Of blocks that go on when nothing is known to be in the way."""
        return "the client has not reloaded its settings; `gatewatch doctor` may tell why"

    # A means that sees calls keeps a record of each grant, apart from the journal.

    def calls(self, grant_id: str) -> list[Call]:
        return []

    def call_text(self, transcript: str, call: Call) -> str:
        return ""

    def open_ids(self) -> list[str]:
        return []

    def shut(self, grant_id: str, forget: bool = False) -> None:  # noqa: B027
        """With no journal entry to go by."""

    # A file that a grant changed is checked for days afterwards.

    @abstractmethod
    def bears_the_change(self, entry: Entry, file: str) -> bool: ...

    @abstractmethod
    def fault(self, entry: Entry, file: str) -> str:
        """How the file holds the gate open; empty if it does not."""

    @abstractmethod
    def committed_fault(self, entry: Entry, file: str, content: bytes) -> str: ...

    @abstractmethod
    def shut_again(self, entry: Entry, file: str) -> None: ...

    @abstractmethod
    def shutting(self, entry: Entry, file: str) -> tuple[str, str]:
        """What `shut_again` does, in words, and a warning if one is due."""

    def located(self, entry: Entry, projects: Iterable[str]) -> str:
        """A deleted folder's inode can go to another project's, so a moved file must bear the change."""
        file = whereabouts(entry.changed_file, entry.anchor, projects)
        return file if file == entry.changed_file or self.bears_the_change(entry, file) else entry.changed_file


def every_means(paths: Paths) -> list[Means]:
    from gatewatch.control.grants.token_file import TokenFile

    return [*(means for agent in AGENTS for means in agent.open().means(paths)), TokenFile(paths)]


def means_of(paths: Paths, entry: Entry) -> Means:
    return next(means for means in every_means(paths) if means.made(entry))
