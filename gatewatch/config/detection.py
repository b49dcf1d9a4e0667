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
    lockout_tries: Count = 3
    ladder_tries: Count = 3
    loop_tries: Count = 5
    crashes: Count = 3
    failures: Count = 3
    waiting_after: Duration = Duration(60)
    stalled_after: Duration = Duration(600)
    recent: Duration = Duration(24 * 3600)


def _default_patterns() -> dict[str, int]:
    return {"let me try again": 2, "one more attempt": 2, "same (error|failure|issue)": 2, r"\bretrying\b": 1}


class RetryConfig(Section, frozen=True):
    patterns: dict[str, int] = field(default_factory=_default_patterns)
    window: Count = 10
    threshold: Count = 4
    scope: Literal["window", "text"] = "window"

    def __post_init__(self) -> None:
        for pattern in self.patterns:
            check_pattern(pattern)


class GateConfig(Section, frozen=True):
    match: Text
    """A substring of the hook's command."""
    expected: bool | None = None
    """None leaves it to the gate's recipe."""
    token: str = ""
    label: str = ""
    event: str = ""
    source: str = ""
    """A substring of the path of the file that defines the hook."""
    exact: bool = False
    """`match` is the whole command."""
    bypass_file: str = ""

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
