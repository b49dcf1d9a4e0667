"""`[detect]`, `[retry]` and `[[gate]]`."""

import os
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal

from msgspec import field
from msgspec.structs import force_setattr

from gatewatch.config.types import Count, Duration, Section, Text, check_pattern
from gatewatch.model.setup import HookDef
from gatewatch.system.checkouts import checkout_of


class DetectConfig(Section, frozen=True):
    storm_stops: Count = 3
    """Blocked stops in a row that make a `stop-storm`."""
    lockout_tries: Count = 3
    """Refused replies in a row that make a `lockout` or `dead-end`."""
    ladder_tries: Count = 3
    """Spellings that make a `refusal-ladder`."""
    loop_tries: Count = 5
    """Repeats that make a `refusal-loop`."""
    crashes: Count = 3
    """Crashes in a row that make a `broken-hook`."""
    failures: Count = 3
    """Failed calls that make a `failure-pileup`."""
    waiting_after: Duration = Duration(60)
    """Time at a prompt before `waiting` is raised."""
    stalled_after: Duration = Duration(600)
    """Silence before `stalled` is raised.

    Claude Code ends a hook after 10 minutes unless its `timeout` is longer, so lower this to hear of a hung hook.
    """
    recent: Duration = Duration(24 * 3600)
    """How long a finished session stays listed."""


def _default_patterns() -> dict[str, int]:
    return {"let me try again": 2, "one more attempt": 2, "same (error|failure|issue)": 2, r"\bretrying\b": 1}


class RetryConfig(Section, frozen=True):
    patterns: dict[str, int] = field(default_factory=_default_patterns)
    """Regular expressions, each with its weight.

    They ignore case, and each counts once. Giving any replaces all the defaults.
    """
    window: Count = 10
    """How many of the turn's latest messages are scored."""
    threshold: Count = 4
    """The score that makes a `retry-narration`."""
    scope: Literal["window", "text"] = "window"
    """`"text"` scores each message alone and takes the highest."""

    def __post_init__(self) -> None:
        for pattern in self.patterns:
            check_pattern(pattern)


class GateConfig(Section, frozen=True):
    match: Text
    """Part of the hook's command.

    It is sought in the command as written, and with its folders filled in. For `expected` and `label` it may be a
    recipe's name.
    """
    expected: bool | None = None
    """The hook loops on purpose, so it raises no finding.

    Its refusals are counted, and never booked as lost. None leaves it to the gate's recipe, and False overrules that.
    """
    token: str = ""
    """The older name of `bypass_file`."""
    label: str = ""
    """The name to show."""
    event: str = ""
    """Match only on this event, such as `"Stop"`."""
    source: str = ""
    """Match only if the defining file's path contains this.

    A worktree's file counts as its main checkout's.
    """
    exact: bool = False
    """`match` is the whole command."""
    bypass_file: str = ""
    """The gate's own bypass file, absolute or relative to the project."""

    def __post_init__(self) -> None:
        if self.bypass_file and self.token:
            raise ValueError("`token` is the older name of `bypass_file`; give only one of them")
        if self.bypass_file:
            # One field holds it, so that code which takes the file away, as for a policy, cannot miss the other.
            force_setattr(self, "token", self.bypass_file)
            force_setattr(self, "bypass_file", "")

    @property
    def narrowness(self) -> int:
        """Of two blocks that differ about a gate, the narrower wins."""
        return bool(self.event) + bool(self.source) + self.exact

    def matches(self, *names: str | None) -> bool:
        return any(name and (self.match == name if self.exact else self.match in name) for name in names)

    def is_from(self, hook: HookDef | None, project: str, name: str) -> bool:
        """An old session's hook has no definition, and is placed by its project or by a plugin's folder in its name."""
        if not self.source:
            return True
        if hook:
            return self.source in hook.source or self.source in in_main_checkout(hook.source)
        return self.source in name or os.path.dirname(os.path.dirname(self.source)) == in_main_checkout(project)


def said_label(rules: Iterable[GateConfig]) -> str:
    return next((rule.label for rule in rules if rule.label), "")


def said_expected(rules: Iterable[GateConfig]) -> bool | None:
    """Among blocks that are equally narrow, `true` wins. None if none says."""
    said = [(rule.narrowness, rule.expected) for rule in rules if rule.expected is not None]
    return max(said)[1] if said else None


@lru_cache(maxsize=1024)
def in_main_checkout(path: str) -> str:
    """The same for each worktree of a repository."""
    checkout = checkout_of(path) if os.path.isabs(path) else None
    if checkout is None or os.path.isdir(f"{checkout.root}/.git"):
        return path
    return checkout.repository() + path.removeprefix(checkout.root)
