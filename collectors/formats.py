"""Tells a file's format."""

from gatewatch.agents.registry import AGENTS
from gatewatch.collectors.base import Format, Record
from gatewatch.collectors.tail import Cursor, Tail
from gatewatch.events import Event


class _Nobodys:
    """The format, and the parser, of a file that no client wrote. It yields nothing."""

    name, rank = "unknown", 9

    def identity(self, path: str) -> str:
        return path

    def parser(self, path: str, saved: bytes | None) -> "_Nobodys":
        return self

    def feed(self, record: Record, out: list[Event]) -> None:
        pass


def format_of(path: str, name: str = "") -> Format:
    """The one of that name, where a collector has said which it is; or else by the file's first records."""
    known = [each for agent in AGENTS for each in agent.open().formats]
    if named := next((each for each in known if each.name == name), None):
        return named
    with Tail(path, Cursor()) as tail:
        telling = (each for record in tail.records(1 << 20) for each in known if each.recognises(record))
        return next(telling, None) or _Nobodys()
