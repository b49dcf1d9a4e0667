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
    others: tuple[str, ...] = ()
    """The other live sessions that a change to a shared file reached when it was made."""

    @property
    def and_others(self) -> str:
        return f" and {len(self.others)} more" if self.others else ""

    def reaches(self, session: str) -> bool:
        return self.session in (None, session) or session in self.others
