"""What a host can be asked. Each query names the type of its answer."""

from typing import Any, Generic, TypeVar

from msgspec import Struct

from gatewatch.model.alerts import Alert
from gatewatch.model.audit import AuditEntry
from gatewatch.model.checks import Check
from gatewatch.model.history import Cost, EpisodeReport, Facet, Filter, Grade, Histogram, Period, Place, Share
from gatewatch.model.recipes import RecipeReport
from gatewatch.model.refusal import Refusal
from gatewatch.model.snapshot import Snapshot
from gatewatch.model.supervisors import Logs
from gatewatch.model.timeline import Moment
from gatewatch.model.wrapping import Wrapping
from gatewatch.report.model import Report, TimelineEntry

Answer = TypeVar("Answer")


class Query(Struct, Generic[Answer], tag=True): ...


class Look(Query[Snapshot]):
    """Read all that is new. Not for a host that is being followed."""

    everything: bool = False
    about: list[str] = []
    """What the operator named: sessions or grants. A host that has them by id spares the wait for the others."""


class StatusJson(Query[tuple[Snapshot, list[bytes]]]):
    """A `Look`, with each session as `status --json` has it."""

    everything: bool


class NewAlerts(Query[list[Alert]]):
    """Those for the bell that this host has not given yet."""


class StopTest(Query[None]):
    """End the hook that `test-gate` is running for this session."""

    session: str


class Moments(Query[list[Moment]]):
    session: str


class Checks(Query[list[Check]]):
    project: str


class Recipes(Query[list[RecipeReport]]):
    project: str


class Wrappings(Query[list[Wrapping]]):
    agents: list[str]
    """Empty for all."""
    project: str


class PolicyWarnings(Query[list[str]]):
    """Fails if a policy cannot work at all."""


class SupervisorLogs(Query[Logs]):
    supervisor: str
    lines: int


class NightReport(Query[Report]):
    """Without timelines, which take a read of each transcript."""

    since: float
    share: Share = Share()
    """The sessions whose losses count."""


class SessionNight(Query[list[TimelineEntry]]):
    session: str
    report: Report


class AuditTrail(Query[list[AuditEntry]]):
    """Newest first."""

    since: float = 0.0
    session: str = ""
    text: str = ""
    limit: int | None = None
    offset: int = 0


class GrantResults(Query[list[AuditEntry]]):
    """The row that made each grant."""

    grants: list[str]


class LatestGrants(Query[list[AuditEntry]]):
    """`GrantResults` for one who does not know whose grants they are, and so must not name them."""

    limit: int


class AtHost(Query[Any]):
    """For a query that names no session, and is not for the usual host."""

    host: str | None
    query: Checks | SupervisorLogs


class StoreNotices(Query[list[str]]):
    """Why the history may be incomplete."""

    check_index: bool = False


class FacetValues(Query[list[str]]):
    facet: Facet


class LatestSessions(Query[list[tuple[str, str, float]]]):
    """Of those with refusals: the id, the project and the time."""

    limit: int


class Refusals(Query[list[Refusal]]):
    """Newest first."""

    wanted: Filter
    limit: int
    offset: int = 0


class RefusalPlaces(Query[list[int]]):
    """Oldest first, for a listing that is too long to hold."""

    wanted: Filter
    limit: int | None


class TimedPlaces(Query[list[Place]]):
    """One host's places, newest first, to be put in order with those of others."""

    wanted: Filter
    limit: int | None
    offset: int = 0


class RefusalsAt(Query[list[Refusal]]):
    places: list[int]


class HistoryExtent(Query[Period | None]):
    """From the oldest refusal to the newest."""


class RefusalsOverTime(Query[Histogram]):
    wanted: Filter
    bars: int
    now: float
    over: Period | None = None
    """By default the filter's period, or else the whole history."""


class Episodes(Query[list[EpisodeReport]]):
    """Newest first."""

    wanted: Filter
    limit: int | None
    offset: int = 0


class EpisodeTries(Query[tuple[EpisodeReport | None, list[Refusal]]]):
    episode: str
    limit: int
    host: str | None = None


class Costs(Query[list[Cost]]):
    """Ranks gates, or else messages."""

    wanted: Filter
    by_gate: bool
    limit: int | None = None
    offset: int = 0


class CostGrade(Query[Grade | None]):
    cost: Cost
    wanted: Filter


HistoryQuery = (
    NightReport | SessionNight | AuditTrail | StoreNotices | FacetValues | LatestSessions | Refusals | RefusalPlaces
    | RefusalsAt | RefusalsOverTime | Episodes | EpisodeTries | Costs | CostGrade
)  # fmt: skip
"""Asked by itself, one of these fails unless every host that it concerns answers."""


class Gather(Query[Any]):
    """Gives a `Gathered`: what the hosts that answer have, and which do not. `Inquiry` asks it."""

    query: HistoryQuery
    only: str = ""
    """The label of the one host whose rows are wanted."""
    without: list[str | None] = []
    """Hosts that have failed already."""
    timeout: float | None = None
    """Seconds for which far hosts are awaited. By default, what each one's config says."""
    topic: str = ""
    """Names what is asked again and again. An answer that came too late serves the next time."""
