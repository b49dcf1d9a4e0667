"""Everything that is known at one moment."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from gatewatch.model.bypass_window import BypassWindow
from gatewatch.model.finding import Severity
from gatewatch.model.grants import Grant
from gatewatch.model.hosts import HostState
from gatewatch.model.session import Session, short_id
from gatewatch.model.setup import HookDef
from gatewatch.model.supervisors import Suggestion, Supervisor


class GateSummary(Struct):
    """One hook across sessions."""

    key: str
    event: str
    hook: str | None
    label: str
    definition: HookDef | None
    members: list[tuple[str, str]] = []
    """Session id and gate key."""
    holding: int = 0
    """Live sessions in which it has a streak."""
    expected: bool = False
    blocks: int = 0
    max_streak: int = 0
    crashes: int = 0
    passes: int | None = None
    mean_seconds: float | None = None
    max_seconds: float | None = None
    last_block: float = 0.0
    message: str = ""


class Incident(Struct):
    """One cause, with the sessions that it holds."""

    key: str
    """Stable while the cause lasts."""
    kind: str
    """A finding's kind, `died`, `supervisor-down` or `host-down`."""
    severity: Severity
    summary: str
    since: float
    sessions: list[str]
    gates: list[tuple[str, str]] = []
    """Session id and gate key."""
    command: str = ""
    supervisor: str = ""
    host: str | None = None
    """The far host whose supervisor or link it is about. Any other incident is wherever its sessions are."""


class Notice(Struct, frozen=True):
    """Something about gatewatch itself that the operator should see."""

    text: str
    level: Literal["info", "warning", "alarm"] = "warning"
    occurrence: str = ""
    """Names an alarm while it lasts, and differs when it comes back, so that each alerts once. Else its text does."""
    host: str | None = None
    """None for this machine."""


class Snapshot(Struct):
    time: float
    sessions: list[Session] = []
    """Worst first. Shared between snapshots, so never changed in place."""
    older: int = 0
    """Sessions left out because they are neither live nor recent."""
    gates: list[GateSummary] = []
    incidents: list[Incident] = []
    notices: list[Notice] = []
    skipped: dict[str, int] = {}
    """Damaged or oversized lines, by file."""
    unreadable: dict[str, str] = {}
    """The cause, by file."""
    progress: tuple[int, int] | None = None
    """Bytes read and bytes in all, while history loads."""
    searched: list[str] = []
    grants: list[Grant] = []
    supervisors: list[Supervisor] = []
    reopened: list[Grant] = []
    """Grants that have ended, and whose change to a file has come back."""
    suggestions: list[Suggestion] = []
    snoozed: dict[str, float] = {}
    """Until when, by session."""
    dismissed: list[str] = []
    """The finished sessions that the operator has put away. They are still in `sessions`."""
    hosts: list[HostState] = []
    """The far ones."""
    has_local: bool = True
    """Whether it covers this machine."""
    bypass_windows: list[BypassWindow] = []
    """Those that ended in the last day, for whoever raises this host's alerts without its database."""

    @property
    def host_names(self) -> list[str | None]:
        """This machine first."""
        return [*[None] * self.has_local, *(state.name for state in self.hosts)]

    @property
    def several_hosts(self) -> bool:
        """Only then is there a host column."""
        return len(self.hosts) + self.has_local > 1

    def without_dismissed(self) -> "Snapshot":
        """For a listing, where they count as older."""
        if not (gone := set(self.dismissed)):
            return self
        sessions = [session for session in self.sessions if session.id not in gone]
        incidents = [it for it in self.incidents if it.supervisor or it.host or not gone.issuperset(it.sessions)]
        return replace(self, sessions=sessions, older=self.older + len(gone), incidents=incidents)

    def session(self, session_id: str) -> Session | None:
        return next((session for session in self.sessions if session.id == session_id), None)

    def whom(self, grant: Grant) -> str:
        if grant.session is None:
            return "all sessions"
        session = self.session(grant.session)
        return (session.title if session else short_id(grant.session)) + grant.and_others
