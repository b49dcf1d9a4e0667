"""What can be asked of a host, and what comes back. All of it is plain data."""

from dataclasses import dataclass, field
from typing import ClassVar, Literal

from msgspec import Struct

from gatewatch.errors import UsageError
from gatewatch.model.grants import DEFAULT_SECONDS
from gatewatch.model.history import Filter
from gatewatch.model.session import Action

Confirmer = Literal["person", "flag", "pipe"]
RESUME_PROMPT = "The operator has dealt with what blocked you. Please continue with the task."
_LONGEST_SECONDS = 7 * 86400


class Request(Struct, frozen=True, tag=True):
    """Sessions are given by their whole ids, and gates by their keys."""


class SessionRequest(Request, frozen=True):
    """The session's driver plans it."""

    action: ClassVar[Action]
    session: str


class EndTurn(SessionRequest, frozen=True):
    action = "end-turn"
    reason: str = ""


class Note(SessionRequest, frozen=True):
    action = "note"
    text: str
    gate: str | None = None
    """With one, the note waits for that gate's next refusal and is added to it."""


class Resume(SessionRequest, frozen=True):
    action = "resume"
    prompt: str = RESUME_PROMPT


class Attach(SessionRequest, frozen=True):
    action = "attach"


class Interrupt(SessionRequest, frozen=True):
    action = "interrupt"


class Kill(SessionRequest, frozen=True):
    action = "kill"


class KillHook(SessionRequest, frozen=True):
    action = "kill-hook"
    pid: int | None = None
    """None for the one hook that is running."""


class Bypass(Request, frozen=True):
    targets: list[tuple[str, str]]
    """Session ids with gate keys."""
    seconds: float = DEFAULT_SECONDS
    once: bool = False
    reason: str = ""


class Revoke(Request, frozen=True):
    grants: list[str]
    accept: bool = False
    """Stop checking the files of grants that have ended."""


class Install(Request, frozen=True): ...


class Uninstall(Request, frozen=True):
    everywhere: bool = False
    """Also from each folder that has the shim and is not watched."""


class Restart(Request, frozen=True):
    supervisor: str
    force: bool = False
    reason: str = ""


class Disable(Request, frozen=True):
    supervisor: str
    sessions: list[str] | None
    """None for all."""
    seconds: float = DEFAULT_SECONDS
    reason: str = ""


class Enable(Request, frozen=True):
    supervisor: str
    session: str | None = None


class InstallSupervisor(Request, frozen=True):
    supervisor: str


class InstallWatcher(Request, frozen=True):
    arguments: list[str]
    manager: Literal["systemd", "launchd"]


class Snooze(Request, frozen=True):
    session: str
    seconds: float
    """0 ends it."""


class Purge(Request, frozen=True):
    wanted: Filter


class ByPolicy(Request, frozen=True):
    """A request that nobody confirms, and that is therefore held to narrower limits."""

    title: str
    request: Bypass | EndTurn | Note | Restart
    dry_run: bool = False

    @property
    def actor(self) -> str:
        return f"policy {self.title}"


class Preview(Struct, frozen=True):
    """What the operator is shown of a plan. The plan stays with its host, under the ticket."""

    ticket: str
    action: str
    title: str
    changes: list[str]
    """Empty if it only tells something."""
    reach: list[str]
    warnings: list[str]
    sessions: list[str]
    target: str
    reason: str


class Attempt(Struct, frozen=True):
    """An action as the guard judges it, and audits it if an agent is behind it."""

    action: str
    confirmed_by: Confirmer = "person"
    sessions: list[str] = []
    target: str = ""
    reason: str = ""


@dataclass(frozen=True)
class Outcome:
    message: str
    grants: list[str] = field(default_factory=list)
    """Ids of grants whose effect is still to be seen."""
    run_in_terminal: tuple[str, ...] = ()
    """A command that needs the operator's terminal, such as `tmux attach`."""
    result: str = "applied"
    """Or `pending`, or `no effect`, whose cause is then in `message`. Grants have results of their own."""


def check_duration(seconds: float) -> None:
    if not 1 <= seconds <= _LONGEST_SECONDS:
        raise UsageError("a grant is temporary: it lasts from 1s to 7d")


def explanation(scope: str, reason: str, alternative: str) -> str:
    """A note that gives a refusal the three things an agent needs in order to stop retrying."""
    parts = {"What is blocked": scope, "Why": reason, "What to do instead": alternative}
    return "\n".join(f"{name}: {text.strip()}" for name, text in parts.items() if text.strip())
