"""Durations and timestamps, as people type and read them."""

import re
from datetime import datetime
from time import gmtime, strftime

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 604800}
_PART = r"(\d{1,9}(?:\.\d+)?)\s*([smhdw])\s*"
LATEST = 32_503_680_000  # the year 3000; later values overflow date formatting


def parse_duration(text: str) -> float:
    """Seconds in `30s`, `10m` or `1h30m`."""
    wanted = text.strip().lower()
    if not re.fullmatch(f"(?:{_PART})+", wanted):
        raise ValueError(f"{text!r} is not a duration; write a number and a unit, such as 30s, 10m, 2h or 7d")
    return sum(float(amount) * _UNITS[unit] for amount, unit in re.findall(_PART, wanted))


def short_duration(seconds: float) -> str:
    """`45s`, `48m`, `4h12m` or `3d`."""
    whole = max(0, int(seconds))
    if whole < 60:
        return f"{whole}s"
    if whole < 3600:
        return f"{whole // 60}m"
    if whole < 2 * 86400:
        hours, minutes = divmod(whole // 60, 60)
        return f"{hours}h{minutes:02}m" if minutes and hours < 10 else f"{hours}h"
    return f"{whole // 86400}d"


def parse_timestamp(value: object) -> float:
    """Epoch seconds from ISO 8601, or from epoch seconds or milliseconds; 0 for anything else."""
    try:
        if isinstance(value, str):
            try:
                seconds = datetime.fromisoformat(value).timestamp()
                return seconds if 0 < seconds < LATEST else 0.0
            except ValueError:
                value = float(value)
        if isinstance(value, int | float):
            seconds = value / 1000 if value > LATEST else float(value)
            return seconds if 0 < seconds < LATEST else 0.0
    except (ValueError, OverflowError, OSError):
        pass
    return 0.0


def iso(time: float | None) -> str | None:
    """UTC, to the second, as the JSON output has it."""
    return strftime("%Y-%m-%dT%H:%M:%SZ", gmtime(time)) if time else None


def local_time(time: float, pattern: str = "%H:%M:%S") -> str:
    return datetime.fromtimestamp(time).strftime(pattern)
