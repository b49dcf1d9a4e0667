"""Another machine or container, as this one sees it."""

import shlex
from collections.abc import Sequence

from msgspec import Struct

LOCAL = "local"
"""What the operator calls this machine. In data its host is None."""
WHOLE_ID = 8
"""So much of an id fits nothing on a second host."""


def host_label(host: str | None) -> str:
    return host or LOCAL


def host_flag(host: str | None) -> str:
    """What makes a command line mean that host."""
    return f" --host {shlex.quote(host)}" if host else ""


def usual_host(named: Sequence[str]) -> str | None:
    """By `--host`: the host of a request that names no session, grant or supervisor."""
    return None if LOCAL in named else next(iter(named), None)


class HostState(Struct, frozen=True):
    name: str
    via: str
    """The command that reaches it, masked."""
    reachable: bool = False
    error: str = ""
    """Why it is not, with the cure."""
    connecting: bool = True
    """The first try has not ended yet, so nothing is known to be wrong."""
    since: float = 0.0
    """When it was reached, or when it was last heard before it was lost."""
    version: str = ""
    read_only: bool = False
    clock_ahead: float = 0.0
    """Seconds. Its times have been moved to this machine's clock."""
    note: str = ""
    """What is amiss though it works, with the cure."""

    @property
    def down(self) -> bool:
        return not (self.reachable or self.connecting)

    def why_not(self, acts: bool = True) -> str:
        """Why it cannot take an action now, or else a question."""
        if not self.reachable:
            cause = "does not answer; `gatewatch hosts` says why" if self.down else "is not connected yet"
            return f"its host {self.name} {cause}"
        if self.read_only and acts:
            return f"its host {self.name} is served with --read-only; act on that host itself"
        return ""
