"""An intervention that is in force."""

from typing import Literal

from msgspec import Struct

Kind = Literal["bypass", "token", "removal", "disable", "end-turn", "note"]
Result = Literal["pending", "applied", "no effect"]

DEFAULT_SECONDS = 600.0
RELOAD = 3.5
"""A client takes up to two seconds to reload its settings, and a hook that was already running may still block."""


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
    call: str = ""
    """The one call that it lets through, in a masked line, if it is held to one."""
    host: str | None = None
    """None for this machine."""

    @property
    def opens_a_gate(self) -> bool:
        return self.kind not in ("end-turn", "note")

    @property
    def is_bypass(self) -> bool:
        return self.opens_a_gate and self.kind != "disable"

    @property
    def noun(self) -> str:
        """Its kind, as it is shown. To the operator a token is model usage."""
        return "bypass file" if self.kind == "token" else self.kind

    @property
    def and_others(self) -> str:
        return f" and {len(self.others)} more" if self.others else ""

    def reaches(self, session: str) -> bool:
        return self.session in (None, session) or session in self.others
