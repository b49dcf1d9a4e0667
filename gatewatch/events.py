"""What collectors report, in terms that fit every client.

Times are epoch seconds. Clients' clocks step backwards, so only the order of events is trusted.
"""

from typing import Literal

from msgspec import Struct

from gatewatch.hook_events import holding

RefusalKind = Literal["hook", "rule", "approval", "user", "classifier", "git-hook", "other"]
Verdict = Literal["started", "pass", "block", "crash", "timeout", "bypassed", "ended", "asked"]
Effect = Literal["", "stop", "wake", "halt"]
STOP_EVENTS, BEFORE_THE_TOOL, AFTER_THE_TOOL = holding("stop"), holding("call"), holding("result")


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
    caps_wakes: bool = False
    """Its cap also limits how often background hooks wake the agent."""
    title_is_made_up: bool = False
    """No person chose `title`."""
    branch: str = ""
    """The git branch, masked. It is `HEAD` where none is checked out."""
    request: str = ""
    """Words of the operator's that come as no `Prompt`, since they start no turn."""
    cap_outlasts_tools: bool = False
    """A tool call does not start the count toward the cap again."""


class Prompt(Struct, gc=False):
    """A real prompt was accepted, which starts a turn."""

    time: float
    text: str
    expanded: bool = False
    """It is a slash command, which the client has expanded."""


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
    branch: str = ""
    """The git branch that was checked out, where the client records it."""
    digest: int = 0
    """A checksum of what it writes to `path`."""
    content: str = ""
    """The text that it writes, if `path` may be a settings file."""
    replaced: str = ""
    """The text that an edit takes out of such a file."""
    other_paths: tuple[str, ...] = ()
    """The rest of the files that one patch changes."""


class ToolResult(Struct, gc=False):
    """A call ended without being refused."""

    time: float
    call: str
    failed: bool = False
    ran: bool = True
    """False if it never reached its gates: bad input, or cancelled beside a parallel call."""
    text: str = ""
    """The error, shortened, if it failed."""
    output: str = ""
    """All that it printed, failed or not. It is neither masked nor bounded, so it is never kept."""
    ends_turn: bool = False
    """The agent's turn ends with it, as with structured output."""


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
    effect: Effect = ""
    """What it does, where its event does not say.

    `stop`: it sends the agent back to work. `wake`: it comes from a background hook, some time after the stop or the
    call. `halt`: it ends the run.
    """
    inferred: bool = False
    """No record says that a hook refused. It follows only from where the text stands."""
    hook_only_failed: bool = False
    """The record says no more of `hook` than that it failed just then, so another hook may be the one that refused."""


class Passed(Struct, gc=False):
    """What the hooks of this event are asked about has been done, or this one hook can be started again."""

    time: float
    event: str
    hook: str | None = None


class ReasonGiven(Struct, gc=False):
    """A later record has the reason for an earlier refusal that gave none."""

    time: float
    refusal: str
    message: str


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
    missing: str = ""
    """The file or folder without which it cannot be started. The client records that once, and not at later calls."""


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
    code: str = ""
    """The client's own name for the error, such as `rate_limit`."""
    resets: float = 0.0
    """When a usage limit is lifted, if the client gives that as a time and not only in words."""


class LimitAwaited(Struct, gc=False):
    """The client will carry on by itself once its usage limit has reset, or no longer will."""

    time: float
    awaited: bool


class TurnEnded(Struct, gc=False):
    time: float
    cause: Literal["done", "cap", "interrupted", "halted"] = "done"
    """`done`: the client went idle. `cap`: it overrode its gates. `halted`: a hook or a limit ended the turn."""
    message: str = ""
    """Starts with `text.OWN_MARK` if the operator ended the turn."""
    event: str = ""
    """The event of the hook that halted it, if a hook did."""
    hook: str | None = None


class SubagentEnded(Struct, gc=False):
    """In the parent's thread."""

    time: float
    subagent: str


Event = (
    Thread | Prompt | Reply | Usage | Prose | ToolCall | ToolResult | Refused | Passed | ReasonGiven
    | HookNamed | HookCrashed | OwnWords | StopChecked | ApiFailed | LimitAwaited | TurnEnded | SubagentEnded
)  # fmt: skip


class HookRun(Struct, gc=False):
    """A line of a hook log: one call of a hook began or ended.

    `bypassed`: a grant let the call through. `ended`: the operator ended the turn at this call.
    `asked`: the hook left the call to a person, which refuses it only if there is none.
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
