"""An intervention is planned, shown to the operator, and only then carried out."""

import sqlite3
from collections.abc import Callable
from dataclasses import dataclass, field

from gatewatch.config import Config
from gatewatch.model.snapshot import Snapshot
from gatewatch.paths import Paths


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


@dataclass(frozen=True)
class Outcome:
    message: str
    grants: list[str] = field(default_factory=list)
    """Ids of grants whose effect is still to be seen."""
    run_in_terminal: tuple[str, ...] = ()
    """A command that needs the operator's terminal, such as `tmux attach`."""
    result: str = "applied"
    """Or `pending`, or `no effect`, whose cause is then in `message`. Grants have results of their own."""


@dataclass(frozen=True)
class Plan:
    """Making a plan changes nothing. Pass it to `control.execute.execute`."""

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
