"""`[history]`."""

from gatewatch.config.types import Duration, Section


class HistoryConfig(Section, frozen=True):
    retention: Duration = Duration(0)
    """How long refusals are kept; 0 is for ever.

    It is applied at each start and hourly, but not under `--read-only`.
    """
