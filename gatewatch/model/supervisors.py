"""The daemon behind a fail-closed gate."""

from typing import Literal

from msgspec import Struct

from gatewatch.model.grants import Grant
from gatewatch.model.hosts import host_flag

Health = Literal["up", "down", "hung", "unknown"]
NOT_PROBED = "not probed yet"


class Outage(Struct, frozen=True):
    health: Health
    since: float
    until: float | None
    """None while it lasts."""
    detail: str


class Start(Struct, frozen=True):
    """One try at starting the daemon."""

    time: float
    result: Literal["started", "skipped", "failed"]
    reason: str
    output: str = ""
    pid: int | None = None
    pid_started: float = 0.0


class Guarded(Struct, frozen=True):
    """A session that runs under the supervisor's gate."""

    session: str
    title: str
    mode: Literal["plugin", "settings", "unknown"]
    """Only a plugin's hook is given `CLAUDE_PLUGIN_ROOT`, which many auto-starts need."""
    source: str
    status: Literal["guarded", "blocked", "gave up", "off"]
    gates: tuple[str, ...] = ()
    """Keys of its gates that the outage holds shut."""


class Supervisor(Struct):
    name: str
    health: Health
    since: float
    blocked: list[str] = []
    """Ids of the live sessions that it holds."""
    gave_up: list[str] = []
    """Ids of the sessions whose turn ended while it held them."""
    probe: str = ""
    detail: str = ""
    """What the probe saw."""
    pid: int | None = None
    pid_started: float = 0.0
    unit: str = ""
    """The service that runs it, if one does."""
    sessions: list[Guarded] = []
    off: list[Grant] = []
    """The disables in force."""
    warnings: list[str] = []
    outages: list[Outage] = []
    """Newest first."""
    last_start: Start | None = None
    why_not_restart: str = ""
    host: str | None = None
    """None for this machine."""
    stale: bool = False
    """Its host does not answer, so this is how it was last seen."""

    @property
    def restart_command(self) -> str:
        return "" if self.why_not_restart else f"gatewatch supervisor restart {self.name}{host_flag(self.host)}"

    @property
    def failing(self) -> bool:
        return self.health in ("down", "hung")


class Suggestion(Struct, frozen=True):
    """A `[[supervisor]]` block for a lockout that no block covers."""

    label: str
    reason: str
    sessions: tuple[str, ...]
    block: str
    values: dict[str, str] = {}
    """The keys of the block that could be filled in."""
    recipe: str = ""
    """The recipe to accept in the block's place, if there is one."""
    host: str | None = None
    """None for this machine."""

    @property
    def command(self) -> str:
        if self.recipe:
            return f"gatewatch recipes --accept {self.recipe}{host_flag(self.host)}"
        lacking = "".join(f" --{key} {key.upper()}" for key in ("match", "probe") if not self.values.get(key))
        return (
            f"gatewatch supervisor add {self.values.get('name', 'NAME')}{lacking} --start COMMAND{host_flag(self.host)}"
        )


class Logs(Struct):
    starts: list[Start]
    """Oldest first."""
    file: str
    output: str
    service: str
    """The service manager's account."""
