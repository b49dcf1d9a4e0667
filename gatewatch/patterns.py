"""Regular expressions that are compiled on first use, since most runs of gatewatch use few of them."""

import re
from typing import Any, cast


class _Deferred:
    def __init__(self, pattern: str, flags: int) -> None:
        self._source = (pattern, flags)

    def __getattr__(self, name: str) -> Any:
        # Kept as an attribute, so that later calls go straight to the compiled pattern.
        found = getattr(re.compile(*self._source), name)
        setattr(self, name, found)
        return found


def lazy_pattern(pattern: str, flags: int = 0) -> re.Pattern[str]:
    """Call its methods; the functions of `re` do not take it."""
    return cast("re.Pattern[str]", _Deferred(pattern, flags))
