"""The daemon behind a fail-closed gate."""

from typing import Literal

from msgspec import Struct


class Supervisor(Struct):
    name: str
    health: Literal["up", "down", "hung", "unknown"]
    since: float
    blocked: list[str] = []
    """Ids of the sessions that it holds."""
