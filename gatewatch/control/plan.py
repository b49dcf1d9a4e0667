"""An intervention is planned, shown to the operator, and only then carried out."""

import sqlite3
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from gatewatch.agents.registry import driver_of
from gatewatch.config import Config
from gatewatch.control.requests import Outcome
from gatewatch.model.session import Session
from gatewatch.model.snapshot import Snapshot
from gatewatch.paths import Paths

if TYPE_CHECKING:
    from gatewatch.control.driver import Driver

__all__ = ["Context", "Outcome", "Plan"]


@dataclass(frozen=True)
class Context:
    paths: Paths
    config: Config
    db: sqlite3.Connection
    """A connection that belongs to the calling thread."""
    snapshot: Snapshot
    read_only: bool = False
    actor: str = "operator"
    """Or the policy that acts, for the audit trail."""

    @property
    def by_operator(self) -> bool:
        return self.actor == "operator"

    def driver(self, session: Session) -> "Driver":
        return driver_of(self.paths, self.config, session)


@dataclass(frozen=True)
class Plan:
    """Making a plan changes nothing. `control.execute.execute` carries it out, on the machine that made it."""

    action: str
    title: str
    changes: list[str]
    reach: list[str]
    """Whom it reaches."""
    apply: Callable[[Context], Outcome]
    warnings: list[str] = field(default_factory=list)
    sessions: list[str] = field(default_factory=list)
    target: str = ""
    reason: str = ""
    writes_config: bool = False
    calls: dict[str, str] = field(default_factory=dict)
