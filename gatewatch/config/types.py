"""Building blocks of config sections."""

import re
from typing import Annotated

from msgspec import Meta, Struct

Count = Annotated[int, Meta(ge=1)]
Text = Annotated[str, Meta(min_length=1)]


class Section(Struct, frozen=True, forbid_unknown_fields=True):
    """A table of the config file. A ValueError from `__post_init__` is reported with the file and the key."""


class Duration(float):
    """Seconds; written as a number, or as `30s`, `10m`, `2h`."""


def check_pattern(pattern: str) -> re.Pattern[str]:
    try:
        return re.compile(pattern)
    except re.error as error:
        raise ValueError(f"{pattern!r} is not a regular expression ({error}); escape special signs with \\") from None
