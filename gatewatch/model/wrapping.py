"""What `wrap` prints."""

from msgspec import Struct


class WrapLine(Struct, frozen=True):
    event: str
    label: str
    source: str
    wrapped: bool
    """It is wrapped already."""
    prefix: str
    """The words that go in front of its command."""
    command: str | None
    """With those words. None if it cannot be wrapped, or cannot be shown as it is, as when it holds a secret."""
    why_not: str = ""
    """Why it cannot be wrapped."""
    remark: str = ""


class Wrapping(Struct, frozen=True):
    agent: str
    title: str
    key: str
    """That of a hook's entry which holds its command."""
    take_up: str
    hooks: list[WrapLine]
