"""Typing at the end of one line, as in the filter and the palette."""

from textual import events

_LONGEST = 200


def after_key(text: str, event: events.Key) -> str | None:
    """None for a key that does not edit."""
    if event.key == "backspace":
        return text[:-1]
    if event.key == "ctrl+u":
        return ""
    if event.key == "ctrl+w":
        return "".join(text.rstrip().rpartition(" ")[:2])
    return (text + event.character)[:_LONGEST] if event.is_printable and event.character else None


def after_paste(text: str, event: events.Paste) -> str:
    return (text + " ".join(event.text.split()))[:_LONGEST]
