"""What collectors report, in terms that fit every client.

Times are epoch seconds. Clients' clocks step backwards, so only the order of events is trusted.
"""

from typing import Literal

from msgspec import Struct

RefusalKind = Literal["hook", "rule", "approval", "user", "classifier", "other"]
Verdict = Literal["started", "pass", "block", "crash", "timeout", "bypassed", "ended"]
STOP_EVENTS = ("Stop", "SubagentStop")
BEFORE_THE_TOOL = ("PreToolUse", "PermissionRequest")
AFTER_THE_TOOL = ("PostToolUse", "PostToolUseFailure")


class Thread(Struct, gc=False):
    """The events that follow belong to this session or subagent. Empty fields keep their value."""

    session: str
    subagent: str | None = None
    project: str = ""
    title: str = ""
    version: str = ""
    default_cap: int | None = None
    """Blocked stops that this client honours unless told otherwise; 0 if it has no cap."""
    closes_turns: bool | None = None
    """The client records the end of every turn, so one that lacks it was killed."""
    born: float = 0.0
    """When the file was begun. Of two files that hold one refusal, the older owns it."""
    hosted: bool = False
    """Another program drives the client, and may have hooks that no file holds."""


class Prompt(Struct, gc=False):
    """A real prompt was accepted, which starts a turn."""

    time: float
    text: str


class Reply(Struct, gc=False):
    """The model began a reply. Its `Prose` and `ToolCall`s follow."""

    time: float
    tokens: int = 0


class Usage(Struct, gc=False):
    """Tokens beyond those already reported."""

    time: float
    tokens: int


class Prose(Struct, gc=False):
    time: float
    text: str
    final: bool | None = None
    """Whether the reply tries to end the turn; None where the record does not say."""


class ToolCall(Struct, gc=False):
    time: float
    id: str
    tool: str
    input: str
    """The call as a person would read it: the shell command, the path, or else compact JSON."""
    shell: bool = False
    """`input` is a shell command."""
    path: str = ""
    """The file that a file tool names."""
    writes: bool = False
    """The tool changes `path`."""
    cwd: str = ""


class ToolResult(Struct, gc=False):
    """A call ended without being refused."""

    time: float
    call: str
    failed: bool = False
    ran: bool = True
    """False if it never reached its gates: bad input, or cancelled beside a parallel call."""
    text: str = ""
    """The start of the error, if it failed."""


class Refused(Struct, gc=False):
    """One block or denial. On a call that has no result yet, it stands in place of the `ToolResult`."""

    time: float
    id: str
    """The same in every record and file that repeats this refusal."""
    kind: RefusalKind
    message: str
    event: str | None = None
    """The hook event, for the kind `hook`."""
    hook: str | None = None
    call: str = ""
    crashed: bool = False
    """The deny is really a crash of the hook."""


class HookNamed(Struct, gc=False):
    """A later record names the hook behind an earlier refusal."""

    time: float
    refusal: str
    hook: str


class HookCrashed(Struct, gc=False):
    """A hook failed or timed out, and so enforced nothing."""

    time: float
    event: str
    hook: str | None
    message: str
    call: str = ""


class OwnWords(Struct, gc=False):
    """gatewatch itself spoke to the agent, in a note or a nudge. That is never a refusal."""

    time: float
    text: str
    holds_stop: bool = False
    """It forced another round, which the client counts toward its cap."""


class StopChecked(Struct, gc=False):
    """Every Stop hook has answered this stop."""

    time: float


class ApiFailed(Struct, gc=False):
    """The turn ended on an API error."""

    time: float
    message: str


class TurnEnded(Struct, gc=False):
    time: float
    cause: Literal["done", "cap", "interrupted", "halted"] = "done"
    """`done`: the client went idle. `cap`: it overrode its gates. `halted`: a hook or a limit ended the turn."""
    message: str = ""
    """Starts with `text.OWN_MARK` if the operator ended the turn."""


class SubagentEnded(Struct, gc=False):
    """In the parent's thread."""

    time: float
    subagent: str


Event = (
    Thread | Prompt | Reply | Usage | Prose | ToolCall | ToolResult | Refused
    | HookNamed | HookCrashed | OwnWords | StopChecked | ApiFailed | TurnEnded | SubagentEnded
)  # fmt: skip


class HookRun(Struct, gc=False):
    """A line of a hook log: one call of a hook began or ended.

    `bypassed`: a grant let the call through. `ended`: the operator ended the turn at this call.
    """

    time: float
    session: str
    event: str
    hook: str
    verdict: Verdict
    subagent: str | None = None
    tool: str = ""
    call: str = ""
    message: str = ""
    seconds: float | None = None
    pid: int | None = None
    """Pairs a `started` with its verdict."""
    plugin_root: str = ""
    """Tells apart two plugins whose commands read the same."""
    corrects: bool = False
    """This block is the verdict of the call that the log has just reported as a pass."""
