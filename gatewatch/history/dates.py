"""Moments in the past, as people type them."""

import re
from contextlib import suppress
from datetime import datetime, timedelta

from gatewatch.errors import UsageError
from gatewatch.times import parse_duration

FORMS = "a time ago (30m, 12h, 7d), today, yesterday, a date (2026-12-25) or a date and time (2026-12-25T03:00)"


def parse_moment(text: str, now: float, option: str) -> float:
    """Epoch seconds. A date or time with no zone is local."""
    wanted = text.strip().lower()
    if wanted in ("today", "yesterday"):
        midnight = datetime.fromtimestamp(now).replace(hour=0, minute=0, second=0, microsecond=0)
        return (midnight - timedelta(days=wanted == "yesterday")).timestamp()
    with suppress(ValueError):
        return now - parse_duration(wanted.removesuffix(" ago"))
    if re.match(r"\d{4}-\d\d-\d\d", wanted):
        with suppress(ValueError, OverflowError, OSError):
            return datetime.fromisoformat(wanted.upper()).timestamp()
    raise UsageError(f"{option} {text!r} is not a time; write {FORMS}")
