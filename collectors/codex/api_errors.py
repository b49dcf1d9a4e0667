"""Reads the error that ended a turn, and the usage limits that say when to try again."""

from gatewatch.collectors.codex.calls import as_text
from gatewatch.events import ApiFailed
from gatewatch.masking import safe

_LONGEST_MESSAGE = 2000
_LATEST_TIME = 2**34


def failure(time: float, error: object, limit_resets: float) -> ApiFailed:
    fields = error if isinstance(error, dict) else {"message": error}
    info = fields.get("codex_error_info")
    # An error that has details, such as an HTTP status, is an object whose one key is its name.
    code = as_text(next(iter(info), "") if isinstance(info, dict) else info)
    resets = limit_resets if code == "usage_limit_exceeded" and limit_resets > time else 0.0
    return ApiFailed(time, safe(as_text(fields.get("message")), _LONGEST_MESSAGE), code, resets)


def lifted_at(limits: object) -> float:
    """When the last of the windows that are used up resets; 0 if none is used up."""
    windows = [limits.get("primary"), limits.get("secondary")] if isinstance(limits, dict) else []
    full = [window for window in windows if isinstance(window, dict) and _number(window.get("used_percent")) >= 100]
    return max((_number(window.get("resets_at")) for window in full), default=0.0)


def _number(value: object) -> float:
    return float(value) if isinstance(value, int | float) and 0 < value < _LATEST_TIME else 0.0
