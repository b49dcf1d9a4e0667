"""What the confirm dialog can ask for, and hands to a planner."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeAlias

from gatewatch.control.plan import Context, Plan

Question = Literal["duration", "once", "reason"]


@dataclass(frozen=True)
class Terms:
    seconds: float = 600
    once: bool = False
    reason: str = ""


Planner: TypeAlias = Callable[[Context, Terms], Plan]
