"""`[sources]` and `[[hook_log]]`."""

from typing import TYPE_CHECKING, Literal

from msgspec import defstruct
from msgspec.structs import asdict

from gatewatch.agents.agent import Agent
from gatewatch.agents.registry import AGENTS
from gatewatch.config.types import Section, Text, check_pattern

LOG_FIELDS = ("time", "session", "event", "hook", "verdict", "message", "tool", "call", "subagent", "duration_ms")


class _Sources(Section, frozen=True):
    """Watched besides the folders that the environment names."""

    stream_logs: tuple[Text, ...] = ()
    """Files or folders of headless runs' `stream-json` output.

    In a folder, a log is a file with a usual ending, such as .jsonl or .log, that names a `session_id` in its first 64
    kB. Where a run also has a transcript, the transcript is believed.
    """

    def folders(self, agent: Agent) -> tuple[str, ...]:
        return tuple(asdict(self).get(agent.dirs_key, ()))


if TYPE_CHECKING:
    SourcesConfig = _Sources
else:
    _KEYS = [(agent.dirs_key, tuple[Text, ...], ()) for agent in AGENTS]
    SourcesConfig = defstruct("SourcesConfig", _KEYS, bases=(_Sources,), module=__name__)


class HookLogConfig(Section, frozen=True):
    path: Text
    """The log's path, which may hold `~` and glob signs.

    A rotated log keeps its offset as long as this matches its new name too.
    """
    format: Literal["jsonl", "text"] = "jsonl"
    """`"jsonl"` or `"text"`."""
    fields: dict[str, str] = {}
    """The JSON log's own name for each field.

    A dot descends into an object.
    """
    regex: str = ""
    """For a text log, a pattern with a named group for each field."""
    event: str = ""
    """The event, where a line has none."""
    hook: str = ""
    """The hook, where a line has none."""
    block: tuple[str, ...] = ("block", "blocked", "deny", "denied", "2")
    """Verdicts that mean a refusal.

    Case is ignored, and so is a line whose verdict is in none of the three lists.
    """
    allow: tuple[str, ...] = ("pass", "passed", "allow", "allowed", "approve", "ok", "0")
    """Verdicts that mean a pass."""
    crash: tuple[str, ...] = ("crash", "error", "timeout", "1", "126", "127")
    """Verdicts that mean a crash."""

    def __post_init__(self) -> None:
        names = set(self.fields)
        if self.format == "text":
            names = set(check_pattern(self.regex).groupindex)
            needed = ["time", "session", "verdict", *(name for name in ("event", "hook") if not getattr(self, name))]
            if missing := [name for name in needed if name not in names]:
                raise ValueError(f"`regex` has no group for {', '.join(missing)}; add (?P<{missing[0]}>...)")
        elif self.regex:
            raise ValueError('`regex` is for text logs; add format = "text"')
        if unknown := sorted(names - set(LOG_FIELDS)):
            raise ValueError(f"no field is called {unknown[0]!r}; use {', '.join(LOG_FIELDS)}")
