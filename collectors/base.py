"""What the engine asks of a collector."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Protocol

from gatewatch.events import Event, HookRun
from gatewatch.model.process import Elsewhere, Presence, Stray
from gatewatch.model.setup import Setup

Record = dict[str, Any]
WRONG_SHAPE = (LookupError, TypeError, AttributeError, ValueError, ArithmeticError, RecursionError)
"""What a parser raises when a field has the wrong type."""


class Parser(Protocol):
    """Turns one file's records into events. It is a `msgspec.Struct`, stored beside the file's offset."""

    def feed(self, record: Record, out: list[Event]) -> None:
        """Append the record's events, after a `Thread` that says whose they are.

        An unknown record adds nothing. If a wrongly typed field raises, the line counts as damaged.
        """


Skim = Callable[[Any, Iterator[bytes], list[Event]], bytes | None]
"""Does for a parser what `feed` would do with lines, until it meets one that it leaves to `feed`, and returns that."""


class Format(Protocol):
    """One way of writing sessions down. It is sent to worker processes, so it holds no state.

    For speed it may also have a `Skim`, as `skim`.
    """

    name: str
    rank: int
    """Where two files tell of one thread, the lower rank is believed."""

    def identity(self, path: str) -> str:
        """What stays the same when the file is moved or compressed."""

    def parser(self, path: str, saved: bytes | None) -> Parser:
        """A new parser, or the one that was `saved` as msgpack."""


class Collector(Protocol):
    """One folder of one client."""

    agent: str
    config_dir: str
    format: Format
    shim_reaches: bool

    def roots(self) -> list[str]:
        """Folders to watch. They need not exist."""

    def transcripts(self) -> Iterator[str]:
        """Every transcript's path."""

    def owns(self, path: str) -> bool:
        """Whether a changed path is one of those transcripts."""

    def presences(self) -> list[Presence]:
        """Sessions that have a process, or that left a registration behind. Called often, so cheap."""

    def setup(self, project: str, presence: Presence | None) -> Setup:
        """The hooks in force. Called often, so cached until a file changes."""

    def resume_command(self, session: str) -> tuple[str, ...]: ...


class StrayFinder(Protocol):
    """A collector may have one as `strays`, if its client can run without being registered."""

    def running(self, afresh: bool) -> list[Stray]:
        """This user's clients, whichever folder they use. Without `afresh`, the list may be a few seconds old."""

    def environment(self, stray: Stray) -> dict[str, str] | None:
        """The wanted variables; None if it has ended or uses another folder."""

    def container(self, stray: Stray, project: str) -> Elsewhere | None: ...


class HookLog(Protocol):
    """A log of hook calls, in one or more files."""

    name: str

    def roots(self) -> list[str]: ...

    def files(self) -> Iterable[str]:
        """Oldest first. A file that is renamed keeps its offset."""

    def parse(self, path: str, line: bytes) -> HookRun | None:
        """None for a line about something else. Raises ValueError for a damaged one."""


class KnownFormat(Format, Protocol):
    def recognises(self, record: Record) -> bool:
        """Whether only a file of this format would hold the record."""
