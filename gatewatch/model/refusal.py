"""One refusal, as the history keeps it."""

from msgspec import Struct

from gatewatch.events import RefusalKind


class Refusal(Struct):
    id: str
    time: float
    session: str
    agent: str
    project: str
    kind: RefusalKind
    message: str
    subagent: str | None = None
    event: str | None = None
    hook: str | None = None
    attribution: str = "unknown"
    gate: str = ""
    """For the kind `hook`: the event, with the hook's name or else its normalised reason."""
    tool: str | None = None
    input: str = ""
    call: str = ""
    born: float = 0.0
    """When its file was begun. A fork repeats refusals; the older file owns them."""
    from_log: bool = False
    """Seen in a hook log alone."""
