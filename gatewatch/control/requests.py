"""What can be asked of a host, and what comes back. All of it is plain data."""

from dataclasses import dataclass, field
from typing import ClassVar, Literal

from msgspec import Struct

from gatewatch.errors import UsageError
from gatewatch.model.grants import DEFAULT_SECONDS
from gatewatch.model.history import Filter
from gatewatch.model.offers import Action
from gatewatch.model.trial import Trial

Confirmer = Literal["person", "flag", "pipe"]
RESUME_PROMPT = "The operator asks you to continue with the task."
_LONGEST_SECONDS = 7 * 86400
LONGEST_SNOOZE = 30 * 86400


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


class Answer(SessionRequest, frozen=True):
    """With neither a verdict nor words, the prompt is only shown."""

    action = "answer"
    verdict: Literal["allow", "deny"] | None = None
    words: list[str] = []
    """An answer to each of its questions, or what the agent is told of a deny."""
    question: str | None = None
    """None for the one prompt that is open."""


class Relaunch(SessionRequest, frozen=True):
    """Starts an ended headless run again."""

    action = "resume-background"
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
    only_call: bool = False
    """Let the refused call through once, and no other."""
    refusals: list[str] = []
    """Those whose calls an earlier preview showed. Otherwise it is about each gate's latest."""


class TryGate(Request, frozen=True):
    session: str
    gate: str


class EditHook(Request, frozen=True):
    session: str
    gate: str


class Revoke(Request, frozen=True):
    grants: list[str]
    accept: bool = False
    """Stop checking the files of grants that have ended."""


class Install(Request, frozen=True):
    answers: bool = False
    """Also add the answer hook. Without this, it stays as it is."""


class Uninstall(Request, frozen=True):
    everywhere: bool = False
    """Also from each folder that has the shim and is not watched."""
    answers: bool = False
    """Only the answer hook."""


class Wrap(Request, frozen=True):
    """Writes what wrapped hooks run."""

    agents: list[str]
    """Empty for all."""
    project: str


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


class Dismiss(Request, frozen=True):
    session: str
    dismissed: bool = True


class Expect(Request, frozen=True):
    session: str
    gate: str
    expected: bool = True


class Rename(Request, frozen=True):
    session: str
    gate: str
    label: str
    """Empty gives the gate its own name back."""


class SetSupervisor(Request, frozen=True):
    name: str
    values: dict[str, str]
    """Keys of its block. An empty value removes one, and those that are not given stay."""
    new: bool = False
    """A block that has this name already is not meant."""


class AcceptRecipe(Request, frozen=True):
    recipe: str
    accept: bool = True


class Purge(Request, frozen=True):
    wanted: Filter
    by_names: bool = False
    """Also what matches only by its names. Scripts that purge were written for filters that did not search those."""


class ByPolicy(Request, frozen=True):
    """A request that nobody confirms, and that is therefore held to narrower limits."""

    title: str
    request: Bypass | EndTurn | Note | Restart | Relaunch
    dry_run: bool = False

    @property
    def actor(self) -> str:
        return f"policy {self.title}"


class OnHost(Request, frozen=True):
    """For a request that names no session, and is not for the usual host."""

    host: str | None
    request: Install | Uninstall | Restart | Disable | Enable | InstallSupervisor | SetSupervisor | AcceptRecipe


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
    calls: dict[str, str] = {}
    """What a bypass lets through, in words, by the id of its refusal."""


class Attempt(Struct, frozen=True):
    """An action as the guard judges it, and audits it if an agent is behind it."""

    action: str
    confirmed_by: Confirmer = "person"
    sessions: list[str] = []
    target: str = ""
    reason: str = ""
    ticket: str = ""
    """With one, the hosts of that plan judge it too."""


@dataclass(frozen=True)
class Outcome:
    message: str
    grants: list[str] = field(default_factory=list)
    """Ids of grants whose effect is still to be seen."""
    run_in_terminal: tuple[str, ...] = ()
    """A command that needs the operator's terminal, such as `tmux attach`."""
    result: str = "applied"
    """Or `pending`; `shown`, where a command was only printed; or `no effect`, whose cause is then in `message`.

    Grants have results of their own.
    """
    trial: Trial | None = None


def check_duration(seconds: float) -> None:
    if not 1 <= seconds <= _LONGEST_SECONDS:
        raise UsageError("a grant is temporary: it lasts from 1s to 7d")


def explanation(scope: str, reason: str, alternative: str) -> str:
    """A note that gives a refusal the three things an agent needs in order to stop retrying."""
    parts = {"What is blocked": scope, "Why": reason, "What to do instead": alternative}
    return "\n".join(f"{name}: {text.strip()}" for name, text in parts.items() if text.strip())
