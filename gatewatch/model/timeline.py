"""A line of a session's timeline."""

from typing import Literal

from msgspec import Struct


class Moment(Struct, frozen=True):
    time: float
    kind: Literal["prompt", "prose", "call", "failure", "refusal", "crash", "note", "end"]
    label: str
    """One word: the tool's name, `block`, `deny`, `prompt` and so on."""
    text: str
    subagent: str | None = None
