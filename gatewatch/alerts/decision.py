"""What one audience is to be told, and what is to be remembered of it."""

from dataclasses import dataclass, field

from gatewatch.model.alerts import Alert
from gatewatch.store.alerts import Told


@dataclass
class Decision:
    alerts: list[Alert] = field(default_factory=list)
    save: list[Told] = field(default_factory=list)
    forget: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.save or self.forget)


def is_ahead(row: Told, now: float) -> bool:
    """The clock has stepped back. Another watcher's snapshot may be a little newer than this one, though."""
    return row.told > now + 60
