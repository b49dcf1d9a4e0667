"""A time for which a gate was held open by a change to a file."""

from msgspec import Struct


class BypassWindow(Struct):
    sessions: list[str]
    gate: str
    """Its event and its label."""
    since: float
    until: float
    host: str | None = None
    """None for this machine."""

    def covers(self, event: str, time: float) -> bool:
        return self.gate.startswith(f"{event} ") and self.since <= time <= self.until
