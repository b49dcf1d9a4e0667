"""`[detect]`, `[retry]` and `[[gate]]`."""

from typing import Literal

from msgspec import field

from gatewatch.config.types import Count, Duration, Section, Text, check_pattern


class DetectConfig(Section, frozen=True):
    storm_stops: Count = 3
    lockout_tries: Count = 3
    ladder_tries: Count = 3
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
    expected: bool = False
    token: str = ""
    label: str = ""
