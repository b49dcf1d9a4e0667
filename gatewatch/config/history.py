"""`[history]`."""

from gatewatch.config.types import Duration, Section


class HistoryConfig(Section, frozen=True):
    retention: Duration = Duration(0)
    """0 keeps refusals for ever."""
