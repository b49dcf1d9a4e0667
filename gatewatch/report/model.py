"""The report, as the terminal, Markdown, JSON and the dashboard all get it. Its text is masked."""

from datetime import datetime, timedelta
from typing import Literal

from msgspec import Struct

from gatewatch.model.gathered import Gap
from gatewatch.model.session import UncheckedCause

Outcome = Literal["stuck", "gave up", "died", "unchecked", "attention", "stopped", "working", "finished"]
"""Worst first."""


class TimelineEntry(Struct):
    """A line of a session's timeline."""

    time: float
    kind: str
    text: str


class SessionReport(Struct):
    id: str
    title: str
    agent: str
    project: str
    state: str
    outcome: Outcome
    summary: str
    command: str
    last_activity: float
    seconds_lost: float
    tokens_lost: int
    timeline: list[TimelineEntry] = []
    task: str | None = None
    repository: str | None = None
    branch: str | None = None
    host: str | None = None
    """None for this machine."""

    @property
    def heading(self) -> str:
        return f"{self.title} [{self.branch}]" if self.branch else self.title


class UncheckedTurn(Struct):
    time: float
    session: str
    title: str
    cause: UncheckedCause
    host: str | None = None


class GateLoss(Struct):
    event: str
    hook: str | None
    label: str
    refusals: int
    sessions: int
    seconds: float
    tokens: int
    projects: list[str]
    host: str | None = None


class Intervention(Struct):
    time: float
    actor: str
    action: str
    sessions: list[str]
    where: str
    target: str
    reason: str
    result: str
    calls: int
    """Hook calls that it touched."""
    host: str | None = None
    mark: str = ""
    """The same whichever host reads it."""


class OutageReport(Struct):
    supervisor: str
    health: str
    since: float
    until: float | None
    detail: str
    host: str | None = None
    mark: str = ""
    """The same whichever host reads it."""


class Report(Struct):
    since: float
    until: float
    sessions: list[SessionReport]
    unchecked: list[UncheckedTurn]
    gates: list[GateLoss]
    interventions: list[Intervention]
    outages: list[OutageReport]
    missing_hosts: list[Gap] = []
    several_hosts: bool = False
    """Only then do its tables have a host column."""


_EVENING = 18


def last_evening(now: float) -> float:
    """18:00 yesterday, local time, and at most a day ago."""
    yesterday = datetime.fromtimestamp(now) - timedelta(days=1)
    return max(yesterday.replace(hour=_EVENING, minute=0, second=0, microsecond=0).timestamp(), now - 86400)
