"""Masks the input of a call that the operator is asked to let through."""

from typing import Any

from gatewatch.masking import MASK, mask

_SHELL_SYNTAX = ("$(", *"`;|&<>\n")


def mask_fields(value: Any, name: str = "") -> Any:
    """A field's name may be all that marks its value as a secret. A lone surrogate is spelt out."""
    if isinstance(value, dict):
        return {_spelt(key): mask_fields(item, key) for key, item in value.items()}
    if isinstance(value, list):
        return [mask_fields(item) for item in value]
    if not isinstance(value, str):
        return value
    text = _spelt(value)
    is_word = name and len(text.split()) == 1
    return MASK if is_word and mask(f'"{name}": "{text}"') == f'"{name}": "{MASK}"' else mask(text)


def hides_code(tool_input: dict[str, Any]) -> bool:
    """What is masked in its command holds shell syntax, and so may be more than a secret."""
    command = str(tool_input.get("command", ""))
    shown = mask_fields(command)
    return any(shown.count(sign) != command.count(sign) for sign in _SHELL_SYNTAX)


def _spelt(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()
