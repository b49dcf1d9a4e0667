"""The text in a message, and what hooks and gatewatch have added to it."""

from collections.abc import Iterator
from html import unescape

from gatewatch.collectors.records import table_of, text_field
from gatewatch.events import OwnWords
from gatewatch.text import OWN_MARK

_OPEN, _CLOSE = "<hook_context>", "</hook_context>"


def parts_of(content: object) -> list[object]:
    return content if isinstance(content, list) else [content]


def text_of(content: object) -> str:
    """Content is a string, a part or a list of either. The model's thoughts are left out."""
    parts = ({"text": part} if isinstance(part, str) else table_of(part) for part in parts_of(content))
    return "\n".join(text for part in parts if not part.get("thought") and (text := text_field(part, "text")))


def split_context(text: str) -> tuple[str, list[str]]:
    """The text itself, and each `additionalContext`. The client puts those at either end, with `<` escaped."""
    added = []
    while text.startswith(_OPEN) and _CLOSE in text:
        context, _, text = text.removeprefix(_OPEN).partition(_CLOSE)
        added.append(context)
        text = text.lstrip()
    while text.endswith(_CLOSE) and _OPEN in text:
        text, _, context = text.removesuffix(_CLOSE).rpartition(_OPEN)
        added.append(context)
        text = text.rstrip()
    return text, added


def own_part(text: str) -> str:
    """From gatewatch's mark on. The client joins the words of several hooks, a line each."""
    at = f"\n{text}".find(f"\n{OWN_MARK}")
    return text[at:] if at >= 0 else ""


def notes_in(time: float, contexts: list[str]) -> Iterator[OwnWords]:
    return (OwnWords(time, unescape(note)) for note in map(own_part, contexts) if note)
