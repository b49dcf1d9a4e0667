"""Tells whether another program drives the client, and so may have hooks of its own."""

_BY_ITSELF = ("", "cli", "sdk-cli")


def is_hosted(entrypoint: str) -> bool:
    """`sdk-cli` is a plain `claude -p`."""
    return entrypoint not in _BY_ITSELF
