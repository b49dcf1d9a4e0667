"""What can be done to a session or a gate."""

from typing import Literal

Action = Literal[
    "bypass", "explain", "end-turn", "note", "resume", "attach", "interrupt", "kill", "kill-hook", "install",
    "bypass-call", "test-gate", "edit-hook", "answer", "resume-background", "wrap",
]  # fmt: skip
Offers = dict[Action, str]
"""For each action, why it cannot be done; empty if it can."""
