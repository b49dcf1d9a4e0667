"""Makes one script of the shim's source files, with as little as can be for Bash to parse at each call."""

import re
import shlex
from collections.abc import Iterator
from functools import cache
from pathlib import Path

_PART = re.compile(r"( *)\. \./(\w+\.sh)")


@cache
def joined(source: Path, events: str = "") -> str:
    """Only the opening comment stays. `events` is the table that verdicts.sh names."""
    opening, _, rest = source.read_text().partition("\n\n")
    return "\n".join([opening, *_code(rest, source.parent, events), ""])


def _code(text: str, folder: Path, events: str) -> Iterator[str]:
    """No string of these scripts spans lines, so comments and indents are known by their place."""
    for line in text.replace("@EVENTS@", shlex.quote(events)).splitlines():
        if part := _PART.fullmatch(line):
            code = "\n".join(_code((folder / part[2]).read_text(), folder, events))
            # In a function it becomes a string, which Bash parses only if it comes to that line.
            yield f"eval {shlex.quote(code)}" if part[1] else code
        elif line and not line.lstrip().startswith("#"):
            yield line.lstrip()
