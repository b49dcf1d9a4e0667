"""An intervention that is in force."""

from typing import Literal

from msgspec import Struct

Kind = Literal["bypass", "token", "removal", "disable", "end-turn", "note"]
Result = Literal["pending", "applied", "no effect"]


class Grant(Struct):
    id: str
    kind: Kind
    session: str | None
    """None reaches every session."""
    label: str
    """The gate or the supervisor."""
    created: float
    expires: float
    once: bool = False
    reason: str = ""
    supervisor: str = ""
    result: Result = "pending"
    cause: str = ""
    """The likely cause of `no effect`."""
    calls: int = 0
