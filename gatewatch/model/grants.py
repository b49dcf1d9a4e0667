"""An intervention that is in force."""

from typing import Literal

from msgspec import Struct


class Grant(Struct):
    id: str
    kind: Literal["bypass", "token", "removal", "disable", "end-turn", "note"]
    session: str | None
    """None reaches every session."""
    label: str
    """The gate or the supervisor."""
    created: float
    expires: float
    once: bool = False
    reason: str = ""
    supervisor: str = ""
    result: Literal["pending", "applied", "no effect"] = "pending"
    cause: str = ""
    """The likely cause of `no effect`."""
    calls: int = 0
